"""A model to start from: a new one, or the one that was given."""

import copy
import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from pinnkit.model import Design, FieldModel, build, catalogue
from pinnkit.optim import State
from pinnkit.pieces import has_frozen_layers, on_frozen_layers
from pinnkit.strategy.candidates.local_networks import LocalNetworks
from pinnkit.strategy.pieced import Pieced
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import NewModel, SingleModel
from pinnkit.training import require_above


@dataclass(frozen=True, repr=False)
class Network(NewModel, Design):
    __doc__ = Design.__doc__

    @classmethod
    def defaults(cls, search: Search) -> list["Network"]:
        request, axes = search.request, search.problem.axes.width
        if request.model is not None or request.family == "pieces":
            return []
        return [cls(**vars(design)) for design in catalogue(request.family or "mlp", axes, *search.waves)]

    def check(self) -> None:
        super().check()
        require_above(self, 0, size=Integral, frequency=Real)

    def obstacle(self, search: Search) -> str | None:
        family = "hybrid" if self.activations and self.grids else "kan" if self.grids else "mlp"
        return (
            None if search.request.family in ("", "mlp", family) else f"model={search.request.family!r} is another kind"
        )

    def build(self, search: Search, rng: np.random.Generator) -> FieldModel:
        return build(search.problem, self, search.sizes, rng, search.waves[0] if self.tuned else None)


@dataclass(frozen=True, repr=False)
class GivenModel(Candidate):
    """The one of `model=` or, in a time window, that of the window before."""

    def forecast(self, search: Search) -> float:
        return math.inf

    def apply(self, search: Search) -> Contender:
        if not search.given:
            raise ValueError("The strategy starts from a model of your own. Pass that as model= again.")
        problem, model = search.problem, copy.deepcopy(search.given[0])
        if has_frozen_layers(model) and not LocalNetworks().obstacle(search):
            return Pieced(problem, on_frozen_layers(problem, model), search.clock, search.sizes)
        return SingleModel.of(problem, model, search.clock, search.sizes, np.random.default_rng(search.request.seed))

    def restored(self, search: Search, state: State) -> Contender | None:
        return Pieced.resumed(search, state) if "finer" in state else None
