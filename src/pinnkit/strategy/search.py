"""The parts of the search: candidates are moves, and contenders are the models that moves make and change."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from pinnkit.model import FieldModel, Size
from pinnkit.objective import estimate_sizes, given_frequencies
from pinnkit.optim import State
from pinnkit.problem import Problem
from pinnkit.training import Clock, Decision, Request, Snapshot, Stop, as_typed, require_above


def work_to_gain(factor: float, slope: float, work: float) -> float:
    """The further work that lowers a residual by `factor`, if it falls as the total `work` to the power −`slope`."""
    return work * math.expm1(min(math.log(factor) / slope, 50)) if slope > 0 else math.inf


class Contender(Protocol):
    """What can be trained a round at a time. `moves` are the candidates that have made it what it is."""

    number: int
    moves: list["Candidate"]
    is_unfinished: bool  # whether its last move is still under way, and gives little unless it is completed

    @property
    def residual(self) -> float:
        """The least that it has had, or infinity if it does not cover the domain yet."""

    def forecast(self, target: float) -> float:
        """The work in which more rounds would bring its residual to the `target`."""

    def effort(self) -> tuple[int, float, int]:
        """Its steps and work so far, and its parameters."""

    def advance(self, goal: float) -> Stop | None: ...
    def meets(self, goal: float) -> bool: ...
    def snapshot(self) -> Snapshot | None: ...
    def inner_decisions(self) -> list[Decision]: ...
    def state(self) -> State: ...


@dataclass(frozen=True, repr=False)
class Candidate(ABC):
    """A move of default training. Its fields are its settings, as plain data. `rounds` of training follow it."""

    rounds: int = field(default=1, kw_only=True)
    in_windows: ClassVar[bool] = True  # whether it also competes within each time window

    @classmethod
    def defaults(cls, search: "Search") -> Sequence[Self]:
        """The settings in which it takes part in a search."""
        return [cls()]

    @abstractmethod
    def forecast(self, search: "Search") -> float:
        """The work in which it would halve the best residual, or infinity if it does not apply."""

    @abstractmethod
    def apply(self, search: "Search") -> Contender:
        """Make the move, and return the contender to train: a new one, or one that it has changed."""

    def check(self) -> None:
        """Refuse settings that are out of range."""
        require_above(self, 0, rounds=Integral)

    def obstacle(self, search: "Search") -> str | None:
        """Why it does not suit the problem or the arguments, if it does not. This is asked before any training."""
        return None

    def restored(self, search: "Search", state: State) -> Contender | None:
        """Only a move that makes a contender of a new kind needs this, to build that from its `state`."""
        return None

    def __repr__(self) -> str:
        return as_typed(self)


@dataclass
class Search:
    """What a candidate may look at. `problem` is the whole one, or one time window of it.

    kinds: the candidates, each as an instance or as a class that stands for its defaults.
    given: the model to start from, or each of its windows.
    work: that of all contenders, in nominal seconds.
    """

    request: Request
    problem: Problem
    clock: Clock
    kinds: Sequence[Any]
    given: Sequence[FieldModel]
    contenders: list[Contender] = field(default_factory=list)
    work: float = 0.0

    @cached_property
    def sizes(self) -> dict[str, Size]:
        return estimate_sizes(self.problem)

    @cached_property
    def waves(self) -> tuple[np.ndarray, bool]:
        return given_frequencies(self.problem, self.sizes, np.random.default_rng(self.request.seed))

    @property
    def most_work(self) -> float:
        """That any one contender with a result has had. The sum would grow with each alternative that is tried."""
        return max((own.effort()[1] for own in self.contenders if own.residual < math.inf), default=0.0)

    @property
    def leader(self) -> Contender | None:
        return min(self.contenders, key=lambda contender: contender.residual, default=None)
