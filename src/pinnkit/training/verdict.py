"""Whether a run solved its problem, and what to do if it did not."""

from pinnkit.training.history import Status
from pinnkit.training.loop import Snapshot, Stop

# The largest relative residual at fresh points that counts as solved, unless the user states a tolerance.
SOLVED = 1e-3

_REMEDIES = {
    "time limit": "Allow more with seconds=.",
    "finished": "Add steps, end with pk.GaussNewton, or leave out stages=.",
    "stalled": "Check that term and that the conditions agree with each other, or try another seed or a larger model.",
    "converged": "Check that term and that the conditions agree with each other.",
    "interrupted": "Go on from here with solve(problem, solution.model).",
    "diverged": "Lower the learning rate, or check that the residuals stay finite for all field values.",
}


def judge(stop: Stop, snapshot: Snapshot, tolerance: float | None) -> tuple[Status, bool]:
    """The status, and whether the run converged."""
    review, remedy = snapshot.review, _REMEDIES[stop.reason]
    if stop.reason in ("interrupted", "diverged") or review is None:
        return Status(stop.reason, f"{stop.cause}; this is the best model up to then. {remedy}"), False
    if review.score <= (tolerance or SOLVED):
        reason = "time limit" if stop.reason == "time limit" else "converged"
        return Status(reason, f"{stop.cause}, with a relative residual of {review.score:.1e} at fresh points."), True
    explanation = f"{stop.cause}, and {review.worst.label!r} still has a relative residual of {review.score:.1e}."
    if review.findings[review.worst].relative > 10 * review.findings[review.worst].trained:
        remedy = "It is far smaller at the training points, so give that term more points."
    return Status("stalled" if stop.reason == "converged" else stop.reason, f"{explanation} {remedy}"), False
