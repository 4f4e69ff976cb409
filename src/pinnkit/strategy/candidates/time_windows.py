"""A split in time: the problem is solved in one window after another, each by a search of its own."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pinnkit.model import obstacle_to_marching
from pinnkit.optim import State
from pinnkit.strategy.marching import GAIN_OF_A_PASS, SPLIT, Marching
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel


@dataclass(frozen=True, repr=False)
class TimeWindows(Candidate):
    """A pass over time windows. After another pass, each window starts from its model of that one.

    ends: where they end. By default each length follows from how the last window went.
    moves: a tuple of them for each window. A window that has none is searched.
    """

    ends: tuple[float, ...] = ()
    moves: tuple[tuple[Candidate, ...], ...] = ()

    in_windows: ClassVar[bool] = False

    def forecast(self, search: Search) -> float:
        if (marching := _marching(search)) is not None:  # another pass is taken to go as the last one did
            gain = min(marching.at.gain, GAIN_OF_A_PASS) * (marching is search.leader)
            return (marching.effort()[1] - marching.at.earlier_work) / math.log2(gain) if gain > 1 else math.inf
        leader, is_free = SingleModel.leading(search), not search.given and search.request.windows is None
        if leader is None or not is_free or obstacle_to_marching(search.problem):
            return math.inf
        return leader.round_work + SPLIT * search.most_work

    def obstacle(self, search: Search) -> str | None:
        if obstacle := obstacle_to_marching(search.problem):
            return obstacle
        (first, last), windows = search.problem.domain.bounds["t"], search.request.windows
        if np.ndim(self.ends) != 1 or (np.diff([first, *self.ends]) <= 0).any() or max(self.ends, default=last) > last:
            return f"it needs a tuple of ends that rise from after {first:g} up to {last:g}"
        return None if windows in (None, len(self.ends)) else f"windows={windows} was given"

    def apply(self, search: Search) -> Contender:
        marching = _marching(search) or Marching(search)
        marching.begin_pass(self.ends, self.moves)
        return marching

    def restored(self, search: Search, state: State) -> Contender:
        return Marching(search).restore(state)


def _marching(search: Search) -> Marching | None:
    return next((own for own in search.contenders if isinstance(own, Marching)), None)
