"""The one verdict on a solution, and advice that fits the evidence."""

import math
from collections.abc import Iterator, Mapping

from pinnkit.checks.inquiry import Inquiry
from pinnkit.checks.obstacles import of_features
from pinnkit.checks.readings import misfit_doubts, noise_level
from pinnkit.checks.report import Findings
from pinnkit.inference.result import Result
from pinnkit.pieces import has_frozen_layers
from pinnkit.training import AFTER_A_BREAK, History, Reason, Snapshot, Status, Verdict

# The relative error that counts as solved where the user states none, without readings and with them.
TOLERANCE, TOLERANCE_OF_A_FIT = 1e-3, 1e-2

_MORE_TRAINING: dict[Reason, str] = AFTER_A_BREAK | {
    "time limit": "It was still falling, so allow more with seconds=.",
    "finished": "Add steps, end with pk.GaussNewton, or leave out stages=.",
}
_NO_GAIN = "It has stopped falling: try another seed or model, and check that term and that the conditions agree."


def default_tolerance(result: Result) -> float:
    """A fit to noisy readings is asked to be as good as those."""
    return max(TOLERANCE_OF_A_FIT, noise_level(result)) if result.problem.observations else TOLERANCE


def _is_falling(history: History) -> bool:
    """Whether the last third of the time brought the residual at fresh points well down, or the windows further."""
    reviewed = [step for step in history if "fresh" in step]
    earlier = [step for step in reviewed if step["seconds"] < 2 / 3 * reviewed[-1]["seconds"]]
    if len(reviewed) < 4 or not earlier or earlier[-1].get("window") != reviewed[-1].get("window"):
        return True
    return 1.3 * min(step["fresh"] for step in reviewed) < min(step["fresh"] for step in earlier)


def _remedy(inquiry: Inquiry, reason: Reason) -> str:
    result, obstacle, review = inquiry.result, inquiry.obstacle, inquiry.result.review
    if has_frozen_layers(result.model.windows[0]) and result.snapshot.moves:  # they follow features by themselves
        if reason in _MORE_TRAINING:
            return _MORE_TRAINING[reason] if reason != "time limit" else "Allow more with seconds=."
        return "Check that the conditions agree and that the solution is finite, or accept it with tolerance=."
    advice = [obstacle.text] if obstacle else []
    if not obstacle and review.physics:
        finding, label = review.findings[review.worst_of_physics], review.worst_of_physics.label
        advice.append(f"The worst term is {label!r}, with a relative residual of {finding.relative:.1e}.")
        if finding.relative > 10 * finding.trained:
            return f"{advice[0]} It is far smaller at the training points, so give that term more points."
    may_gain = reason in _MORE_TRAINING and (not obstacle or obstacle.is_smooth)
    if reason not in ("time limit", "stalled", "converged") or (may_gain and _is_falling(result.history)):
        advice.append(_MORE_TRAINING[reason])
    elif reason == "converged" and not obstacle:
        advice.append("The problem amplifies what is left of the residuals. Rescale or restate it, or accept that.")
    elif not obstacle:
        advice.append(_NO_GAIN)
    if inquiry.problem.features and not (obstacle and obstacle.names_features):
        advice.append(of_features(inquiry.problem, inquiry.problem.features, "may also be").text)
    return " ".join(filter(None, advice))


def _doubts(inquiry: Inquiry, errors: Mapping[str, float]) -> Iterator[tuple[float, str]]:
    """Each reason for distrust with the tolerance from which it no longer matters, the gravest first."""
    result, snapshot = inquiry.result, inquiry.result.snapshot
    remedy = _remedy(inquiry, snapshot.reason)
    if snapshot.reason in ("failed", "diverged"):
        yield math.inf, f"{snapshot.cause}. {_MORE_TRAINING[snapshot.reason]}"
    yield from ((math.inf, fault) for fault in inquiry.faults)
    if not (model := result.model).is_whole:
        yield math.inf, f"The windows end at t = {model.reached:.6g}, and later values are NaN. {remedy}"
    if inquiry.problem.observations:
        yield from misfit_doubts(result)
        if physics := result.review.physics:
            label = result.review.worst_of_physics.label
            yield 2 * physics, f"{label!r} still has a relative residual of {physics:.1e}. {remedy}"
        remedy = "Add readings where solution.check().plot() shows it, or accept it with tolerance=."
    if inquiry.is_disputed:
        yield max(inquiry.error.values()), inquiry.note
    is_far_worst = min(inquiry.far[0], 1) > 3 * max(inquiry.traced.values())
    yield from [inquiry.far] * is_far_worst
    for name, error in sorted(errors.items(), key=lambda pair: -pair[1]):
        own = remedy if name in inquiry.error else "Solve again with a lower tolerance=."
        yield error, f"The estimated error of {name} is {error:.1e}. {own}"
    if inquiry.spread:
        yield max(inquiry.spread.values()) / 3, "Other seeds give other solutions. Add conditions or readings."
    yield from [inquiry.far] * (not is_far_worst)


def findings(inquiry: Inquiry, tolerance: float, expressions: Mapping[str, float] | None = None) -> Findings:
    """`expressions` holds the errors of anything but the fields that is to be judged."""
    errors = inquiry.error | dict(expressions or {})
    doubts = list(_doubts(inquiry, errors))
    residuals = {c.label: (finding.relative, finding.trained) for c, finding in inquiry.result.review.findings.items()}
    notes = [
        f"{label!r} is {fresh / max(trained, 1e-300):.0e} times worse at fresh points: it needs more points."
        for label, (fresh, trained) in residuals.items()
        if fresh > max(10 * trained, tolerance / 100) and not inquiry.obstacle
    ] + [inquiry.note] * bool(inquiry.note)
    return Findings(
        inquiry.problem, tolerance, errors, inquiry.estimate.method + inquiry.confirmation, residuals, inquiry.unique,
        doubts, notes, inquiry.estimate, dict(inquiry.reference), dict(inquiry.spread),
    )  # fmt: skip


def shortfall(found: Findings) -> float:
    """The gravest doubt over the tolerance."""
    return max(math.inf if math.isnan(size) else size for size, _ in found.doubts) / found.tolerance


def verdict_of(snapshot: Snapshot, found: Findings) -> Verdict:
    estimate = f"{max(found.error.values()):.1e}"
    if snapshot.reason in ("running", "failed", "diverged"):
        status = snapshot.unjudged.status
    elif found.ok:
        reason = "converged" if snapshot.reason in ("stalled", "finished") else snapshot.reason
        status = Status(reason, f"{snapshot.cause}, with an estimated relative error of {estimate}.")
    else:
        text = f"{snapshot.cause}, but the solution cannot be trusted to {found.tolerance:.2g}. {found.objections[0]}"
        worst = max(found.residuals, key=lambda label: found.residuals[label][0])
        if repr(worst) not in text and found.residuals[worst][0] > found.tolerance:
            text += f" The worst term is {worst!r}, with a relative residual of {found.residuals[worst][0]:.1e}."
        text += f" The estimated error is {estimate}." * (estimate not in text)
        status = Status("stalled" if snapshot.reason == "converged" else snapshot.reason, text)
    return Verdict(status, found.ok, dict(found.error), found.tolerance)
