"""A first value for each unknown constant, however far from the truth it was started."""

import numpy as np
import torch

from pinnkit.model import Constant
from pinnkit.objective import Objective

_DECADES = np.arange(-15, 15.5, 0.5)


def _candidates(constant: Constant) -> np.ndarray:
    """Raw values that span thirty decades, or the whole of a bounded range."""
    raw = float(constant.raw.detach())
    if constant.is_free:
        return np.concatenate([[raw], 10**_DECADES, -(10**_DECADES)])
    is_bounded = np.isfinite(constant.high - constant.low)
    return np.concatenate([[raw], _DECADES / 3 if is_bounded else raw + np.log(10) * _DECADES])


@torch.no_grad()
def match_constants(objective: Objective) -> None:
    """Fit the constants to the terms with the fields held as they are, which is cheap and nearly convex.

    The stated starting values are kept unless the fit explains clearly more of the residual.
    """
    from scipy.optimize import least_squares

    constants = objective.model.constants
    for name, constant in constants.items():
        constant.assign(objective.problem.unknowns[name].initial)
    frozen = [
        (batch, batch.evaluations[0](), objective.model.tensor(objective.system.weighting.factors(batch)))
        for batch in objective.batches
        if any(quantity.kind == "constant" for quantity in batch.constraint.quantities)
    ]

    def residual(raws: np.ndarray) -> np.ndarray:
        parts = []
        for constant, raw in zip(constants.values(), raws, strict=True):
            constant.raw.fill_(raw)
        for batch, values, factor in frozen:
            values |= {q: constants[q.owner]().expand(len(batch)) for q in values if q.kind == "constant"}
            parts.append((batch.combine(values) * factor).flatten())
        return torch.cat(parts).double().nan_to_num(1e100).clamp(-1e100, 1e100).cpu().numpy()

    def loss(raws: np.ndarray) -> float:
        return float(np.square(residual(raws)).sum())

    start = np.array([float(constant.raw) for constant in constants.values()])
    candidates, raws = [_candidates(constant) for constant in constants.values()], start.copy()
    for index in [*range(len(raws))] * min(2, len(raws)):
        trials = [np.where(np.arange(len(raws)) == index, value, raws) for value in candidates[index]]
        best = min(trials, key=loss)
        raws = best if loss(best) < 0.9 * loss(raws) else raws
    # A logarithm that ran off towards a bound would have no gradient left to come back by.
    reach = np.array([np.inf if constant.is_free else 3.0 for constant in constants.values()])
    unit = max(loss(raws), 1e-300) ** 0.5
    step = torch.finfo(frozen[0][2].dtype).eps ** 0.5
    raws = least_squares(
        lambda r: residual(r) / unit,
        raws,
        bounds=(raws - reach, raws + reach),
        x_scale="jac",
        diff_step=step,
        max_nfev=30,
    ).x
    residual(raws if loss(raws) < 0.7 * loss(start) else start)
    for constant in constants.values():
        if constant.is_free and abs(float(constant.raw)) > 1e-3:
            constant.assign(float(constant()))
