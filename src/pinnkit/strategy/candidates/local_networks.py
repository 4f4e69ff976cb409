"""Local networks on pieces, which are refined where the error is."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from pinnkit.geometry import TIME
from pinnkit.optim import State
from pinnkit.pieces import first_model, obstacle_to_pieces, raise_hills
from pinnkit.problem import is_linear
from pinnkit.strategy.pieced import Pieced
from pinnkit.strategy.search import Candidate, Contender, Search

FIRST_WORK = 3.0  # of the first few rounds in three or four axes. With fewer they cost less than a network's trial
SEED_HEIGHT = 0.3  # in a field's spreads


@dataclass(frozen=True, repr=False)
class LocalNetworks(Candidate):
    """Frozen layers on adaptive pieces. `degree` is their first, by default by the problem's axes and order."""

    degree: int = 0

    in_windows: ClassVar[bool] = False

    @classmethod
    def defaults(cls, search: Search) -> list["LocalNetworks"]:
        request, problem = search.request, search.problem
        if request.family or request.model is not None or cls().obstacle(search):
            return [cls()] * (request.family == "pieces")
        terms = [c.term for c in problem.constraints]
        has_choices = any(own.weight or own.points is not None or own.sampler or own.exact for own in terms)
        is_forward = not (problem.unknowns or problem.observations or problem.transforms or has_choices)
        # Over all of time at once, a nonlinear evolution sticks on pieces that cannot yet resolve it.
        is_suited = is_forward and all(set(own) == set(problem.axes) for own in problem.names.inputs.values())
        return [cls()] * (is_suited and (TIME not in problem.axes or is_linear(problem)))

    def obstacle(self, search: Search) -> str | None:
        request = search.request
        for applies, reason in (
            (request.family not in ("", "pieces"), f"model={request.family!r} is another kind"),
            (request.dtype != torch.float64, "the sparse solver needs dtype=torch.float64"),
            (request.window_ends, "pieces cover all of time, and windows= was given"),
            (search.clock.team.size > 1, "one process holds all pieces, so it needs distributed=False"),
        ):
            if applies:
                return reason
        return obstacle_to_pieces(search.problem)

    def forecast(self, search: Search) -> float:
        if any(isinstance(own, Pieced) for own in search.contenders):
            return math.inf
        return FIRST_WORK if search.problem.axes.width > 2 and search.request.family != "pieces" else 0.0

    def apply(self, search: Search) -> Contender:
        model = first_model(search.problem, search.sizes, self.degree).to(search.request.device)
        if seed := search.request.seed:  # nothing else is random, and another start may find another solution
            raise_hills(model, SEED_HEIGHT * np.random.default_rng(seed).normal() * (not is_linear(search.problem)))
        return Pieced(search.problem, model, search.clock, search.sizes)

    def restored(self, search: Search, state: State) -> Contender:
        return Pieced.resumed(search, state)
