"""How well the readings determine the constants and fields: the Gaussian posterior of the linearised fit."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.derivatives import pointwise_slopes
from pinnkit.geometry import Points
from pinnkit.inference.misfit import Misfit, remark
from pinnkit.inference.noise import loss_shares, most_readings, use_readings
from pinnkit.model import Constant, chunks
from pinnkit.nn.combined import count_trained
from pinnkit.objective import Objective, expression_gradients, held, unpenalised_copy
from pinnkit.objective.review import review
from pinnkit.problem import Bound, Constraint, Problem, Setting
from pinnkit.training import Snapshot

_WEIGHT_STD = 3.0
_CONSTANT_STD = 1e3  # in the constant's raw value: next to no prior at all


@dataclass(frozen=True)
class _Factor:
    """The covariance C = (JᵀJ + I)⁻¹ of whitened parameters, as C = FᵀF. QR keeps its small values accurate."""

    apply: Callable[[Tensor], Tensor]
    transposed: Callable[[Tensor], Tensor]

    @staticmethod
    def of(jacobian: Tensor) -> "_Factor":
        height, width = jacobian.shape
        tall = jacobian if height >= width else jacobian.T
        identity = torch.eye(tall.shape[1], dtype=tall.dtype, device=tall.device)
        reflectors, scalars = torch.geqrf(torch.cat([tall, identity]))
        if height >= width:
            upper = reflectors[:width].triu()
            return _Factor(
                lambda v: torch.linalg.solve_triangular(upper.T, v, upper=False),
                lambda v: torch.linalg.solve_triangular(upper, v, upper=True),
            )
        return _Factor(  # F projects (v, 0) off the span of (Jᵀ, I)
            lambda v: torch.ormqr(reflectors, scalars, pad(v, (0, 0, 0, height)), transpose=True)[height:],
            lambda v: torch.ormqr(reflectors, scalars, pad(v, (0, 0, height, 0)))[:width],
        )


class Posterior:
    """Computed on first use. Readings count by their noise, and each term of the physics holds to within its
    residual, so the solver's own error widens the intervals too.
    """

    def __init__(self, problem: Problem, snapshot: Snapshot) -> None:
        self.problem, self.snapshot = problem, snapshot

    def __getstate__(self) -> dict:
        return {"problem": self.problem, "snapshot": self.snapshot}

    @cached_property
    def misfits(self) -> dict[Constraint, Misfit]:
        return {c: Misfit.of(self.problem, self.snapshot.model, c) for c in self.problem.observations}

    @cached_property
    def remarks(self) -> dict[str, str]:
        """How each column of readings is fitted, in words."""
        return {constraint.label: remark(misfit) for constraint, misfit in self.misfits.items()}

    @cached_property
    def _objective(self) -> Objective:
        model = unpenalised_copy(self.snapshot.model.windows[0])
        size = count_trained(model)
        rows = min(2 * self.snapshot.rows, max(200, int(3e7 / size)))
        objective = Objective(self.problem.without_training_choices(), model, rows=rows, require_finite=False)
        count = min(most_readings(objective) // 2, max(2000, 3 * size))
        use_readings(objective, count)
        for name, unit in review(objective, objective.rng)[0].units.items():
            model.constants[name].fit_unit(unit)
        return objective

    def constant(self, name: str) -> Constant:
        """A constant, in the raw units that `raw_stds` uses."""
        return self._objective.model.constants[name]

    @cached_property
    def _widths(self) -> Tensor:
        """The prior's standard deviation for each parameter."""
        objective, prior = self._objective, self.snapshot.prior
        widths = torch.full_like(objective.vector(), _WEIGHT_STD) if prior is None else prior.precision.double().rsqrt()
        for constant in objective.model.constants.values():
            widths[objective.system.columns[id(constant.raw)]] = _CONSTANT_STD
        return widths

    @cached_property
    def _whitened(self) -> tuple[Tensor, Tensor]:
        """The Jacobian in units of the noise and the prior, and which of its rows are readings."""
        objective, sigma, counts = self._objective, {}, {}
        for original, constraint in zip(self.problem.observations, objective.problem.observations, strict=True):
            misfit, trained = self.misfits[original], self.snapshot.sigma.get(original)
            sigma[constraint] = misfit.sigma() if trained is None else trained
            # A sample of a long table stands for all the readings that were fitted.
            fitted = self.snapshot.points[original] if self.snapshot.is_noisy else misfit.errors
            counts[constraint] = np.array([float(len(fitted))])
        physics = max(loss_shares(objective)[0], 1e-32)  # its terms are balanced among themselves, and χ² = 1 in all
        weights = {constraint: own / physics for constraint, own in objective.system.weighting.weights.items()}
        objective.update(stated=weights | counts, sigma=sigma)
        jacobian = held(objective.system)[1]
        is_reading = torch.zeros(jacobian.height, dtype=torch.bool, device=jacobian.device)
        for constraint, band in zip(objective.problem.constraints, jacobian.bands, strict=True):
            is_reading[band.rows] = bool(constraint.readings)
        return jacobian.dense().mul_(self._widths), is_reading

    @cached_property
    def _factor(self) -> _Factor:
        return _Factor.of(self._whitened[0])

    @cached_property
    def _constant_factors(self) -> Tensor:
        objective = self._objective
        picks = self._widths.new_zeros(objective.size, len(self.problem.unknowns))
        for index, constant in enumerate(objective.model.constants.values()):
            picks[objective.system.columns[id(constant.raw)], index] = _CONSTANT_STD
        return self._factor.apply(picks)

    @cached_property
    def raw_stds(self) -> dict[str, float]:
        """The standard deviation of each constant's raw value; infinite where the readings do not determine it."""
        stds = self._constant_factors.norm(dim=0)
        jacobian, is_reading = self._whitened
        # The cheapest way to move a constant by one deviation costs χ² = 1. The readings should bear that cost.
        # If they do not and the move is large, only the prior or the network's stiffness holds the constant.
        moves = self._factor.transposed(self._constant_factors / stds)
        borne = (jacobian @ moves)[is_reading].square().sum(dim=0)
        loose = (stds > 0.03) & (borne < 0.3) | (stds > 10)
        return dict(zip(self.problem.unknowns, stds.masked_fill(loose, math.inf).tolist(), strict=True))

    def constant_std(self, name: str) -> float:
        raw_std = self.raw_stds[name]
        return _slope(self.constant(name)) * raw_std if math.isfinite(raw_std) else math.inf

    @cached_property
    def correlations(self) -> np.ndarray:
        unit = self._constant_factors / self._constant_factors.norm(dim=0)
        return (unit.T @ unit).cpu().numpy()

    @cached_property
    def spare_readings(self) -> float:
        """The degrees of freedom left to estimate the noise from."""
        count = sum(len(misfit.errors) for misfit in self.misfits.values())
        if not count or count > 2000 or all(misfit.chi_square is not None for misfit in self.misfits.values()):
            return math.inf
        jacobian, is_reading = self._whitened
        return max(1.0, count - float(self._factor.apply(jacobian[is_reading].T).square().sum()))

    def quantile(self, level: float) -> float:
        """How many standard deviations a two-sided interval reaches."""
        from scipy.stats import t

        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, as in 0.95; got {level}.")
        return float(t.ppf((1 + level) / 2, self.spare_readings))

    def std(self, expression: Bound, points: Points) -> np.ndarray:
        """The standard deviation of an expression at each point."""
        stds = np.empty(len(points))
        for rows in chunks(len(points), 1024):
            gradients = expression_gradients(self.problem, self._objective.model, expression, points[rows])
            stds[rows] = self._factor.apply((gradients * self._widths).T).norm(dim=0).cpu().numpy()
        return stds


def _slope(constant: Constant) -> float:
    """How fast a constant changes with its raw value."""
    with torch.inference_mode(False), torch.enable_grad():
        raw = constant.raw.detach().clone().requires_grad_()
        return float(pointwise_slopes([constant.from_raw(raw)], [raw])[0].abs())


@dataclass(frozen=True)
class Recorded:
    """What a file says of a solution, in place of the terms that it was computed from. A missing figure is NaN."""

    residuals: dict[str, float]
    remarks: dict[str, str]
    stds: dict[str, float]
    correlations: np.ndarray
    spare_readings: float


class RecordedPosterior(Posterior):
    """The constants' part of a posterior, as it was saved."""

    def __init__(self, setting: Setting, snapshot: Snapshot, recorded: Recorded) -> None:
        super().__init__(setting, snapshot)  # type: ignore[arg-type]  # what needs the terms is given below
        self.stds, self.misfits, self.remarks = recorded.stds, {}, recorded.remarks
        self.correlations, self.spare_readings = recorded.correlations, recorded.spare_readings
        self.raw_stds = {name: std / max(_slope(self.constant(name)), 1e-300) for name, std in self.stds.items()}

    def __getstate__(self) -> dict:
        return vars(self)

    def constant(self, name: str) -> Constant:
        return copy.deepcopy(self.snapshot.model.constants[name]).double()

    def constant_std(self, name: str) -> float:
        return self.stds[name]


class Estimate:
    """A recovered constant."""

    def __init__(self, posterior: Posterior, name: str) -> None:
        self._posterior, self._name = posterior, name
        self.value = float(posterior.snapshot.model.constants[name]().detach())

    @property
    def _constant(self) -> Constant:
        return self._posterior.constant(self._name)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        if math.isnan(self.std):
            return f"{self.value:.6g}, saved without its uncertainty; load it with problem= to compute that"
        if not self.determined:
            return f"{self.value:.6g}, not determined by the data"
        digits = int(np.clip(3 + np.log10(max(abs(self.value) / max(self.std, 1e-300), 1)), 3, 12))
        return f"{self.value:.{digits}g} ± {self.std:.2g}"

    @property
    def determined(self) -> bool:
        """False if other values fit as well, alone or with changes to the other unknowns."""
        return math.isfinite(self._posterior.raw_stds[self._name])

    @property
    def std(self) -> float:
        """The standard deviation, which is infinite if the constant is not determined."""
        return self._posterior.constant_std(self._name)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval, which respects the constant's bounds."""
        reach = self._posterior.quantile(level) * self._posterior.raw_stds[self._name]
        raw = self._constant.raw.detach().clone()
        return float(self._constant.from_raw(raw - reach)), float(self._constant.from_raw(raw + reach))
