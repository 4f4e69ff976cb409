"""Judging a model by its residuals at points that it was not trained on."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pinnkit.model import Evaluation, FieldModel, Size, measured_sizes
from pinnkit.objective.batch import Batch, Sensitivities
from pinnkit.objective.collocation import MOST_FRESH_POINTS
from pinnkit.objective.objective import Objective
from pinnkit.objective.sizes import residual_scale, rms
from pinnkit.objective.weighting import keyed_by, listed_by
from pinnkit.optim import State
from pinnkit.problem import Constraint, Problem, Setting

_LEAST_SPREAD = 1e-4  # of a field's scale
_MOST_GROWTH = 30.0

Pools = dict[Constraint, tuple[Batch, Tensor]]


@dataclass(frozen=True)
class Finding:
    """One constraint's residuals at fresh points.

    `relative` is their root mean square over the size of the parts that they balance, so it is free of units.
    `trained` is the same at the training points, and `scales` holds that size for each component.
    """

    relative: float
    trained: float
    scales: np.ndarray


@dataclass(frozen=True)
class Review:
    findings: dict[Constraint, Finding]
    sizes: dict[str, Size]
    units: dict[str, float]  # the change in each constant that would move a relative residual by one

    def state(self, problem: Setting) -> State:
        findings = listed_by(problem, {constraint: vars(finding) for constraint, finding in self.findings.items()})
        return {"findings": findings, "sizes": {f: vars(size) for f, size in self.sizes.items()}, "units": self.units}

    @staticmethod
    def restored(problem: Setting, state: State) -> "Review":
        findings = {c: Finding(**finding) for c, finding in keyed_by(problem, state["findings"]).items()}
        return Review(findings, {field: Size(**size) for field, size in state["sizes"].items()}, state["units"])

    def _worst(self, of_readings: bool) -> float:
        values = [
            f.relative for c, f in self.findings.items() if bool(c.readings) == of_readings and c.term.weight != 0
        ]
        return float(np.max(values, initial=0.0))

    @property
    def physics(self) -> float:
        """The largest relative residual of the equations and conditions."""
        return self._worst(of_readings=False)

    @property
    def misfit(self) -> float:
        """The largest relative misfit of the readings."""
        return self._worst(of_readings=True)

    @property
    def score(self) -> float:
        return float(np.nan_to_num(np.hypot(self.physics, self.misfit), nan=np.inf, posinf=np.inf))

    @property
    def worst_of_physics(self) -> Constraint:
        return max(
            (c for c in self.findings if not c.readings and c.term.weight != 0),
            key=lambda c: np.fmin(self.findings[c].relative, np.inf),
        )

    @property
    def is_overfitted(self) -> bool:
        """Whether the worst term is much worse at fresh points than at its own, and could be given more."""
        if not self.physics:
            return False
        worst = self.worst_of_physics
        return self.physics > 3 * self.findings[worst].trained and not worst.fixed and not worst.count


def field_sizes(problem: Problem, model: FieldModel, rng: np.random.Generator) -> dict[str, Size]:
    """The fields' present sizes. A constant field is given a spread far below its scale, in place of zero."""
    sizes = measured_sizes(problem, model, rng)
    for field, size in sizes.items():
        branch, column = model.locate(field)
        floor = _LEAST_SPREAD * float(branch.scale[column]) * (size.mean if branch.positive[column] else 1)
        sizes[field] = Size(size.mean, max(size.spread, floor, problem.least_spreads.get(field, 0.0)))
    return sizes


def _with_curvature(pool: Batch, sensitivities: Sensitivities, sizes: dict[str, Size]) -> Sensitivities:
    """A Laplacian hides the second derivatives that cancel in it. They are about |∇u|² over u's spread."""
    gradients = {q: replace(q, kind="gradient") for q in sensitivities if q.kind == "laplacian"}
    if not gradients:
        return sensitivities
    with torch.no_grad():
        slopes = Evaluation(pool.model, pool.constraint.names, list(gradients.values()), pool.points[:256])()
    widened = dict(sensitivities)
    for laplacian, gradient in gradients.items():
        hidden = slopes[gradient].square().sum(dim=1).mean() / sizes[laplacian.owner].spread
        hidden = hidden if pool.stretch is None else hidden / pool.stretch
        widened[laplacian] = sensitivities[laplacian][0].abs().clamp(min=hidden), sensitivities[laplacian][1]
    return widened


def review(objective: Objective, rng: np.random.Generator, for_verdict: bool = False) -> tuple[Review, Pools]:
    """The review, and each constraint's fresh points with the residuals there.

    If `for_verdict`, a narrow feature adds to a term's scale by its mass and not by its far larger root mean square.
    """
    sizes, findings, pools = field_sizes(objective.problem, objective.model, rng), {}, {}
    if for_verdict:  # training may have shrunk the scale of a field that is zero, as a cross flow is, without end
        sizes = {
            f: Size(own.mean, max(own.spread, _LEAST_SPREAD * objective.stated_sizes[f].spread))
            for f, own in sizes.items()
        }
    units = dict.fromkeys(objective.problem.unknowns, np.inf)
    # A solution that has outgrown what the problem states must not make a missed condition look small.
    most = {f: _MOST_GROWTH * size.spread for f, size in objective.stated_sizes.items()}
    capped = {f: Size(size.mean, min(size.spread, most[f])) for f, size in sizes.items()}
    for collocation in objective.collocations:
        constraint, problem = collocation.constraint, objective.problem
        pool = collocation.fresh(rng)
        residuals, sensitivities = pool.sensitivities()
        measures = capped if constraint.kind in ("boundary", "initial") else sizes
        parts = _with_curvature(pool, sensitivities, sizes)
        if for_verdict and pool.weights is not None:
            roots = pool.model.tensor(np.minimum(pool.weights, 1) ** 0.5)
            parts = {q: (own, (slopes.movedim(1, -1) * roots).movedim(-1, 1)) for q, (own, slopes) in parts.items()}
        scale = residual_scale(problem, residuals, parts, measures, pool.stretch)
        for quantity, (_, slopes) in sensitivities.items():
            if quantity.kind == "constant" and constraint.kind != "integral":
                units[quantity.owner] = min(units[quantity.owner], float((scale / rms(slopes)).min()))
        with torch.no_grad():
            trained = collocation.batch.thinned(MOST_FRESH_POINTS).residuals()
        fresh, at_training = (float((rms(r) / scale).max()) for r in (residuals, trained))
        findings[constraint] = Finding(fresh, at_training, scale.cpu().numpy())
        pools[constraint] = pool, residuals
    return Review(findings, sizes, units), pools
