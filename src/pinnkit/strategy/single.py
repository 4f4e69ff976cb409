"""One model for the whole of a problem, as a contender, and the candidates that start one."""

import math
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from torch import nn

from pinnkit.inference.default_trial import DefaultTrial
from pinnkit.model import FieldModel, build_with, field_groups
from pinnkit.strategy.pieced import Pieced
from pinnkit.strategy.search import Candidate, Contender, Search, work_to_gain
from pinnkit.training import Decision, Stop

OPTIMISM = 6.0  # after n rounds the measured slope is raised by this over n², since so few rounds may be a plateau
# A design needs the first many rounds to show that it is better, and the second for each digit that it is behind.
TRIAL_ROUNDS, ROUNDS_PER_DIGIT = 2, 1.5
HALVINGS = 8.0  # what a better design is taken to gain
# Against pieces, a design has to catch up, in rounds of this work for one field. Each that has failed to do so makes
# the next this many times less likely to.
FIRST_ROUND, RIVALS = 0.6, 4.0


class SingleModel(DefaultTrial):
    number, is_unfinished = 0, False
    moves: list[Candidate]

    @classmethod
    def leading(cls, search: Search) -> Self | None:
        """The search's leader, if that is a single model."""
        return leader if isinstance(leader := search.leader, cls) else None

    @classmethod
    def required(cls, search: Search, move: Candidate) -> Self:
        if (leader := cls.leading(search)) is None:
            raise ValueError(f"{move} changes one model. Put a pk.strategy.Network or GivenModel before it.")
        return leader

    def forecast(self, target: float) -> float:
        """By the power law that the residual followed over the later half of the rounds since the last move."""
        curve = np.minimum.accumulate(self.curves[-1]).clip(1e-300, 1e300)
        count, half = len(curve), (len(curve) - 1) // 2
        slope = math.log(curve[half] / curve[-1]) / math.log(count / (half + 1)) + OPTIMISM / (count - 1) ** 2
        if self.noise:  # once the physics is resolved, the noise decides when the fit ends
            slope = 0 if self.noise.is_settled else math.inf if self.noise.is_resolved else slope
        return work_to_gain(self.residual / target, slope, count * self.round_work)

    def advance(self, goal: float) -> Stop | None:
        if len(self.curves) < len(self.moves):
            self.curves += ([self.residual if self.curves else 1.0],)
        if self.best is None and self.number == 1:  # so that an interrupt finds a model
            self.review()
        stop = super().advance(goal)
        self.curves[-1].append(self.residual)
        return stop

    def inner_decisions(self) -> list[Decision]:
        return []


@dataclass(frozen=True, repr=False)
class NewModel(Candidate):
    """A candidate that starts a model of its own. A subclass writes `network`."""

    rounds: int = field(default=TRIAL_ROUNDS, kw_only=True)

    def network(self, inputs: int, outputs: int) -> nn.Module:
        raise NotImplementedError

    def build(self, search: Search, rng: np.random.Generator) -> FieldModel:
        return build_with(search.problem, self, search.sizes, rng)

    @classmethod
    def defaults(cls, search: Search) -> list[Any]:
        return [cls()] * (search.request.model is None and search.request.family != "pieces")

    def forecast(self, search: Search) -> float:
        """Each design that has been tried halves the chance that the next is better."""
        tried = [replace(own.moves[0], rounds=self.rounds) for own in search.contenders]
        if isinstance(pieces := search.leader, Pieced) and self not in tried:
            first_round = FIRST_ROUND * sum(len(fields) ** 0.5 for fields in field_groups(search.problem)) ** 2
            digits = -math.log10(min(pieces.residual, 1))
            return RIVALS ** (len(tried) - 1) * (TRIAL_ROUNDS + ROUNDS_PER_DIGIT * digits) * first_round
        if self in tried or (leader := SingleModel.leading(search)) is None or leader.noise:
            return math.inf if tried else 0.0
        rounds = 2 ** len(tried) * TRIAL_ROUNDS - ROUNDS_PER_DIGIT * math.log10(min(leader.residual, 1))
        return rounds * leader.round_work / HALVINGS

    def apply(self, search: Search) -> Contender:
        # Its own random numbers make a design's result independent of what was tried before it.
        rng = np.random.default_rng([search.request.seed, zlib.crc32(repr(replace(self, rounds=0)).encode())])
        model = search.request.place(search.problem, self.build(search, rng))
        return SingleModel.of(search.problem, model, search.clock, search.sizes, rng)
