"""Time windows as a contender. Each window has a search of its own, which gives way to a shorter one if it stalls."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from pinnkit.nn.combined import count_trained
from pinnkit.optim import State
from pinnkit.strategy.candidates.networks import GivenModel
from pinnkit.strategy.scheduler import EFFORT, Scheduler
from pinnkit.strategy.search import Search
from pinnkit.strategy.single import SingleModel
from pinnkit.training import MOST_WINDOWS, Decision, Decisions, Goal, March, Snapshot

SPLIT = 0.5  # a split is forecast to halve the residual in this share of the work of one window
FIRST_AIM, GAIN_OF_A_PASS = 1e-6, 100  # a first pass is rough, so that the end is reached early
ACCEPTABLE = 1e-3  # a window that stalls above this residual is shortened
RECOVERY = 0.75  # windows may lengthen again, so n of the present length count as n to this power
LEAST_WORK = 10.0  # that a window may take, if there is no time limit


@dataclass
class Pass:
    """Where a pass stands, as plain data. It has these `ends` and `moves` so far, or as it was given them."""

    ends: list[float]
    moves: list[tuple]
    starts: list[Any]  # the models for the first windows
    aim: float
    earlier_work: float
    window_work: float = 0.0  # of the last finished one
    stop: float = 0.0  # the present window's end
    limit: float = 0.0  # the time that is to be left after it, or the work that it may take
    squares: float = 0.0  # the finished windows' part of the mean square residual
    gain: float = 0.0  # by which it has lowered the residual, once it is finished


class Marching:
    """`finished` is the best whole pass, and `residual` is its root mean square."""

    def __init__(self, search: Search) -> None:
        self.search, self.march, self.finished = search, March(search.problem), March(search.problem)
        self.number, self.moves, self.residual, self.decisions = 0, list[Any](), math.inf, Decisions()
        self.inner: Scheduler | None = None

    def begin_pass(self, ends: tuple[float, ...], moves: tuple[tuple, ...]) -> None:
        search, earlier = self.search, self.finished
        aim, starts = min(FIRST_AIM, (search.leader or self).residual / GAIN_OF_A_PASS), earlier.models or search.given
        self.march, self.is_unfinished = March(search.problem, earlier.history), True
        self.at = Pass([*(ends or earlier.edges[1:])], [*moves], [*starts], aim, self.effort()[1])

    def effort(self) -> tuple[int, float, int]:
        parameters = sum(map(count_trained, self.finished.models or self.march.models))
        decisions = self.inner_decisions()
        return sum(own.steps for own in decisions), sum(own.work for own in decisions), parameters

    def meets(self, goal: float) -> bool:
        return self.residual <= goal

    def forecast(self, target: float) -> float:
        """The work to the end, raised by each failure in a row, over the halvings that it would give."""
        at, march = self.at, self.march
        halvings = math.log2(2 * min(target, 1) / max(at.aim, at.squares**0.5))
        if march.is_finished or halvings <= 0 or len(march.models) >= MOST_WINDOWS:
            return math.inf
        windows = ((march.end - march.edges[-1]) / march.length) ** RECOVERY + 1
        return max(self.inner.work if self.inner else 0, at.window_work) * windows * (1 + march.failures) / halvings

    def advance(self, goal: float) -> None:
        at, march, clock, index = self.at, self.march, self.search.clock, len(self.march.models)
        if march.is_finished:
            return
        if self.inner is None:
            stop, left = (at.ends[index], len(at.ends) - index) if at.ends[index:] else march.next_end()
            at.stop, at.aim = float(min(stop, march.end)), at.aim if index else max(at.aim, goal)
            at.limit = clock.time_left() * (1 - 0.9 / left) if clock.seconds else max(EFFORT / left, LEAST_WORK)
        self.inner = inner = self.inner or self._search_in_window()
        has_ended, leader = inner.advance(), SingleModel.required(inner, self.moves[-1])
        is_spent = clock.time_left() < at.limit if clock.seconds else inner.work > at.limit
        is_kept = leader.residual <= max(ACCEPTABLE, at.aim) or index < len(at.ends)
        if has_ended or (is_spent and is_kept):
            self.decisions[:], self.inner = self.inner_decisions(is_kept), None
            at.window_work = inner.work if is_kept else at.window_work
            self._close(leader, index) if is_kept else march.shorten(self.window)
        self.moves[-1] = replace(self.moves[-1], ends=tuple(at.ends), moves=tuple(at.moves), rounds=1)

    def _search_in_window(self) -> Scheduler:
        at, search, index = self.at, self.search, len(self.march.models)
        self.window, kinds = self.march.window(at.stop), [kind for kind in search.kinds if kind.in_windows]
        given = [self.window.moved_in(model) for model in at.starts[index : index + 1] or self.march.models[-1:]]
        inner = Scheduler(search.request, self.window.problem, search.clock, kinds, given, goal=Goal(at.aim))
        inner.waiting = at.moves[index] if index < len(at.moves) else [GivenModel()] * len(given)
        inner.patience = 0.0 if index < len(at.ends) else SPLIT
        return inner

    def _close(self, leader: SingleModel, index: int) -> None:
        at, march = self.at, self.march
        at.squares += leader.residual**2 * (at.stop - march.edges[-1]) / (march.end - march.first)
        march.close(self.window, leader.snapshot(), min(leader.curves[0][:4]))
        self.search.clock.windows, self.is_unfinished = index + 1, not march.is_finished
        at.ends[index : index + 1], at.moves[index : index + 1] = [at.stop], [tuple(leader.moves)]
        at.gain = self.residual / max(at.squares**0.5, 1e-150) if march.is_finished else 0.0
        if not at.gain <= 1:
            self.finished, self.residual = march, max(at.squares**0.5, 1e-150)

    def inner_decisions(self, is_kept: bool = True) -> list[Decision]:
        present = self.inner.record(self.inner.leader if is_kept else None) if self.inner else []
        return self.decisions + [replace(own, window=(self.window.start, self.window.stop)) for own in present]

    def snapshot(self) -> Snapshot | None:
        if self.finished.joined or self.inner is None:
            return self.finished.joined or self.march.joined
        return self.march.snapshot(self.window, self.inner.snapshot())

    def state(self) -> State:
        parts = {name: getattr(self, name).state() for name in ("march", "finished", "decisions")}
        return parts | {"at": vars(self.at), "residual": self.residual, "inner": self.inner and self.inner.state()}

    def restore(self, state: State) -> Self:
        self.march.restore(state["march"])
        self.finished.restore(state["finished"])
        self.at, self.residual = Pass(**state["at"]), state["residual"]
        self.decisions, self.is_unfinished = Decisions.restored(state["decisions"]), not self.march.is_finished
        if state["inner"]:
            self.inner = self._search_in_window()
            self.inner.restore(state["inner"])
        return self
