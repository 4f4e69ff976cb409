"""A solution in a few lines of text."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from pinnkit.training.misfit import Misfit
from pinnkit.training.posterior import Estimate, Posterior


def _describe(misfit: Misfit) -> str:
    readings = misfit.constraint.readings
    assert readings is not None
    count = f"{len(readings.values)} readings" + f", {readings.skipped} missing and skipped" * bool(readings.skipped)
    if misfit.chi_square is not None:
        noise = f"{misfit.chi_square**0.5:.2f} times the stated noise"
    else:
        noise = f"against noise of {misfit.rms * np.sqrt(min(misfit.roughness, 1)):.3g} from neighbouring readings"
    line = f"{misfit.constraint.label}: {count}; misfit {misfit.rms:.3g} rms, {noise}"
    if misfit.is_structured and misfit.rms > 1e-4 * readings.values.std():
        line += (
            "\n    Neighbouring readings miss the same way, so the misfit is not noise: the model misses "
            "something, and the intervals are too narrow."
        )
    elif misfit.exceeds_noise:
        line += "\n    That is more than chance allows: the model or sigma is wrong, and the intervals are too narrow."
    return line


def summarise(
    status: str, residuals: Mapping[str, float], unknowns: Mapping[str, Estimate], posterior: Posterior
) -> str:
    observed = {constraint.label for constraint in posterior.misfits}
    constants = []
    for name, estimate in unknowns.items():
        interval = "; 95% interval {:.8g} to {:.8g}".format(*estimate.interval()) if estimate.determined else ""
        constants.append(f"{name} = {estimate}{interval}")
    sections = {
        "Relative residuals at fresh points": [f"{k}: {v:.1e}" for k, v in residuals.items() if k not in observed],
        "Constants": constants,
        "Correlations": [
            f"{a}, {b}: {posterior.correlations[i, j]:+.3f}" for (i, a), (j, b) in combinations(enumerate(unknowns), 2)
        ],
        "Readings": [_describe(misfit) for misfit in posterior.misfits.values()],
    }
    return "\n".join([status, *("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)])
