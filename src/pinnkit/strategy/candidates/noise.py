"""Fitting the noise of the readings, once their misfit has stopped falling."""

import math
from dataclasses import dataclass

from pinnkit.inference.evidence import NoiseFit
from pinnkit.inference.noise import leaves_only_noise, looks_noisy
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel

ROUNDS_IN_DOUBT = 3  # if another design might explain the misfit, the fit waits for those that cost less than this


@dataclass(frozen=True, repr=False)
class FitNoise(Candidate):
    """From here on the leader minimises χ² with a prior. A lower misfit is then no better, so its rivals leave."""

    def forecast(self, search: Search) -> float:
        leader = SingleModel.leading(search)
        if leader is None or leader.noise or not looks_noisy(leader):
            return math.inf
        return 0.0 if leaves_only_noise(leader) else ROUNDS_IN_DOUBT * leader.round_work

    def obstacle(self, search: Search) -> str | None:
        return None if search.problem.observations else "the problem has no readings"

    def apply(self, search: Search) -> Contender:
        leader = SingleModel.required(search, self)
        leader.noise, search.contenders = NoiseFit.begin(leader, search.request.tolerance), [leader]
        return leader
