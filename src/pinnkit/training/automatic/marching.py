"""Solving an evolution one time window after another."""

import math
from dataclasses import replace

import numpy as np

from pinnkit.geometry.axes import TIME
from pinnkit.model.designs import Design
from pinnkit.model.fields import FieldModel
from pinnkit.model.windows import Marched, Window, breaks_in_time, moved_on
from pinnkit.objective.review import Finding, Review
from pinnkit.objective.weighting import Weighting
from pinnkit.problem.constraints import Constraint
from pinnkit.training.automatic.attempt import Attempt
from pinnkit.training.automatic.pilot import MOST_WORK, SOLVED, Pilot
from pinnkit.training.history import History
from pinnkit.training.loop import Run, Snapshot, Stop
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.regrid import Regrid
from pinnkit.training.staged import Staged

MOST_WINDOWS = 500
_GRIP = 3e-3
_ROUGH = 1e-6  # enough for a first pass
# The next window's length over this one's, by the residual that three rounds reached.
_LENGTHENING = ((1e-6, 2.0), (3e-5, 1.3), (1e-3, 1.0), (math.inf, 0.7))


class March:
    """Each window starts from the end of the one before. `history` holds the steps taken so far."""

    def __init__(self, pilot: Pilot, history: History | None = None) -> None:
        self.window: Window | None = None
        self.pilot, self.problem = pilot, pilot.problem
        first, self.end = self.problem.domain.bounds[TIME].tolist()
        self.edges, self.models, self.history = [first], list[FieldModel](), History(history or ())
        self.designs: list[Design | None] = []
        self.scores: list[float] = []
        self.findings: dict[Constraint, Finding] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        self.last: Snapshot | None = None
        self.plan: Attempt | Staged | None = None

    def _open(self, stop: float) -> Pilot:
        # A field that has decayed is still measured against its earlier size, or its rounding would count.
        spreads = {field: (high - low) / 10 for field, (low, high) in self.ranges.items()}
        self.window = Window(self.problem, self.edges[-1], stop, self.models[-1] if self.models else None, spreads)
        return replace(self.pilot, problem=self.window, run=Run(self.pilot.run.session))

    def _close(self) -> None:
        assert self.plan is not None and self.window is not None
        best = self.plan.snapshot()
        assert best is not None and best.review is not None
        self.last = self._joined(best)
        self.pilot.run.session.verdict_of_windows = len(self.edges) * self.plan.run.verdict_seconds
        self.scores.append(best.review.score)
        self.designs.append(self.plan.design if isinstance(self.plan, Attempt) else None)
        self.models, self.edges = [*self.models, best.model], [*self.edges, self.window.stop]
        self.history, self.findings = self.last.history, self.last.review.findings if self.last.review else {}
        for field, size in best.review.sizes.items():
            low, high = self.ranges.get(field, (math.inf, -math.inf))
            self.ranges[field] = min(low, size.mean - size.spread), max(high, size.mean + size.spread)
        self.plan = self.window = None

    def _joined(self, best: Snapshot) -> Snapshot:
        """The finished windows and the present one. Each term is as bad as it is in its worst window."""
        assert self.window is not None
        (column,), origins, count = self.problem.axes.columns(TIME), self.window.origins, len(self.history)
        model = Marched(
            [*self.models, best.model], [*self.edges, self.window.stop], column, self.window.stop == self.end
        )
        steps = [step | {"step": count + step["step"], "window": len(self.edges)} for step in best.history]
        findings = dict(self.findings)
        for constraint, finding in best.review.findings.items() if best.review else ():
            if not finding.relative <= findings.setdefault(origins[constraint], finding).relative:
                findings[origins[constraint]] = finding
        points = dict(self.last.points) if self.last else {}
        for constraint, own in best.points.items():
            points[origins[constraint]] = np.concatenate([points.get(origins[constraint], own[:0]), own[:2000]])
        review = Review(findings, best.review.sizes, {}) if best.review else self.last.review if self.last else None
        weighting = self.last.weighting if self.last else Weighting(self.problem)
        return Snapshot(model, review, History(self.history + steps), weighting, None, best.rows, False, points)

    def snapshot(self) -> Snapshot | None:
        best = self.plan and self.plan.snapshot()
        is_useful = best and (self.last is None or (best.review and best.review.score < 10 * SOLVED))
        return self._joined(best) if best and is_useful else self.last

    def tightened(self, shortfall: float) -> "FixedMarch | None":
        self.pilot.patience = MOST_WORK / len(self.models)
        return FixedMarch.polishing(self) if self.pilot.tighten(max(self.scores), shortfall) else None

    def _finished(self) -> Stop:
        return Stop("converged", f"All {len(self.models)} time windows were trained")


class FixedMarch(March):
    """Windows at stated `stops`, trained by stated stages or by default. `starts` are models for the first ones."""

    def __init__(
        self, pilot: Pilot, stops: list[float], starts: list[FieldModel], stages: list[Stage | Regrid] | None
    ) -> None:
        super().__init__(pilot)
        self.stops, self.starts, self.stages = stops, starts, stages
        self.start_designs: list[Design | None] = []
        self.claims = [1.0] * len(stops)  # each window's claim on the time
        self.deadline = -math.inf  # the time that is to be left when this window ends

    @staticmethod
    def polishing(earlier: March) -> "FixedMarch":
        """A further pass over the windows of a finished march, with most time for the worst."""
        march = FixedMarch(earlier.pilot, earlier.edges[1:], earlier.models, None)
        march.start_designs, march.history = earlier.designs, earlier.history
        march.claims = [max(score, 1e-12) ** (1 / 3) for score in earlier.scores]
        return march

    def _begin(self) -> Attempt | Staged:
        session, index = self.pilot.run.session, len(self.models)
        pilot = self._open(self.stops[index])
        assert self.window is not None
        earlier = self.starts[index] if index < len(self.starts) else self.models[-1] if index else None
        model = earlier and moved_on(earlier, self.window)
        if model is not None and self.stages is not None:
            return Staged(pilot.run, pilot.objective(model), self.stages)
        if session.seconds is not None:
            self.deadline = session.time_left() * (1 - 0.85 * self.claims[index] / sum(self.claims[index:]))
        return Attempt(pilot, model, (self.start_designs[index:] or self.designs[-1:] or [None])[0])

    def advance(self) -> Stop | None:
        plan = self.plan = self.plan or self._begin()
        stop = plan.advance()
        if isinstance(plan, Attempt) and not self.starts and plan.is_misfitted:
            # The last window's design does not suit this one, as when a front forms.
            self.plan = Attempt(replace(plan.pilot, run=Run(plan.run.session)))
            return None
        if stop is None and not (plan.run.work and plan.run.session.time_left() < self.deadline):
            return None
        if stop is not None and stop.reason == "diverged":
            return stop
        self._close()
        if self.edges[-1] < self.end:
            return None
        count = len(self.models)
        return Stop("finished", f"The stages ran in all {count} time windows") if self.stages else self._finished()


class AdaptiveMarch(March):
    """Shortens a window on which a small network gets no grip, and lengthens the one after an easy window.

    Under a time limit it trains each window roughly, so that the end is reached early.
    """

    def __init__(self, pilot: Pilot, history: History | None) -> None:
        super().__init__(pilot, history)
        self.length = (self.end - self.edges[0]) / 4
        self.failures: list[float] = []  # the residuals of the failed tries at the present window
        self.is_warm, self.rounds, self.work = False, 0, 0.0
        self.total = self.budget = self.share = self._left()

    def _left(self) -> float:
        """Seconds, or counted work where there is no time limit."""
        session, present = self.pilot.run.session, self.plan.run.work if self.plan else 0.0
        return 2 * MOST_WORK - self.work - present if session.seconds is None else session.time_left()

    def _begin(self) -> Attempt:
        start, breaks = self.edges[-1], breaks_in_time(self.problem)
        ahead = [time for time in breaks if time > start]
        if start in breaks and not self.failures:  # the data change here, so earlier lengths say nothing
            self.length = (self.end - self.edges[0]) / 4
        count = max(1, math.ceil((ahead[0] - start) / self.length - 0.25))
        pilot = self._open(start + (ahead[0] - start) / count if count > 1 else ahead[0])
        assert self.window is not None
        self.share = 0.6 * self._left() / (count + len(ahead) - 1 + (self.end - ahead[0]) // self.length * (count > 1))
        self.length, self.rounds, self.budget = (ahead[0] - start) / count, 0, self._left()
        # After one failure, or a break in the data, another design may do better than the last window's.
        self.is_warm = bool(self.models) and len(self.failures) != 1 and start not in breaks
        if self.is_warm:
            return Attempt(pilot, moved_on(self.models[-1], self.window), self.designs[-1])
        return Attempt(pilot)

    def _is_hopeless(self) -> bool:
        """A jump in the data is no easier in a shorter window."""
        scores = self.failures
        is_level = len(scores) > 2 and 0.5 * scores[-3] < scores[-1] < 0.05
        cannot_start = bool(scores) and not self.models and self._left() < 0.7 * self.total
        return is_level or cannot_start or len(scores) > 15 or len(self.models) == MOST_WINDOWS

    def advance(self) -> Stop | None:
        is_timed = self.pilot.run.session.seconds is not None
        if self._left() < 0:
            return Stop("time limit", "The time ran out" if is_timed else "The default effort was spent")
        if self.plan is None and self._is_hopeless():
            return Stop("stalled", "Shorter time windows stopped helping")
        attempt = self.plan = self.plan or self._begin()
        assert isinstance(attempt, Attempt)
        stop = attempt.advance()
        self.rounds += attempt.climb is not None
        spent, score = self.budget - self._left(), attempt.score
        lacks_grip = (attempt.race and attempt.race.heats_run) or (self.rounds > 3 and score > _GRIP)
        is_spent = spent > (self.share if score < SOLVED / 10 else max(2 * self.share, self.budget / 10))
        is_enough = is_timed and score < max(_ROUGH, self.pilot.tolerance or 0)
        if not (stop or lacks_grip or is_spent or is_enough):
            return None
        self.work += attempt.run.work
        if lacks_grip or score > max(SOLVED, self.pilot.tolerance or 0):
            self.failures.append(score)
            self.length /= 2 if self.is_warm else 3
            self.plan = self.window = None
            return None
        early = min(review.score for review in attempt.climb.track.reviews[:3]) if attempt.climb else score
        self.length *= next(factor for bound, factor in _LENGTHENING if early <= bound)
        self.failures = []
        self._close()
        return self._finished() if self.edges[-1] == self.end else None
