"""Whether a run solved its problem, and what to do if it did not."""

from pinnkit.problem.conflicts import contradiction
from pinnkit.problem.problem import Problem
from pinnkit.training.history import Status
from pinnkit.training.loop import Snapshot, Stop
from pinnkit.training.misfit import Misfit
from pinnkit.training.windows import Marched

# The largest relative residual at fresh points that counts as solved, unless the user states a tolerance.
SOLVED = 1e-3

_REMEDIES = {
    "time limit": "Allow more with seconds=.",
    "finished": "Add steps, end with pk.GaussNewton, or leave out stages=.",
    "stalled": "Check that term and that the conditions agree with each other, or try another seed or a larger model.",
    "converged": "Check that term and that the conditions agree with each other.",
    "interrupted": "Go on from here with solve(problem, solution.model).",
    "stopped": "Go on from here with solve(problem, solution.model).",
    "running": "",
    "failed": "Mend that, then go on from here with solve(problem, solution.model).",
    "diverged": "Lower the learning rate, or check that the residuals stay finite for all field values.",
}


def judge(problem: Problem, stop: Stop, snapshot: Snapshot, tolerance: float | None) -> tuple[Status, bool]:
    """The status, and whether the run converged."""
    review, remedy = snapshot.review, _REMEDIES[stop.reason]
    if stop.reason in ("interrupted", "diverged", "failed") or review is None:
        return Status(stop.reason, f"{stop.cause}; this is the best model up to then. {remedy}"), False
    if isinstance(model := snapshot.model, Marched) and not model.is_whole:
        explanation = (
            f"{stop.cause} when the windows had reached t = {model.reached:.6g}; later values are NaN. {remedy}"
        )
        return Status(stop.reason, explanation), False
    # A run that was cut short has not shown that its residual stays small, so it is held to more.
    is_cut_short = stop.reason in ("time limit", "stopped", "running")
    limit = tolerance or SOLVED / (10 if is_cut_short and not problem.observations else 1)
    misfits = [Misfit.of(problem, model, c) for c in problem.observations]
    # A noisy fit that ran to its end may leave a modest error of the model. Any other must leave only noise.
    allowed = max(limit, 0.3 if stop.reason == "converged" else 0.01) if snapshot.is_noisy else limit
    failure = next(filter(None, (_unexplained(misfit, snapshot, allowed) for misfit in misfits)), None)
    if not review.physics <= limit:
        constraint = review.worst_of_physics
        finding = review.findings[constraint]
        if finding.relative > 10 * finding.trained:
            remedy = "It is far smaller at the training points, so give that term more points."
        remedy = (stop.reason != "running" and contradiction(problem)) or remedy
        failure = f"{constraint.label!r} still has a relative residual of {finding.relative:.1e}. {remedy}"
    if failure:
        return Status("stalled" if stop.reason == "converged" else stop.reason, f"{stop.cause}, but {failure}"), False
    residual = review.physics if problem.equations else review.score
    explanation = f"{stop.cause}, with a relative residual of {residual:.1e} at fresh points."
    for misfit in misfits:
        if misfit.is_structured and review.findings[misfit.constraint].relative > 10 * SOLVED:
            explanation += f" The misfit of {misfit.constraint.label!r} is not noise: the model misses something."
    return Status(stop.reason if is_cut_short else "converged", explanation), True


def _unexplained(misfit: Misfit, snapshot: Snapshot, allowed: float) -> str | None:
    """Why a column of readings does not count as fitted, if it does not."""
    assert snapshot.review is not None
    label, relative = misfit.constraint.label, snapshot.review.findings[misfit.constraint].relative
    remedy = "Check the equation, the units and sigma=, or train for longer."
    if misfit.constraint.term.weight == 0:
        return None
    if misfit.chi_square is not None:
        ratio = misfit.chi_square**0.5
        return None if ratio < 3 else f"{label!r} is missed by {ratio:.1f} times its stated noise. {remedy}"
    if relative <= allowed or (relative < 0.9 and misfit.roughness > 0.7 and len(misfit.errors) >= 20):
        return None
    return f"{label!r} is missed by {relative:.1e} of its spread, and not as noise would be. {remedy}"
