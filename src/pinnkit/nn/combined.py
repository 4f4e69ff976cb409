"""Networks made of other networks."""

import math
import numbers
from collections.abc import Iterator
from itertools import accumulate

import torch
from torch import Tensor, nn

from pinnkit.derivatives import Jet, JetModule, propagate
from pinnkit.geometry import as_declared


class HPKM(JetModule):
    """The hybrid ξ·KAN + (1 − ξ)·MLP. With `learn_xi`, ξ starts at `xi` and is trained within [0, 1].

    At a fixed ξ of 0 or 1 the idle branch is neither run nor trained.
    """

    _share: Tensor
    _fixed: float

    def __init__(self, mlp: nn.Module, kan: nn.Module, xi: float = 0.5, *, learn_xi: bool = False) -> None:
        super().__init__()
        self.mlp, self.kan, self.learn_xi = mlp, kan, learn_xi
        like = next(self.parameters(), torch.zeros(()))
        if learn_xi:
            self.logit = nn.Parameter(like.new_zeros(()))
        else:  # a tensor, so that one compiled step serves every ξ
            self.register_buffer("_share", like.new_zeros((), dtype=torch.float64), persistent=False)
        self.xi = xi

    @property
    def xi(self) -> float:
        return float(self.logit.detach().sigmoid()) if self.learn_xi else self._fixed

    @xi.setter
    def xi(self, xi: float) -> None:
        if not isinstance(xi, numbers.Real) or not 0 <= float(xi) <= 1:
            raise ValueError(
                f"xi is the KAN's share and must lie in [0, 1]; got {xi!r}. To train it, add learn_xi=True."
            )
        if not self.learn_xi:
            self._fixed = float(xi)
            self._share.fill_(self._fixed)
        elif xi in (0, 1):
            raise ValueError(f"A learned xi must start strictly between 0 and 1, as in xi=0.5; got {xi}.")
        else:
            self.logit.data.fill_(math.log(xi / (1 - xi)))

    @property
    def idle(self) -> nn.Module | None:
        """The branch that has no share, if there is one."""
        return None if self.learn_xi else {0.0: self.kan, 1.0: self.mlp}.get(self._fixed)

    def extra_repr(self) -> str:
        return f"xi={self.xi:.4g}" + ", learned" * self.learn_xi

    def jet(self, jet: Jet) -> Jet:
        if self.idle is not None:
            return propagate(self.kan if self._fixed else self.mlp, jet)
        mlp, kan = propagate(self.mlp, jet).data, propagate(self.kan, jet).data
        if mlp.shape != kan.shape:
            raise ValueError(f"The MLP has {mlp.shape[-1]} outputs and the KAN {kan.shape[-1]}. Make them equal.")
        xi, gap = self.logit.sigmoid() if self.learn_xi else self._share, kan - mlp
        out = jet.holding(mlp + xi * gap)
        return out.record([self.logit], lambda g: [xi * (1 - xi) * (g * gap).sum((0, 2))]) if self.learn_xi else out

    def contributions(self, x: Tensor) -> dict[str, Tensor]:
        """(1 − ξ)·MLP and ξ·KAN, which sum to the output."""
        return {"mlp": (1 - self.xi) * self.mlp(x), "kan": self.xi * self.kan(x)}


def working_modules(module: nn.Module) -> Iterator[nn.Module]:
    """A module and all within it, but for the idle branches of hybrids."""
    yield module
    for child in module.children():
        if not (isinstance(module, HPKM) and child is module.idle):
            yield from working_modules(child)


def trained_parameters(module: nn.Module) -> list[nn.Parameter]:
    """The parameters that are neither frozen nor idle."""
    found = {id(p): p for part in working_modules(module) for p in part.parameters(recurse=False) if p.requires_grad}
    return list(found.values())


def parameter_columns(module: nn.Module) -> dict[int, slice]:
    """Where each trained parameter lies in the flat vector of all, by its id."""
    parameters = trained_parameters(module)
    ends = list(accumulate((parameter.numel() for parameter in parameters), initial=0))
    return {id(parameter): slice(*ends[i : i + 2]) for i, parameter in enumerate(parameters)}


def count_trained(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in trained_parameters(module))


class DualNetwork(JetModule):
    """One network per field, by the field's name: `DualNetwork(u=MLP(...), k=KAN(...))`.

    Called alone, it gives the same input to each and joins their outputs in the order given. In a problem,
    each network receives just the axes of its own field.
    """

    def __init__(self, **networks: nn.Module) -> None:
        super().__init__()
        if not networks:
            raise TypeError("Name a network for each field, as in DualNetwork(u=..., k=...).")
        self.fields = list(networks)
        for field, network in networks.items():
            self.add_module(field, network)

    def __getattr__(self, name: str) -> Tensor | nn.Module:
        return super().__getattr__(as_declared(name, vars(self).get("fields", ())))

    def jet(self, jet: Jet) -> Jet:
        return jet.holding(torch.cat([propagate(getattr(self, f), jet).data for f in self.fields], dim=-1))
