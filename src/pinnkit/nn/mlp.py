"""The multilayer perceptron."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from pinnkit.derivatives import DenseStack, Derivatives, Jet, JetModule, functions, is_hooked, is_tracing, propagate
from pinnkit.nn.construction import checked_widths, uniform

_ACTIVATIONS: dict[str, Derivatives] = {
    "tanh": functions.tanh,
    "sine": functions.sine,
    "sin": functions.sine,
    "sigmoid": functions.sigmoid,
    "silu": functions.silu,
    "gelu": functions.gelu,
    "softplus": functions.softplus,
    "gaussian": functions.gaussian,
    "arctan": functions.arctan,
}


class Activation(JetModule):
    """A smooth activation, by name."""

    def __init__(self, name: str) -> None:
        super().__init__()
        if name not in _ACTIVATIONS:
            raise ValueError(
                f"Unknown activation {name!r}. Choose from {', '.join(_ACTIVATIONS)}, or pass a torch module."
            )
        self.name = name

    def extra_repr(self) -> str:
        return self.name

    def jet(self, jet: Jet) -> Jet:
        return jet.through(_ACTIVATIONS[self.name])


def _activation(choice: Any) -> nn.Module:
    if isinstance(choice, type) and issubclass(choice, nn.Module):
        return choice()
    if getattr(choice, "__module__", None) in ("torch", "torch.nn.functional"):
        choice = choice.__name__
    return choice if isinstance(choice, nn.Module) else Activation(choice)


class MLP(JetModule):
    """Linear layers with an activation between them: `MLP([2, 20, 20, 1])`. The last layer is linear.

    activation: a name, torch's function of that name or a torch module, or a list with one for each hidden layer.
    frequency: the range of the first layer's initial weights, per input or for all. By default it is 3
        before a sine and Glorot's range otherwise.
    generator: the source of the initial weights, in place of torch's global one.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: str | nn.Module | Sequence[str | nn.Module] = "tanh",
        *,
        frequency: float | Sequence[float] | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.widths = checked_widths(widths)
        hidden = len(self.widths) - 2
        choices: list[Any] = list(activation) if isinstance(activation, list | tuple) else [activation] * hidden
        if len(choices) != hidden:
            raise ValueError(f"Give one activation for each of the {hidden} hidden layers; got {len(choices)}.")
        self.activations = nn.ModuleList(map(_activation, choices))
        if frequency is None and choices and choices[0] in ("sine", "sin"):
            frequency = 3.0
        self.layers = nn.ModuleList()
        for inputs, outputs in pairwise(self.widths):
            weight = uniform(math.sqrt(6 / (inputs + outputs)), outputs, inputs, generator=generator)
            bias = weight.new_zeros(outputs)
            if not self.layers and frequency is not None:
                weight = uniform(1, outputs, inputs, generator=generator) * weight.new_tensor(frequency)
                bias = uniform(math.pi, outputs, generator=generator)
            elif len(self.layers) < hidden:
                # Without biases a tanh network starts as an odd function, and its Jacobian loses rank.
                bias = uniform(1 / math.sqrt(inputs), outputs, generator=generator)
            layer = nn.Linear(inputs, outputs, device="meta")  # "meta" skips torch's own random draw
            layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
            self.layers.append(layer)

    @property
    def _is_plain(self) -> bool:
        """Whether its parts are as it built them."""
        kinds = ((self.layers, nn.Linear), (self.activations, Activation))
        is_own = all(type(part) is kind and not is_hooked(part) for parts, kind in kinds for part in parts)
        return is_own and all(layer.bias is not None for layer in self.layers)

    def jet(self, jet: Jet) -> Jet:
        if jet.plan.size > 1 and jet.tape is None and torch.is_grad_enabled() and self._is_plain and not is_tracing():
            activations = [_ACTIVATIONS[activation.name] for activation in self.activations]  # type: ignore[index]
            parameters = [parameter for layer in self.layers for parameter in (layer.weight, layer.bias)]
            return jet.holding(DenseStack.apply(jet.data, jet.plan, activations, *parameters))
        *hidden, last = self.layers
        for layer, activation in zip(hidden, self.activations, strict=True):
            jet = propagate(activation, propagate(layer, jet))
        return propagate(last, jet)

    @torch.no_grad()
    def absorb(self, smaller: "MLP") -> None:
        """Compute the same function as a narrower network, keeping the spare units for later training."""
        for mine, theirs in zip(self.layers.parameters(), smaller.layers.parameters(), strict=True):
            mine[: len(theirs)] = 0
            mine[tuple(map(slice, theirs.shape))] = theirs
