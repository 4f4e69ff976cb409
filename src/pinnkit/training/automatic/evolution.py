"""Default training of an evolution: one window if that works, and time windows if it does not."""

import math

from pinnkit.model.windows import Marched
from pinnkit.training.automatic.attempt import Attempt
from pinnkit.training.automatic.marching import AdaptiveMarch, FixedMarch, March
from pinnkit.training.automatic.pilot import SOLVED, Pilot
from pinnkit.training.loop import Snapshot, Stop

# The residual that one window must have reached by its first, second and later plateaus. An ordinary
# differential equation is held to more: its windows are cheap, and its errors can grow fast.
_EXPECTED = (1e-2, 1e-4, 1e-5, 1e-6)
_EXPECTED_OF_ODE = (1e-7,)


class Evolution:
    """Tries one window, then many, then polishes those in any time that is left. The best result is kept."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.attempt = pilot, Attempt(pilot)
        self.stop: Stop | None = None  # why the one window ended, if it has
        self.march: AdaptiveMarch | FixedMarch | None = None
        self.marched: Snapshot | None = None  # the best of the marches that have ended
        self.finished: March | None = None  # the march that gave it
        self.has_marched = False

    def _has_failed(self) -> bool:
        attempt, session = self.attempt, self.pilot.run.session
        if self.has_marched or session.time_left(session.elapsed) < 0:
            return False
        if attempt.climb is None:
            return bool(attempt.race and attempt.race.heats_run)
        if self.stop is not None:
            return attempt.score > SOLVED / 10 and self.stop.reason != "converged"
        expected = _EXPECTED if self.pilot.problem.axes.width > 1 else _EXPECTED_OF_ODE
        return attempt.score > min(expected[: len(attempt.climb.plateaus)], default=math.inf)

    def advance(self) -> Stop | None:
        if self.march is not None:
            stop = self.march.advance()
            return stop and self._after(self.march, stop)
        self.stop = self.stop or self.attempt.advance()
        if not self._has_failed():
            return self.stop
        single = self.attempt.snapshot()
        self.march, self.has_marched = AdaptiveMarch(self.pilot, single.history if single else None), True
        return None

    def _after(self, march: March, stop: Stop) -> Stop | None:
        session, before, reached = self.pilot.run.session, _rank(self.marched), march.snapshot()
        self.march, self.marched = None, min(self.marched, reached, key=_rank)
        self.finished = march if self.marched is reached else self.finished
        if stop.reason == "stalled":  # back to the one window
            return self.stop
        has_gained = (self.pilot.tolerance or 1e-9) < _rank(reached) < before / 2
        if session.seconds is None or stop.reason != "converged" or not has_gained:
            return stop
        self.march = FixedMarch.polishing(march)
        return None

    def tightened(self, shortfall: float) -> "Evolution | None":
        if self.finished is not None and self.snapshot() is self.marched:
            self.march = self.finished.tightened(shortfall)
            return self if self.march else None
        self.stop = None
        return self if self.attempt.tightened(shortfall) else None

    def snapshot(self) -> Snapshot | None:
        single = self.attempt.snapshot()
        marched = min(self.marched, self.march.snapshot() if self.march else None, key=_rank)
        # Windows are judged by the worst of them, and one window by its mean over all times.
        return marched if _rank(marched) < 5 * self.attempt.score else single


def _rank(marched: Snapshot | None) -> float:
    """Its residual. Windows that stop short are worth having only in place of a model that has no grip."""
    if marched is None or marched.review is None:
        return math.inf
    is_whole = isinstance(marched.model, Marched) and marched.model.is_whole
    return marched.review.score if is_whole else 150 * SOLVED
