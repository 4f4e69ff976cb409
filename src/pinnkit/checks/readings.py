"""Whether a fit explains its readings."""

import math
from collections.abc import Iterator

from pinnkit.inference.misfit import Misfit
from pinnkit.inference.result import Result

_REMEDY = "Check the equation, the units and sigma=, or train for longer."
# The largest relative misfit that a fit of the noise may leave, when the readings are too few to test for noise.
_MOST_UNTESTED = 0.3


def _looks_like_noise(misfit: Misfit, relative: float, was_fitted_as_noise: bool) -> bool:
    if len(misfit.errors) >= 20 and misfit.roughness > 0.7 and relative < 0.9:
        return not misfit.is_structured
    return was_fitted_as_noise and relative < _MOST_UNTESTED and not misfit.is_structured


def noise_level(result: Result) -> float:
    """The largest noise of any column of readings, over that column's spread."""
    levels = [0.0]
    for constraint, misfit in result.posterior.misfits.items():
        relative = result.review.findings[constraint].relative
        if misfit.chi_square is not None:
            levels.append(relative / max(misfit.chi_square, 1) ** 0.5)
        elif _looks_like_noise(misfit, relative, result.snapshot.is_noisy):
            levels.append(relative)
    return min(max(levels), _MOST_UNTESTED)


def misfit_doubts(result: Result) -> Iterator[tuple[float, str]]:
    for constraint, misfit in result.posterior.misfits.items():
        label, relative = constraint.label, result.review.findings[constraint].relative
        is_noise = misfit.chi_square is not None or _looks_like_noise(misfit, relative, result.snapshot.is_noisy)
        if misfit.chi_square is not None and misfit.exceeds_noise:
            ratio = misfit.chi_square**0.5
            reason = f"{label!r} is missed by {ratio:.1f} times its stated noise. {_REMEDY}"
            yield relative if ratio < 3 else math.inf, reason
        elif misfit.is_structured or not is_noise:
            yield relative, f"{label!r} is missed by {relative:.1e} of its spread, and not as noise would be. {_REMEDY}"
