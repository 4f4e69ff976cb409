"""What a problem solves for: fields and unknown constants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pinnkit.geometry import Domain


@dataclass(frozen=True)
class Field:
    """A function to solve for.

    `axes` lists what it depends on: some of the domain's axes, or other fields for a law such as k(u).
    `guess` is its typical value, for a field whose size the conditions and data do not reveal.
    `on` is the subdomain that it lives on, as one material does.
    `transform` gives it from the network's output, which takes its name: `lambda u, x: x * (1 - x) * u`.
    """

    name: str
    axes: Sequence[str] | None = None
    positive: bool = False
    guess: float | None = None
    _: KW_ONLY
    on: Domain | None = None
    transform: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if self.on is not None and not isinstance(self.on, Domain):
            raise TypeError(f"Field {self.name!r}: on= needs a domain, such as pk.Box(y=(0, 0.5)); got {self.on!r}.")
        if self.axes is not None:
            object.__setattr__(self, "axes", (self.axes,) if isinstance(self.axes, str) else tuple(self.axes))
            if not self.axes:
                raise ValueError(f"Field {self.name!r} has no axes. State a constant in unknowns= instead.")
        if self.guess is not None and not (0 if self.positive else -math.inf) < self.guess < math.inf:
            raise ValueError(f"Field {self.name!r} needs a finite guess, above 0 if positive; got {self.guess}.")


@dataclass(frozen=True)
class Unknown:
    """A constant to recover, with its starting value. It can be kept `positive`, or inside `bounds`."""

    initial: float = 1.0
    _: KW_ONLY
    positive: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        low, high = self.limits
        if not low < self.initial < high:
            raise ValueError(f"An Unknown must start strictly inside its bounds ({low}, {high}); got {self.initial}.")

    @property
    def limits(self) -> tuple[float, float]:
        """The open interval that `positive` and `bounds` leave."""
        low, high = self.bounds
        return (max(low, 0.0) if self.positive else low), high
