"""Time windows: a problem cut to one of them, and the model that joins them."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry.axes import TIME
from pinnkit.geometry.box import Box
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.places import Points
from pinnkit.geometry.product import multiply
from pinnkit.model.evaluation import Evaluation
from pinnkit.model.fields import Branch, FieldModel
from pinnkit.problem.binding import Bound, identity
from pinnkit.problem.constraints import Constraint, Part
from pinnkit.problem.exactness import transforms
from pinnkit.problem.names import Names, Quantity
from pinnkit.problem.problem import Problem
from pinnkit.problem.scan.feature import Feature
from pinnkit.problem.terms import Initial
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
    return [
        *ordered[1:-1][np.minimum(np.diff(ordered)[:-1], last - ordered[1:-1]) > 1e-9 * (last - first)].tolist(),
        last,
    ]


def _during(domain: Domain, start: float, stop: float) -> Domain:
    factors = [Box.on(f.axes, f.bounds | {TIME: (start, stop)}) if TIME in f.axes else f for f in domain.factors]
    return multiply(factors, domain.axes)


@torch.no_grad()
def _value_of(model: FieldModel, names: Names, quantity: Quantity, **coordinates: np.ndarray) -> Tensor:
    return Evaluation(model, names, [quantity], Points.inside(names.axes.join(coordinates)[0]))()[quantity]


class Window(Problem):
    """The problem between two times. After the first window, the initial values are those of the `previous` model.

    `origins` gives the constraint of the `whole` problem that each of the window's stands for.
    """

    def __init__(
        self,
        whole: Problem,
        start: float,
        stop: float,
        previous: FieldModel | None,
        least_spreads: Mapping[str, float] | None = None,
    ) -> None:
        vars(self).update(vars(whole), _gradings={})
        self.whole, self.start, self.stop, self.previous = whole, start, stop, previous
        self.least_spreads = dict(least_spreads or {})
        (column,) = self.axes.columns(TIME)
        self.domain = _during(whole.domain, start, stop)
        regions = {home: _during(home, start, stop) for home in whole.supports.values()}
        self.supports = {field: regions[home] for field, home in whole.supports.items()}
        self.centre, self.spread = whole.centre.copy(), whole.spread.copy()
        self.centre[column], self.spread[column] = (start + stop) / 2, (stop - start) / 2
        self.features = tuple(feature for feature in whole.features if self._holds(feature, column))
        self.origins: dict[Constraint, Constraint] = {}
        initial = [c for c in whole.constraints if _is_at_start(whole, c)]
        for constraint in whole.constraints:
            if constraint in initial and previous is None:
                self.origins[constraint] = constraint
            elif constraint not in initial and len((place := constraint.place.during(column, start, stop)).survey):
                self.origins[replace(constraint, place=place)] = constraint
        for region in dict.fromkeys(map(self.region, self.fields)) if previous else ():
            self.origins |= dict.fromkeys(self._handover(region, initial[0].name), initial[0])
        self.constraints = tuple(self.origins)
        self.transforms = transforms(self)

    def _holds(self, feature: Feature, column: int) -> bool:
        """A break in a source at either end is none. One in a condition still leaves a corner there."""
        times, width = feature.centres[:, column], feature.widths[column]
        if np.isinf(width) or len(times) > 1:
            return True
        is_source = any(equation.name == feature.term for equation in self.whole.equations)
        margin = width * feature.is_sharp[column] * (-1 if is_source else 1)
        return bool(self.start - margin <= times[0] <= self.stop + margin)

    def __getstate__(self) -> tuple:
        return self.whole, self.start, self.stop, self.previous, self.least_spreads

    def __setstate__(self, state: tuple) -> None:
        Window.__init__(self, *state)

    def _handover(self, region: Domain, name: str) -> Iterator[Constraint]:
        assert self.previous is not None
        (column,) = self.axes.columns(TIME)
        point = {axis: Quantity("coordinate", axis, self.axes.columns(axis)) for axis in self.axes}
        parts = []
        for field in (field for field in self.fields if self.region(field) is region):
            for order in range(self.whole.order(field, column)):
                quantity = Quantity("derivative", field, (column,) * order)
                target = Bound(partial(_value_of, self.previous, self.names, quantity), point)
                parts.append(Part([Bound(identity, {"value": quantity})], target=target))
        if parts:
            term, samplers = Initial(**dict.fromkeys(self.fields)), [Adaptive()] * self.axes.width
            yield Constraint(name, "initial", term, self.names, region.face(t=self.start), parts, samplers)


class Marched(FieldModel):
    """One model for each window between successive `edges` in time. Past `reached` the fields are NaN."""

    def __init__(self, windows: Sequence[FieldModel], edges: Sequence[float], column: int, is_whole: bool) -> None:
        nn.Module.__init__(self)
        self.fields, self.outline, self.unknowns = windows[0].fields, windows[0].outline, []
        self._windows, self._constants = nn.ModuleList(windows), nn.ModuleList()
        self.edges, self.column, self.is_whole = [float(edge) for edge in edges], column, is_whole

    @property
    def windows(self) -> list[FieldModel]:
        return list(self._windows)  # type: ignore[arg-type]

    @property
    def branches(self) -> list[Branch]:
        return [branch for window in self.windows for branch in window.branches]

    @property
    def reached(self) -> float:
        return np.inf if self.is_whole else self.edges[-1]

    def pieces(self, points: np.ndarray) -> Iterator[tuple[FieldModel, np.ndarray]]:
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


def moved_on(model: FieldModel, window: Window) -> FieldModel:
    """A copy of a model with its inputs scaled to a new window."""
    model, (column,) = copy.deepcopy(model), window.axes.columns(TIME)
    model.adopt(window)
    for branch in model.branches:
        branch.refocus(column, float(window.centre[column]), float(window.spread[column]))
    return model
