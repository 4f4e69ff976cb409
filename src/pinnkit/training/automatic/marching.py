"""Solving an evolution one time window after another, and noticing when that is needed."""

import math
import os
from dataclasses import replace

import numpy as np

from pinnkit.geometry.axes import TIME
from pinnkit.problem.constraints import Constraint
from pinnkit.training.automatic.attempt import Attempt
from pinnkit.training.automatic.climb import MOST_WORK
from pinnkit.training.automatic.designs import Design
from pinnkit.training.automatic.pilot import Pilot
from pinnkit.training.history import History
from pinnkit.training.loop import Run, Snapshot, Stop
from pinnkit.training.model import FieldModel
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.regrid import Regrid
from pinnkit.training.review import Finding, Review
from pinnkit.training.staged import Staged
from pinnkit.training.verdict import SOLVED
from pinnkit.training.weighting import Weighting
from pinnkit.training.windows import Marched, Window, moved_on

MOST_WINDOWS = 500


class March:
    """Each window starts from the end of the one before. Given `edges`, a subclass need not choose them."""

    def __init__(self, pilot: Pilot) -> None:
        self.window: Window | None = None
        self.pilot, self.problem = pilot, pilot.problem
        first, self.end = self.problem.domain.bounds[TIME].tolist()
        self.edges, self.models, self.history = [first], list[FieldModel](), History()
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
        review = Review(findings, best.review.sizes, {}) if best.review else self.last and self.last.review
        weighting = self.last.weighting if self.last else Weighting(self.problem)
        return Snapshot(model, review, History(self.history + steps), weighting, None, best.rows, False, points)

    def snapshot(self) -> Snapshot | None:
        best = self.plan and self.plan.snapshot()
        is_useful = best and (self.last is None or (best.review and best.review.score < 10 * SOLVED))
        return self._joined(best) if best and is_useful else self.last

    def _finished(self) -> Stop:
        return Stop("converged", f"All {len(self.models)} time windows were trained")


class FixedMarch(March):
    """Windows at stated `stops`, trained by stated stages or by default. `starts` are models for the first ones."""

    def __init__(
        self, pilot: Pilot, stops: list[float], starts: list[FieldModel], stages: list[Stage | Regrid] | None
    ) -> None:
        super().__init__(pilot)
        self.stops, self.starts, self.stages = stops, starts, stages
        self.design: Design | None = None
        self.deadline = -math.inf  # the time that is to be left when this window ends

    def advance(self) -> Stop | None:
        session, index = self.pilot.run.session, len(self.models)
        if self.plan is None:
            pilot = self._open(self.stops[index])
            assert self.window is not None
            earlier = self.starts[index] if index < len(self.starts) else self.models[-1] if index else None
            model = earlier and moved_on(earlier, self.window)
            is_staged = model is not None and self.stages is not None
            self.plan = (
                Staged(pilot.run, pilot.objective(model), self.stages)
                if is_staged
                else Attempt(pilot, model, self.design)
            )  # type: ignore[arg-type]
            if session.seconds is not None and not is_staged:
                self.deadline = session.time_left() * (1 - 0.8 / (len(self.stops) - index))
        stop = self.plan.advance()
        if stop is None and not (self.plan.run.work and session.time_left() < self.deadline):
            return None
        if stop is not None and stop.reason == "diverged":
            return stop
        self.design = getattr(self.plan, "design", None)
        self._close()
        if self.edges[-1] < self.end:
            return None
        return Stop("finished", f"The stages ran in all {index + 1} time windows") if self.stages else self._finished()


class AdaptiveMarch(March):
    """Shortens a window on which a small network gets no grip, and lengthens the one after an easy window."""

    def __init__(self, pilot: Pilot) -> None:
        super().__init__(pilot)
        self.length = (self.end - self.edges[0]) / 4
        self.design: Design | None = None
        self.is_warm, self.failures = False, 0
        self.budget = self.share = 0.0
        self.rounds, self.work = 0, pilot.run.work

    def _left(self) -> float:
        """Seconds, or counted work where there is no time limit."""
        session, present = self.pilot.run.session, self.plan.run.work if self.plan else 0.0
        return 2 * MOST_WORK - self.work - present if session.seconds is None else session.time_left()

    def _begin(self) -> Attempt:
        span = self.end - self.edges[-1]
        count = max(1, math.ceil(span / self.length - 0.25))
        pilot = self._open(self.edges[-1] + span / count if count > 1 else self.end)
        assert self.window is not None
        self.length, self.rounds = span / count, 0
        self.budget = self._left()
        self.share = self.budget * (0.85 / count if count > 1 else 1)
        self.is_warm = bool(self.models) and self.failures != 1 and not os.environ.get("COLD")
        if self.is_warm:
            return Attempt(pilot, moved_on(self.models[-1], self.window), self.design)
        return Attempt(pilot)

    def advance(self) -> Stop | None:
        if self._left() < 0:
            return Stop(
                "time limit",
                "The default effort was spent" if self.pilot.run.session.seconds is None else "The time ran out",
            )
        if len(self.models) == MOST_WINDOWS or self.length < 1e-12 * max(map(abs, (self.edges[-1], self.end * 1e-3))):
            return Stop("stalled", "Shorter time windows stopped helping")
        attempt = self.plan = self.plan or self._begin()
        assert isinstance(attempt, Attempt)
        stop = attempt.advance()
        self.rounds += attempt.climb is not None
        spent, score = self.budget - self._left(), attempt.score
        lacks_grip = (attempt.race and attempt.race.heats_run) or (self.rounds > 3 and score > 3e-3)
        is_spent = spent > self.share and score < 1e-5 or spent > max(2 * self.share, self.budget / 15)
        if os.environ.get("V") and (stop or lacks_grip or is_spent):
            print(
                f"  [{self.window.start:.4g},{self.window.stop:.4g}] warm={self.is_warm} score={score:.1e} rounds={self.rounds} spent={spent:.1f}/{self.share:.1f} size={attempt.run.track.objective.size} {attempt.design and (attempt.design.activations, attempt.design.frequency)} {stop and stop.reason}"
            )
        if lacks_grip or ((stop or is_spent) and score > SOLVED):
            self.work, self.failures = self.work + attempt.run.work, self.failures + 1
            self.length /= 2 if self.is_warm else 3
            self.plan = self.window = None
        elif stop or is_spent:
            self.work, self.failures, self.design = self.work + attempt.run.work, 0, attempt.design
            reviews = [review.score for review in attempt.climb.track.reviews] if attempt.climb else [score]
            self.length *= (
                2
                if min(reviews[:3]) < 1e-6
                else 1.3
                if min(reviews[:3]) < 3e-5
                else 1
                if min(reviews[:3]) < 1e-3
                else 0.7
            )
            self._close()
            return self._finished() if self.edges[-1] == self.end else None
        return None


class Automatic:
    """One window first. If that fails, windows follow, and the better of the two results is kept."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.attempt = pilot, Attempt(pilot)
        self.march: AdaptiveMarch | None = None

    def _has_failed(self, stop: Stop | None) -> bool:
        attempt = self.attempt
        if os.environ.get("MARCH"):
            return True
        if stop is not None:
            return attempt.score > SOLVED / 10 and stop.reason != "converged"
        return bool(attempt.race and attempt.race.heats_run)

    def advance(self) -> Stop | None:
        if self.march is not None:
            return self.march.advance()
        stop = self.attempt.advance()
        if not self._has_failed(stop):
            return stop
        self.march = AdaptiveMarch(self.pilot)
        self.attempt.race = self.attempt.climb = self.pilot.run.track = None
        return None

    def snapshot(self) -> Snapshot | None:
        single, marched = self.attempt.snapshot(), self.march and self.march.snapshot()
        if not marched or not marched.review:
            return single
        is_whole = isinstance(marched.model, Marched) and marched.model.is_whole
        return marched if (marched.review.score if is_whole else 10 * SOLVED) < self.attempt.score else single
