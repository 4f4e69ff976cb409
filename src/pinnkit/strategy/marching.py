"""Time windows as a contender. Each window has a search of its own, which gives way to a shorter one if it stalls."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from pinnkit.model.windows import breaks_in_time
from pinnkit.nn.combined import count_trained
from pinnkit.optim.stepper import State
from pinnkit.strategy.candidates.networks import GivenModel
from pinnkit.strategy.scheduler import EFFORT, PATIENCE, Scheduler
from pinnkit.strategy.search import Search
from pinnkit.strategy.single import SingleModel
from pinnkit.training.decisions import Decision, Decisions
from pinnkit.training.goal import Goal
from pinnkit.training.marching import MOST_WINDOWS, March
from pinnkit.training.snapshot import Snapshot

SPLIT = 0.5  # a split is forecast to halve the residual in this share of the work of one window
FIRST_AIM, GAIN_OF_A_PASS = 1e-6, 100  # a first pass is rough, so that the end is reached early
FIRST_COUNT, SHORTENING, ACCEPTABLE = 4, 3, 1e-3  # a window that stalls above the last figure is shortened
EASY = 3e-4  # the residual after three rounds at which the next window keeps its length
LEAST_WORK = 10.0  # that a window may take, if there is no time limit


@dataclass
class Pass:
    """Where a pass stands, as plain data. It has these `ends` and `moves` so far, or as it was given them."""

    ends: list[float]
    moves: list[tuple]
    starts: list[Any]  # the models for the first windows
    aim: float
    length: float
    first: int  # the number of decisions before the pass
    recent: tuple[int, ...] = (0, 0)  # the same before the last window, and before the present one
    stop: float = 0.0  # the present window's end
    limit: float = 0.0  # the time that is to be left after it, or the work that it may take
    failures: int = 0
    squares: float = 0.0  # the finished windows' part of the mean square residual
    gain: float = 0.0  # by which it has lowered the residual, once it is finished


class Marching:
    """`finished` is the best whole pass, and `residual` is its root mean square."""

    def __init__(self, search: Search) -> None:
        self.search, self.march, self.finished = search, March(search.problem), March(search.problem)
        self.number, self.moves, self.residual, self.is_unfinished = 0, list[Any](), math.inf, True
        self.decisions = Decisions()
        self.inner: Scheduler | None = None

    def begin_pass(self, ends: tuple[float, ...], moves: tuple[tuple, ...]) -> None:
        search, earlier = self.search, self.finished
        self.march, self.is_unfinished = March(search.problem, earlier.history), True
        aim = min(FIRST_AIM, (search.leader or self).residual / GAIN_OF_A_PASS)
        starts, length = [*(earlier.models or search.given)], (earlier.end - earlier.first) / FIRST_COUNT
        self.at = Pass([*(ends or earlier.edges[1:])], [*moves], starts, aim, length, len(self.decisions))

    def work_since(self, decision: int) -> float:
        return sum(own.work for own in self.inner_decisions()[decision:])

    def effort(self) -> tuple[int, float, int]:
        parameters = sum(map(count_trained, self.finished.models or self.march.models))
        return sum(own.steps for own in self.inner_decisions()), self.work_since(0), parameters

    def meets(self, goal: float) -> bool:
        return self.residual <= goal

    def forecast(self, target: float) -> float:
        """The work to the end, if each window is twice as long as the last, over the halvings that it would give."""
        at, march = self.at, self.march
        halvings = math.log2(2 * min(target, 1) / max(at.aim, at.squares**0.5))
        if march.is_finished or halvings <= 0 or len(march.models) >= MOST_WINDOWS:
            return math.inf
        both, present = map(self.work_since, at.recent)
        windows = math.log2(2 + (march.end - march.edges[-1]) / at.length)
        return max(present, both - present) * windows * (1 + at.failures) / halvings

    def advance(self, goal: float) -> None:
        at, search, index = self.at, self.search, len(self.march.models)
        self.moves[-1] = replace(self.moves[-1], rounds=1)
        if self.inner is None:
            at.stop, left = (
                (at.ends[index], len(at.ends) - index) if at.ends[index:] else self.march.next_end(at.length)
            )
            at.stop, at.aim = min(at.stop, self.march.end), max(at.aim, goal) if index == 0 else at.aim
            at.limit = search.clock.time_left() * (1 - 0.9 / left) if search.request.seconds else EFFORT / left
        self.inner = inner = self.inner or self._search_in_window()
        stop, leader = inner.advance(), SingleModel.required(inner, self.moves[-1])
        is_spent = (
            search.clock.time_left() < at.limit if search.request.seconds else inner.work > max(at.limit, LEAST_WORK)
        )
        is_kept = leader.residual <= max(ACCEPTABLE, at.aim) or index < len(at.ends)
        if stop or (is_spent and is_kept):
            self.decisions[:], self.inner, at.length = self.inner_decisions(is_kept), None, at.stop - self.window.start
            at.failures, at.length = (0, at.length) if is_kept else (at.failures + 1, at.length / SHORTENING)
            if is_kept:
                self._close(leader)

    def _search_in_window(self) -> Scheduler:
        at, search, index = self.at, self.search, len(self.march.models)
        self.window = window = self.march.window(at.stop)
        given = [window.moved_in(model) for model in at.starts[index : index + 1] or self.march.models[-1:]]
        inner = Scheduler(
            search.request, window.problem, search.clock, [k for k in search.kinds if k.in_windows], given
        )
        inner.waiting = at.moves[index] if index < len(at.moves) else [GivenModel()] * len(given)
        inner.goal, inner.patience = Goal(at.aim), PATIENCE if index < len(at.ends) else SPLIT * (1 + at.failures)
        return inner

    def _close(self, leader: SingleModel) -> None:
        at, march, index = self.at, self.march, len(self.march.models)
        march.close(self.window, leader.snapshot())
        self.search.clock.windows, at.recent = index + 1, (at.recent[1], len(self.decisions))
        at.squares += leader.residual**2 * at.length / (march.end - march.first)
        at.length *= min(max((EASY / min(leader.curves[0][:4])) ** (1 / 8), 0.7), 2)
        if at.stop in breaks_in_time(march.problem):  # the data change here, so earlier lengths say nothing
            at.length = (march.end - march.first) / FIRST_COUNT
        at.ends[index : index + 1], at.moves[index : index + 1] = [at.stop], [tuple(leader.moves)]
        self.moves[-1] = replace(self.moves[-1], ends=tuple(at.ends), moves=tuple(at.moves))
        if march.is_finished:
            at.gain, self.is_unfinished = self.residual / at.squares**0.5, False
            if not at.gain <= 1:
                self.finished, self.residual = march, at.squares**0.5

    def inner_decisions(self, is_kept: bool = True) -> list[Decision]:
        present = self.inner.record(self.inner.leader if is_kept else None) if self.inner else []
        return self.decisions + [replace(own, window=(self.window.start, self.window.stop)) for own in present]

    def snapshot(self) -> Snapshot | None:
        return self.finished.joined or (
            self.march.snapshot(self.window, self.inner.snapshot()) if self.inner else self.march.joined
        )

    def state(self) -> State:
        parts = {name: getattr(self, name) for name in ("march", "finished", "decisions", "inner")}
        return {name: None if own is None else own.state() for name, own in parts.items()} | {
            "at": vars(self.at),
            "residual": self.residual,
        }

    def restore(self, state: State) -> Self:
        self.at, self.residual, self.decisions = (
            Pass(**state["at"]),
            state["residual"],
            Decisions.restored(state["decisions"]),
        )
        self.march.restore(state["march"])
        self.finished.restore(state["finished"])
        self.is_unfinished, self.inner = not self.march.is_finished, state["inner"] and self._search_in_window()
        if self.inner:
            self.inner.restore(state["inner"])
        return self
