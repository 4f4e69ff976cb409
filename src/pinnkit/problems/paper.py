"""The protocol of the study that introduced the hybrid KAN + MLP (arXiv 2503.23289)."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from torch.optim.lr_scheduler import StepLR

from pinnkit.nn import HPKM, KAN, MLP
from pinnkit.problem import Equation, Observations, Problem
from pinnkit.problems import forward
from pinnkit.problems.case import Case
from pinnkit.sampling import Sobol
from pinnkit.training import Adam


@dataclass(frozen=True)
class Protocol:
    """One experiment: the widths of both branches, the study's ξ, and its errors for MLP, KAN and hybrid."""

    make_case: Callable[[], Case]
    mlp: list[int]
    kan: list[int]
    xi: float
    published: tuple[float, float, float]
    steps: int = 15_000
    lr: float = 1e-3
    decays: bool = True

    @cached_property
    def case(self) -> Case:
        """The problem with unit weights, 2,000 fixed Sobol points inside and 500 for each condition."""
        case = self.make_case()
        terms = [copy.copy(term) for term in case.problem.terms]
        for term in terms:
            term.weight = 1.0
            if not isinstance(term, Observations):
                term.points, term.sampler = 2000 if isinstance(term, Equation) else 500, Sobol()
        return replace(case, problem=Problem(case.problem.domain, ["u"], terms))

    def model(self, xi: float) -> HPKM:
        return HPKM(MLP(self.mlp), KAN(self.kan, grid=5, degree=3), xi)

    def stages(self, share: float = 1.0) -> list[Adam]:
        """Adam for a `share` of the study's steps, with the decay of its rate shortened alike."""
        schedule = partial(StepLR, step_size=max(1, round(1000 * share)), gamma=0.75) if self.decays else None
        return [Adam(max(1, round(share * self.steps)), self.lr, schedule)]


_FIT = [1, *[100] * 4, 1], [1, 5, 5, 5, 1]
_LINE = [1, 20, 20, 1], [1, 30, 30, 1]
_PLANE = [2, 20, 20, 20, 1], [2, 5, 5, 1]

PROTOCOLS = {
    "fit": Protocol(forward.function_fit, *_FIT, 0.9, (3.31e-2, 4.45e-2, 6.2e-3), steps=10_000, lr=1e-2, decays=False),
    "poisson": Protocol(forward.poisson, *_LINE, 0.3, (1.84e-2, 2.31e-2, 2.91e-3), decays=False),
    "advection": Protocol(forward.advection, *_PLANE, 0.7, (2.11e-3, 5.60e-4, 2.75e-4)),
    "convection_diffusion": Protocol(forward.convection_diffusion, *_PLANE, 0.2, (0.937, 0.974, 0.735)),
    "helmholtz": Protocol(forward.helmholtz, *_PLANE, 0.9, (0.272, 0.261, 0.232)),
}
