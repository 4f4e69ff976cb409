"""Time windows that are solved one after another: how long the next is, and joining the finished ones."""

import math
from dataclasses import replace

import numpy as np

from pinnkit.geometry import TIME
from pinnkit.model import FieldModel, Marched, Window, breaks_in_time
from pinnkit.objective import Review
from pinnkit.optim import State
from pinnkit.problem import Problem
from pinnkit.training.history import History
from pinnkit.training.snapshot import Snapshot

MOST_WINDOWS = 500
_WORTH_SHOWING = 1e-2  # the residual from which an unfinished window joins the finished ones
_KEPT_POINTS = 2000
FIRST_COUNT, SHORTENING = 4, 3  # the first length is this part of the whole, and a failure divides it by the second
EASY = 3e-4  # the residual after three rounds at which the next window keeps the length of the last


class March:
    """The finished windows, `joined` in one snapshot. Each starts from the end of the one before."""

    def __init__(self, problem: Problem, history: History | None = None) -> None:
        self.problem, self.history = problem, History(history or ())
        self.first, self.end = problem.domain.bounds[TIME].tolist()
        self.length, self.failures = (self.end - self.first) / FIRST_COUNT, 0
        self.joined: Snapshot | None = None
        self.ranges: dict[str, tuple[float, float]] = {}  # the lowest and highest that each field has been

    @property
    def models(self) -> list[FieldModel]:
        return self.joined.model.windows if self.joined else []

    @property
    def edges(self) -> list[float]:
        return self.joined.model.edges if self.joined else [self.first]

    @property
    def is_finished(self) -> bool:
        return self.edges[-1] == self.end

    def next_end(self) -> tuple[float, int]:
        """Of equal windows of about the `length` up to the next break in the data, and how many are left in all."""
        start = self.edges[-1]
        ahead = [time for time in breaks_in_time(self.problem) if time > start]
        count = max(1, math.ceil((ahead[0] - start) / self.length - 0.25))
        return start + (ahead[0] - start) / count if count > 1 else ahead[0], count + len(ahead) - 1

    def window(self, stop: float) -> Window:
        """The next one. A field that has decayed is measured against its earlier size, or its rounding would count."""
        spreads = {field: (high - low) / 10 for field, (low, high) in self.ranges.items()}
        return Window(self.problem, self.edges[-1], stop, self.models[-1] if self.models else None, spreads)

    def shorten(self, failed: Window) -> None:
        self.length, self.failures = (failed.stop - failed.start) / SHORTENING, self.failures + 1

    def close(self, window: Window, best: Snapshot | None, early_residual: float = EASY) -> None:
        """The next length follows as for an ODE solver of order eight. Where the data change, it starts afresh."""
        assert best is not None and best.review is not None
        self.length = (window.stop - window.start) * min(max((EASY / early_residual) ** (1 / 8), 0.7), 2)
        if window.stop in breaks_in_time(self.problem):
            self.length = (self.end - self.first) / FIRST_COUNT
        self.failures = 0
        self.joined = self._with(window, best)
        self.history = self.joined.history
        for field, size in best.review.sizes.items():
            low, high = self.ranges.get(field, (math.inf, -math.inf))
            self.ranges[field] = min(low, size.mean - size.spread), max(high, size.mean + size.spread)

    def snapshot(self, window: Window | None, best: Snapshot | None) -> Snapshot | None:
        """The finished windows, and the `best` so far in the present one."""
        if window is None or best is None or self.is_finished:
            return self.joined
        is_useful = self.joined is None or (best.review and best.review.score < _WORTH_SHOWING)
        return self._with(window, best) if is_useful else self.joined

    def _with(self, window: Window, best: Snapshot) -> Snapshot:
        """Each term is as bad as it is in its worst window."""
        edges, count = [*self.edges, window.stop], len(self.history)
        earlier = self.joined.review if self.joined else None
        model = Marched([*self.models, *best.model.windows], edges, window.column, window.stop == self.end)
        steps = [step | {"step": count + step["step"], "window": len(self.edges)} for step in best.history]
        findings = dict(earlier.findings) if earlier else {}
        for constraint, finding in best.review.findings.items() if best.review else ():
            if not finding.relative <= findings.setdefault(window.origins[constraint], finding).relative:
                findings[window.origins[constraint]] = finding
        points = dict(self.joined.points) if self.joined else {}
        for constraint, own in best.points.items():
            origin = window.origins[constraint]
            points[origin] = np.concatenate([points.get(origin, own[:0]), own[:_KEPT_POINTS]])
        review = Review(findings, best.review.sizes, {}) if best.review else earlier
        return replace(best, model=model, history=History(self.history + steps), review=review, points=points)

    def state(self) -> State:
        own = {name: getattr(self, name) for name in ("history", "ranges", "length", "failures")}
        return {"own": own, "joined": self.joined and self.joined.state(self.problem)}

    def restore(self, state: State) -> None:
        vars(self).update(state["own"])
        self.joined = state["joined"] and Snapshot.restored(self.problem, state["joined"], self.history)
