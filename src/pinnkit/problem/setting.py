"""What a solution needs of its problem in order to predict and plot: all but the terms."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pinnkit.geometry import Box, Domain, Place, Points
from pinnkit.problem.binding import bind
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.formula import Formula
from pinnkit.problem.names import Names
from pinnkit.problem.terms import Periodic
from pinnkit.sampling import Sampler, Sobol, Uniform
from pinnkit.sampling.drawing import Drawer


def exterior_columns(domain: Domain) -> list[int]:
    """The infinite columns of a domain that lies outside a shape, if there are several."""
    if isinstance(domain, Box) or domain.is_bounded:
        return []
    columns = np.flatnonzero(domain.is_endless & np.less(*domain.core)).tolist()
    return columns if len(columns) > 1 else []


class Setting:
    """A domain with its fields and unknowns.

    centre, spread: where each column matters.
    supports: the subdomain of each field that has one.
    transforms, embedded: by field, what builds conditions into its network's output and input.
    """

    centre: np.ndarray
    spread: np.ndarray

    def __init__(self, domain: Domain, fields: Sequence[Field], unknowns: Mapping[str, Unknown]) -> None:
        self.domain, self.axes, self.unknowns = domain, domain.axes, dict(unknowns)
        self.fields = {field.name: field for field in fields}
        self.names = Names(self.axes, {f.name: f.axes or tuple(self.axes) for f in fields}, list(self.unknowns))
        self.constraints: tuple[Constraint, ...] = ()
        self.supports: Mapping[str, Domain] = {}
        self.transforms: Mapping[str, Formula] = {}
        self.embedded: Mapping[str, tuple[int, ...]] = {}
        self.tail_stretch = 8.0

    @property
    def equations(self) -> list[Constraint]:
        """The constraints that hold inside the domain."""
        return [constraint for constraint in self.constraints if constraint.kind == "equation"]

    @property
    def observations(self) -> list[Constraint]:
        """The observed columns that are to be fitted. Those of weight zero are only watched."""
        return [c for c in self.constraints if c.kind == "observation" and c.term.weight != 0]

    @property
    def conditions(self) -> list[Constraint]:
        """The boundary and initial conditions that count."""
        return [c for c in self.constraints if c.kind in ("boundary", "initial") and c.term.weight != 0]

    def repeating_columns(self, field: str, *, exactly: bool) -> set[int]:
        """Where periodic terms that count make a field repeat: only the exact ones, or all."""
        terms = [c.term for c in self.constraints if c.term.exact or (not exactly and c.term.weight != 0)]
        axes = {term.axis for term in terms if isinstance(term, Periodic) and field in term.fields_in(self.names)}
        return {column for axis in axes for column in self.axes.columns(axis)}

    @cached_property
    def periodic(self) -> Mapping[str, tuple[int, ...]]:
        """The columns along which each field repeats, exactly or by training. A law repeats where its fields do."""
        columns = {field: self.repeating_columns(field, exactly=False) for field in self.fields}
        for law in filter(self.names.is_law, self.fields):
            columns[law] = set.intersection(*(columns[state] for state in self.names.inputs[law]))
        return {field: tuple(sorted(own)) for field, own in columns.items() if own}

    def order(self, field: str, column: int | None = None) -> int:
        """The highest derivative of a field in the equations, in all or along one column."""
        used = [q for equation in self.equations for q in equation.quantities if q.owner == field]
        return max((quantity.order(column) for quantity in used), default=0)

    def sample(
        self,
        count: int,
        rng: np.random.Generator,
        place: Place | None = None,
        samplers: Sequence[Sampler] | None = None,
    ) -> Points:
        """Points in the domain or in a place, with one sampler per column."""
        samplers, radial = samplers or [Sobol()] * self.axes.width, exterior_columns(self.domain)
        drawer = Drawer(samplers, self.centre, self.spread, rng, 1.0 if radial else self.tail_stretch, radial)
        return (place or self.domain).sample(count, drawer)

    def scatter(self, count: int, rng: np.random.Generator, place: Place | None) -> Points:
        """Independent random points."""
        return self.sample(count, rng, place, [Uniform()] * self.axes.width)

    def exact_at(self, function: Any, points: np.ndarray) -> np.ndarray:
        """An exact solution at `(N, columns)` points."""
        bound = bind(function, self.names)
        if not bound.is_known:
            raise ValueError("The exact solution must be a function of the coordinates alone.")
        return bound.at(self.names, Points.inside(points))

    def region(self, field: str) -> Domain:
        """Where a field lives."""
        return self.supports.get(field, self.domain)

    def focus(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of each column within a field's region."""
        if field not in self.supports:
            return self.centre, self.spread
        low, high = self.supports[field].low, self.supports[field].high
        start = np.where(np.isfinite(low), low, high)
        half = np.where(np.isfinite(high - low), (high - low) / 2, 0)
        return np.where(np.isfinite(start), start + half, self.centre), np.where(half > 0, half, self.spread)

    def network_width(self, field: str) -> int:
        """How many inputs a field's network takes. An embedded axis gives two."""
        plain = sum(len(self.axes.columns(name)) if name in self.axes else 1 for name in self.names.inputs[field])
        return plain + len(self.embedded.get(field, ()))
