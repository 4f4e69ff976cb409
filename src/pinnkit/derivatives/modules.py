"""Jets through any torch module: by its own rule, by a rule for torch's layers, or through torch.func."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from pinnkit.derivatives import functions
from pinnkit.derivatives.chain import Derivatives
from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.normalisation import ElementaryNormalisation
from pinnkit.derivatives.plan import Plan, partitions

_TORCH_ACTIVATIONS: dict[type, Derivatives] = {
    nn.Tanh: functions.tanh,
    nn.Sigmoid: functions.sigmoid,
    nn.SiLU: functions.silu,
}


class JetModule(nn.Module):
    """A module defined by its jet rule. Its plain forward is the case with no derivative channels."""

    def jet(self, jet: Jet) -> Jet:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.jet(Jet.of_values(x)).value


def is_hooked(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)


def propagate(module: nn.Module, jet: Jet) -> Jet:
    """The jet of `module(x)` from the jet of x."""
    kind = type(module)
    # A rule describes the class as written: a subclass's own forward, or a hook, would go unseen.
    if not is_hooked(module):
        if isinstance(module, JetModule) and kind.forward is JetModule.forward:
            return module.jet(jet)
        if kind is nn.Linear:
            return jet.linear(module.weight, module.bias)  # type: ignore[arg-type]
        if kind in _TORCH_ACTIVATIONS:
            return jet.through(_TORCH_ACTIVATIONS[kind])
        if kind is nn.Sequential and (jet.plan.size > 1 or jet.tape is not None):
            for layer in module:  # type: ignore[attr-defined]
                jet = propagate(layer, jet)
            return jet
    return _by_autodiff(module, jet)


def _directional(function: Callable[[Tensor], Tensor], directions: Sequence[Tensor], x: Tensor) -> Tensor:
    """Dᵏf(x)[v₁, …, vₖ] at every point."""
    if not directions:
        return function(x)
    return jvp(partial(_directional, function, directions[1:]), x, directions[0])[1]


def jvp(function: Callable[[Tensor], Tensor], x: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """The value and the slope along a direction. On first use, torch warns of its own call of `torch.jit`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script`")
        return torch.func.jvp(function, (x,), (direction,))[:2]


def _channels(function: Callable[[Tensor], Tensor], plan: Plan, live: list[bool], data: Tensor) -> Tensor:
    """Faà di Bruno's formula for a function of several variables. Channels that are not `live` are zero."""
    value = function(data[0])

    def term(channels: Sequence[int]) -> Tensor:
        if not all(live[channel] for channel in channels):
            return torch.zeros_like(value)
        return _directional(function, [data[channel] for channel in channels], data[0])

    out = [value]
    for index in plan.indices[1:]:
        terms = Counter(partitions(index)).items()
        out.append(torch.stack([n * term([plan.channel[b] for b in blocks]) for blocks, n in terms]).sum(dim=0))
    if plan.laplacian:
        out.append(sum((term([c, c]) for c in range(plan.size)[plan.gradient]), term([plan.size - 1])))
    return torch.stack(out)


def _live(jet: Jet) -> list[bool]:
    if jet.data.requires_grad or jet.plan.size == 1:
        return [True] * jet.plan.size
    return jet.data.flatten(1).ne(0).any(dim=1).tolist()


def channels_of(function: Callable[[Tensor], Tensor], jet: Jet) -> Tensor:
    """The channels of any pointwise function of a jet's columns, through torch.func."""
    return _channels(function, jet.plan, _live(jet), jet.data)


def _as_rows(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The output with a row per point, even if the function squeezes out a single column or a single point."""
    out = function(x)
    if out.ndim >= 2:
        return out
    return out[:, None] if out.shape == x.shape[:1] else out.reshape(1, -1)


def _differentiable(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with ElementaryNormalisation():
        return _as_rows(function, x)


def _by_autodiff(module: nn.Module, jet: Jet) -> Jet:
    if jet.plan.size == 1 and jet.tape is None:
        return jet.holding(_as_rows(module, jet.value)[None])
    live = _live(jet)
    parameters = {name: p for name, p in module.named_parameters() if p.requires_grad}

    def projection(weights: dict[str, Tensor], data: Tensor, cotangent: Tensor) -> Tensor:
        function = partial(_differentiable, partial(torch.func.functional_call, module, weights))
        return (_channels(function, jet.plan, live, data[:, None])[:, 0] * cotangent).sum()

    def rows(cotangent: Tensor) -> list[Tensor]:
        weights = {name: parameter.detach() for name, parameter in parameters.items()}
        per_point = torch.func.vmap(torch.func.grad(projection), in_dims=(None, 1, 1))
        return list(per_point(weights, jet.data.detach(), cotangent).values())

    channels = _channels(partial(_differentiable, module), jet.plan, live, jet.data)
    return jet.holding(channels).record(list(parameters.values()), rows)
