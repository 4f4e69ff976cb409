"""Networks made of other networks."""

import torch
from torch import nn

from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import JetModule, propagate


class HPKM(JetModule):
    """The hybrid ξ·KAN + (1 − ξ)·MLP. At ξ = 0 or 1 the idle branch is not run."""

    def __init__(self, mlp: nn.Module, kan: nn.Module, xi: float = 0.5) -> None:
        super().__init__()
        if not 0 <= xi <= 1:
            raise ValueError(f"xi is the KAN's share and must lie in [0, 1]; got {xi}.")
        self.mlp, self.kan, self.xi = mlp, kan, float(xi)

    def extra_repr(self) -> str:
        return f"xi={self.xi}"

    def jet(self, jet: Jet) -> Jet:
        if self.xi in (0, 1):
            return propagate(self.kan if self.xi else self.mlp, jet)
        mlp, kan = propagate(self.mlp, jet).data, propagate(self.kan, jet).data
        if mlp.shape != kan.shape:
            raise ValueError(f"The MLP has {mlp.shape[-1]} outputs and the KAN {kan.shape[-1]}. Make them equal.")
        return jet.holding(torch.lerp(mlp, kan, self.xi))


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

    def jet(self, jet: Jet) -> Jet:
        return jet.holding(torch.cat([propagate(getattr(self, f), jet).data for f in self.fields], dim=-1))
