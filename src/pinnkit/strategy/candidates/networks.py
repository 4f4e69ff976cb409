"""A model to start from: a new network of some design, or the one that was given."""

import copy
import math
import zlib
from dataclasses import dataclass, field, replace

import numpy as np

from pinnkit.model import Design, build, catalogue, scale_outputs
from pinnkit.problem import ProblemError
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel

TRIAL_ROUNDS = 2  # it takes about this many to tell whether a design is better
ROUNDS_PER_DIGIT = 1.5  # and then this many for each digit that it has to catch up
HALVINGS = 8.0  # what a better design is taken to gain


@dataclass(frozen=True, repr=False)
class Network(Candidate, Design):
    __doc__ = Design.__doc__
    rounds: int = field(default=TRIAL_ROUNDS, kw_only=True)

    @classmethod
    def defaults(cls, search: Search) -> list["Network"]:
        request, axes = search.request, search.problem.axes.width
        return [cls(**vars(d)) for d in catalogue(request.family, axes, *search.waves)] if request.model is None else []

    def forecast(self, search: Search) -> float:
        """Each design that has been tried halves the chance that the next is better."""
        tried, leader = (
            [replace(own.moves[0], rounds=self.rounds) for own in search.contenders],
            SingleModel.leading(search),
        )
        if self in tried or leader is None or leader.noise:
            return math.inf if tried else 0.0
        rounds = 2 ** len(tried) * TRIAL_ROUNDS - ROUNDS_PER_DIGIT * math.log10(min(leader.residual, 1))
        return rounds * leader.round_work / HALVINGS

    def apply(self, search: Search) -> Contender:
        # Its own random numbers make a design's result independent of what was tried before it.
        rng = np.random.default_rng([search.request.seed, zlib.crc32(repr(replace(self, rounds=0)).encode())])
        model = build(search.problem, self, search.sizes, rng, search.waves[0] if self.tuned else None)
        model = search.request.place(search.problem, model)
        try:
            return SingleModel.of(search.problem, model, search.clock, search.sizes, rng)
        except ProblemError:  # as for √u: a residual may be finite only near the fields' means
            for branch in model.branches:
                scale_outputs(branch.network, 1e-3)
            return SingleModel.of(search.problem, model, search.clock, search.sizes, rng)


@dataclass(frozen=True, repr=False)
class GivenModel(Candidate):
    """The one of `model=` or, in a time window, that of the window before."""

    def forecast(self, search: Search) -> float:
        return math.inf

    def apply(self, search: Search) -> Contender:
        if not search.given:
            raise ValueError("The strategy starts from a model of your own. Pass that as model= again.")
        rng = np.random.default_rng(search.request.seed)
        return SingleModel.of(search.problem, copy.deepcopy(search.given[0]), search.clock, search.sizes, rng)
