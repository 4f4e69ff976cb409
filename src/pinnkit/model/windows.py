"""Time windows: a problem cut to one of them, and the model that joins them."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry import TIME, Box, Domain, Points, multiply
from pinnkit.model.evaluation import Evaluation
from pinnkit.model.fields import FieldModel, Model
from pinnkit.problem import Bound, Constraint, Feature, Initial, Names, Part, Problem, Quantity, identity, transforms
from pinnkit.sampling import Adaptive


def _is_at_start(problem: Problem, constraint: Constraint) -> bool:
    column = problem.axes[TIME]
    is_first = all(chart.high[column] == problem.domain.low[column] for chart in constraint.place.charts)
    return is_first and constraint.shift is None


def obstacle_to_marching(problem: Problem) -> str | None:
    """Why the problem cannot be solved one time window after another, if it cannot."""
    if TIME not in problem.axes or np.isinf(problem.domain.bounds[TIME]).any():
        return "it has no finite axis t"
    (column,) = problem.axes.columns(TIME)
    later = [c for c in problem.constraints if c.term.weight != 0 and not _is_at_start(problem, c)]
    stated = sum(c.size for c in problem.constraints if c.term.weight != 0 and c not in later)
    regions = [problem.domain, *problem.supports.values()]
    for applies, reason in (
        (problem.unknowns or problem.observations, "unknowns and readings tie all times together"),
        (any(c.kind == "integral" or (c.shift is not None and c.shift[column]) for c in later), "a term links times"),
        (any(TIME not in problem.names.inputs[field] for field in problem.fields), "a field does not depend on t"),
        (any(c.fixed for c in later), "a term lists its points"),
        (any(h.low[column] == h.high[column] for c in later for h in c.place.charts), "a term holds at a later time"),
        (not 0 < sum(problem.order(f, column) for f in problem.fields) <= stated, "it lacks initial conditions"),
        (not all(isinstance(f, Box) for r in regions for f in r.factors if TIME in f.axes), "its shape varies in time"),
        (any((r.bounds[TIME] != problem.domain.bounds[TIME]).any() for r in regions), "a field lives for a time only"),
    ):
        if applies:
            return reason
    return None


def breaks_in_time(problem: Problem) -> list[float]:
    """Where a window should end: at each jump or kink of the data in time, and on both sides of a smooth pulse."""
    (column,), (first, last) = problem.axes.columns(TIME), problem.domain.bounds[TIME]
    timed = [
        f for f in problem.features if len(f.centres) == 1 and np.isfinite(f.widths[column]) and f.kind != "corner"
    ]
    sharp = np.array([feature.centres[0, column] for feature in timed if feature.is_sharp[column]])
    times = [first, last, *sharp]
    for feature in (feature for feature in timed if feature.kind == "peak"):
        centre, reach = feature.centres[0, column], 3 * feature.widths[column]
        times += [] if (np.abs(sharp - centre) < reach).any() else [centre - reach, centre + reach]
    ordered = np.unique(np.clip(times, first, last))
    is_apart = np.minimum(np.diff(ordered)[:-1], last - ordered[1:-1]) > 1e-9 * (last - first)
    return [*ordered[1:-1][is_apart].tolist(), last]


def _during(domain: Domain, start: float, stop: float) -> Domain:
    factors = [Box.on(f.axes, f.bounds | {TIME: (start, stop)}) if TIME in f.axes else f for f in domain.factors]
    return multiply(factors, domain.axes)


@torch.no_grad()
def _value_of(model: FieldModel, names: Names, quantity: Quantity, **coordinates: np.ndarray) -> Tensor:
    return Evaluation(model, names, [quantity], Points.inside(names.axes.join(coordinates)[0]))()[quantity]


class Window:
    """The `whole` problem between two times, as a `problem` of its own.

    After the first window, the initial values are those of the `previous` model. `origins` gives the constraint of
    the whole problem that each of the window's stands for.
    """

    def __init__(
        self,
        whole: Problem,
        start: float,
        stop: float,
        previous: FieldModel | None,
        least_spreads: Mapping[str, float] | None = None,
    ) -> None:
        self.whole, self.start, self.stop, self.previous = whole, start, stop, previous
        (self.column,), features = whole.axes.columns(TIME), tuple(whole.features)
        self.problem = own = copy.copy(whole)
        own.forget_scan()
        own.features, own.least_spreads = tuple(filter(self._holds, features)), dict(least_spreads or {})
        regions = {home: _during(home, start, stop) for home in whole.supports.values()}
        own.domain = _during(whole.domain, start, stop)
        own.supports = {field: regions[home] for field, home in whole.supports.items()}
        own.centre, own.spread = whole.centre.copy(), whole.spread.copy()
        own.centre[self.column], own.spread[self.column] = (start + stop) / 2, (stop - start) / 2
        self.origins: dict[Constraint, Constraint] = {}
        initial = [c for c in whole.constraints if _is_at_start(whole, c)]
        for constraint in whole.constraints:
            if constraint in initial and previous is None:
                self.origins[constraint] = constraint
            elif constraint not in initial and len((place := constraint.place.during(self.column, start, stop)).survey):
                self.origins[replace(constraint, place=place)] = constraint
        for region in dict.fromkeys(map(own.region, own.fields)) if previous else ():
            self.origins |= dict.fromkeys(self._handover(region, initial[0].name), initial[0])
        own.constraints = tuple(self.origins)
        own.transforms = transforms(own)

    def moved_in(self, model: FieldModel) -> FieldModel:
        """A copy of a model with its inputs scaled to this window."""
        model = copy.deepcopy(model)
        model.adopt(self.problem)
        for branch in model.branches:
            branch.refocus(self.column, (self.start + self.stop) / 2, (self.stop - self.start) / 2)
        return model

    def _holds(self, feature: Feature) -> bool:
        """A break in a source at either end is none. One in a condition still leaves a corner there."""
        column = self.column
        times, width = feature.centres[:, column], feature.widths[column]
        if np.isinf(width) or len(times) > 1:
            return True
        is_source = any(equation.name == feature.term for equation in self.whole.equations)
        margin = width * feature.is_sharp[column] * (-1 if is_source else 1)
        return bool(self.start - margin <= times[0] <= self.stop + margin)

    def _handover(self, region: Domain, name: str) -> Iterator[Constraint]:
        assert self.previous is not None
        axes, names, parts = self.whole.axes, self.whole.names, []
        point = {axis: Quantity("coordinate", axis, axes.columns(axis)) for axis in axes}
        for field in (field for field in self.whole.fields if self.problem.region(field) is region):
            for order in range(self.whole.order(field, self.column)):
                quantity = Quantity("derivative", field, (self.column,) * order)
                target = Bound(partial(_value_of, self.previous, names, quantity), point)
                parts.append(Part([Bound(identity, {"value": quantity})], target=target))
        if parts:
            term, samplers = Initial(**dict.fromkeys(self.whole.fields)), [Adaptive()] * axes.width
            yield Constraint(name, "initial", term, names, region.face(t=self.start), parts, samplers)


class Marched(Model):
    """One model for each window along the `column` of time. Unless it `is_whole`, they stop short of the end."""

    def __init__(self, windows: Sequence[FieldModel], edges: Sequence[float], column: int, is_whole: bool) -> None:
        super().__init__(windows[0].fields, edges, np.inf if is_whole else float(edges[-1]))
        self._windows, self.column = nn.ModuleList(windows), column

    @property
    def windows(self) -> list[FieldModel]:
        return list(self._windows)  # type: ignore[arg-type]

    def owners(self, points: np.ndarray) -> Iterator[tuple[FieldModel, np.ndarray]]:
        owners = np.searchsorted([*self.edges[1:-1], self.reached], np.nan_to_num(points[:, self.column]))
        for index, window in enumerate(self.windows):
            if len(rows := np.flatnonzero(owners == index)):
                yield window, rows

    def forward(self, points: Tensor) -> Tensor:
        """Every window runs on every point, so that the module can be exported. `predict` sorts the points first."""
        time, out = points[:, self.column, None], self.windows[0](points)
        for window, start in zip(self.windows[1:], self.edges[1:], strict=False):
            out = torch.where(time > start, window(points), out)
        return out if self.is_whole else out.masked_fill(time > self.reached, torch.nan)
