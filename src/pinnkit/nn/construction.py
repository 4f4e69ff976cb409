"""What the constructors of all networks share."""

import numbers
from collections.abc import Sequence

import torch
from torch import Tensor


def checked_widths(widths: Sequence[int]) -> list[int]:
    if len(widths) < 2 or not all(isinstance(w, numbers.Integral) and w > 0 for w in widths):
        raise ValueError(f"List positive widths from inputs to outputs, as in [2, 20, 20, 1]; got {widths}.")
    return [int(width) for width in widths]


def uniform(bound: float, *shape: int, generator: torch.Generator | None) -> Tensor:
    """Values in ±bound, from `generator` and on its device if there is one."""
    device = None if generator is None else generator.device
    return bound * (2 * torch.rand(shape, generator=generator, device=device) - 1)
