"""A whole solution in a file. docs/saving.md describes the format, which later releases must go on reading."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.inference.posterior import Recorded
from pinnkit.inference.result import Result
from pinnkit.io import fingerprint
from pinnkit.io.container import Document, FileError, require
from pinnkit.io.histories import describe_history, restore_history
from pinnkit.io.models import describe_model, restore_model
from pinnkit.io.moves import describe_move, restore_move
from pinnkit.io.networks import as_array
from pinnkit.io.settings import describe_setting, restore_setting
from pinnkit.io.versions import versions
from pinnkit.model import Model, Size
from pinnkit.objective import Finding, Prior, Review
from pinnkit.problem import Problem, Setting
from pinnkit.training import Decisions, History, Request, Snapshot, Status, Verdict

# What only the problem's terms can give. A solution that was loaded without them passes these on as they are.
_FROM_TERMS = ("terms", "fit", "review", "uncertainty", "readings", "fingerprint")
_PRIOR = ("precision", "mean")


@dataclass(frozen=True)
class Origin:
    """How a solution was made, and the file that it came from if any."""

    settings: Document
    versions: dict[str, str]
    document: Document | None = None

    @staticmethod
    def of(request: Request) -> "Origin":
        return Origin(request.settings, versions())


def describe_solution(result: Result, origin: Origin, *, quick: bool = False) -> Document:
    """A `quick` description leaves out what takes more than the last review: the constants' uncertainty."""
    verdict = result.verdict
    status = {"reason": verdict.status.reason, "explanation": verdict.status.explanation}
    status |= {"stop": result.snapshot.reason, "cause": result.snapshot.cause}
    judged = {
        "converged": bool(verdict.converged),
        "error": list(verdict.error.items()),
        "tolerance": verdict.tolerance,
    }
    document: Document = {
        "versions": origin.versions,
        "settings": origin.settings,
        "status": status | judged | {"seconds": result.seconds},
        "values": {name: constant().item() for name, constant in result.model.constants.items()},
        "setting": describe_setting(result.problem),
        "model": describe_model(result.model),
        "history": describe_history(result.history),
        "decisions": result.decisions.state(),
        "strategy": _if_possible("strategy", lambda: describe_move(result.snapshot.moves)),
    }
    if not isinstance(problem := result.problem, Problem):
        assert origin.document is not None
        return document | {name: origin.document[name] for name in _FROM_TERMS}
    document |= _describe_training(problem, result.snapshot) | dict.fromkeys(_FROM_TERMS[2:])
    document["review"] = _if_possible("residuals", lambda: _describe_review(problem, result.review))
    if not quick:
        document["fingerprint"] = _if_possible("problem's fingerprint", lambda: _identity(problem))
        document["readings"] = _if_possible("misfits", lambda: list(result.posterior.remarks.items()))
        if problem.unknowns:
            document["uncertainty"] = _if_possible("uncertainty", lambda: _describe_uncertainty(result))
    return document


def _if_possible(what: str, describe: Callable[[], Any]) -> Any:
    """These run the user's functions, which may be the very ones that ended training. The model is saved anyway."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            return describe()
    except Exception as error:
        warnings.warn(f"The solution is saved without its {what}, because of {error!r}.", stacklevel=4)
        return None


def _identity(problem: Problem) -> Document:
    return {"problem": fingerprint.of_problem(problem)}


def _describe_training(problem: Problem, snapshot: Snapshot) -> Document:
    terms = [
        {"label": c.label, "points": snapshot.points.get(c), "noise": snapshot.sigma.get(c)}
        for c in problem.constraints
    ]
    prior = snapshot.prior and {name: as_array(torch.as_tensor(getattr(snapshot.prior, name))) for name in _PRIOR}
    return {"terms": terms, "fit": {"rows": snapshot.rows, "noisy": bool(snapshot.is_noisy), "prior": prior}}


def _describe_review(problem: Problem, review: Review) -> Document:
    findings = [review.findings.get(constraint) for constraint in problem.constraints]
    return {
        "residuals": [f and {"fresh": f.relative, "trained": f.trained, "scales": f.scales.tolist()} for f in findings],
        "field_sizes": {field: [size.mean, size.spread] for field, size in review.sizes.items()},
    }


def _describe_uncertainty(result: Result) -> Document:
    estimates = result.unknowns.values()
    return {
        "stds": [estimate.std for estimate in estimates],
        "intervals": [list(estimate.interval()) for estimate in estimates],
        "correlations": result.correlations.tolist(),
        "degrees_of_freedom": result.posterior.spare_readings,
    }


def restore_solution(
    document: Document, given: nn.Module | None, problem: Problem | None, device: torch.device
) -> tuple[Setting, Snapshot, Origin, Recorded | None, Verdict]:
    """The arguments of a solution. With no `problem`, what the file recorded stands in for the terms."""
    setting = restore_setting(document["setting"])
    model = restore_model(document["model"], setting, given).to(device)
    history, status = restore_history(document["history"]), document["status"]
    problem = problem and as_saved(problem, document)
    snapshot = _restore_snapshot(document, problem, model, history) if problem else Snapshot(model, history)
    moves = restore_move(document.get("strategy")) or ()
    decisions = Decisions.restored(document.get("decisions", {"moves": [], "notes": ["The file has no record."]}))
    snapshot = replace(snapshot, decisions=decisions, moves=moves, seconds=status["seconds"])
    snapshot = replace(snapshot, reason=status["stop"], cause=status["cause"])
    said = Status(status["reason"], status["explanation"])
    verdict = Verdict(said, status["converged"], dict(status["error"]), status["tolerance"])
    origin = Origin(document["settings"], document["versions"], {name: document[name] for name in _FROM_TERMS})
    return problem or setting, snapshot, origin, None if problem else _restore_recorded(document, model), verdict


def as_saved(problem: Problem, document: Document) -> Problem:
    """With the focus of the file, since another release may choose another on an unbounded axis."""
    focus = document["setting"]["focus"]
    if problem.domain.is_bounded or describe_setting(problem)["domain"] != document["setting"]["domain"]:
        return problem
    return problem.refocused(np.array(focus["centre"]), np.array(focus["spread"]), focus["tail"])


def require_solved(problem: Problem, document: Document) -> None:
    problem = as_saved(problem, document)
    mine, theirs = describe_setting(problem), document["setting"]
    identity = document["checkpoint"]["identity"] if "checkpoint" in document else document["fingerprint"]

    def outline(setting: Document) -> list:
        fields = [[field[key] for key in ("name", "inputs", "positive")] for field in setting["fields"]]
        return [setting["domain"], fields, [[u["name"], u["bounds"]] for u in setting["unknowns"]]]

    is_same = outline(mine) == outline(theirs) and len(problem.constraints) == len(document["terms"])
    if is_same and identity:
        is_same = fingerprint.same(identity["problem"], fingerprint.of_problem(problem))
        if not is_same and identity["problem"]["statement"] is None:  # its release may have probed other points
            warnings.warn(
                "problem= does not give the residuals that the file recorded. A file of format 1 cannot tell another "
                "problem from another release of pinnkit. If it is the problem that was solved, save the solution "
                "again.",
                stacklevel=3,
            )
            return
    if not is_same:
        raise FileError(
            "solves another problem than problem=. Pass the one that was solved, or go on to the new one with "
            "pk.solve(problem, pk.load(path).model)."
        )


def _restore_snapshot(document: Document, problem: Problem, model: Model, history: History) -> Snapshot:
    terms, fit = dict(zip(problem.constraints, document["terms"], strict=True)), document["fit"]
    review, device = None, model.branches[0].scale.device
    sigma = {c: term["noise"] for c, term in terms.items() if term["noise"] is not None}
    points = {c: term["points"] for c, term in terms.items() if term["points"] is not None}
    prior = fit["prior"] and Prior(*(torch.tensor(fit["prior"][name], device=device) for name in _PRIOR))
    if saved := document["review"]:
        pairs = zip(problem.constraints, saved["residuals"], strict=True)
        findings = {c: Finding(r["fresh"], r["trained"], np.array(r["scales"])) for c, r in pairs if r}
        review = Review(findings, {field: Size(*size) for field, size in saved["field_sizes"].items()}, {})
    return Snapshot(model, history, review, fit["rows"], points, sigma, prior, fit["noisy"])


def _restore_recorded(document: Document, model: Model) -> Recorded:
    count, review = len(model.constants), document["review"]
    missing = {"stds": [math.nan] * count, "correlations": [[math.nan] * count] * count, "degrees_of_freedom": math.inf}
    uncertainty: Document = document["uncertainty"] or missing
    require(len(uncertainty["correlations"]) == count, "the correlations do not match the unknowns")
    pairs = zip(document["terms"], review["residuals"], strict=True) if review else ()
    return Recorded(
        residuals={term["label"]: found["fresh"] for term, found in pairs if found},
        remarks=dict(document["readings"] or ()),
        stds=dict(zip(model.constants, uncertainty["stds"], strict=True)),
        correlations=np.array(uncertainty["correlations"], dtype=float).reshape(count, count),
        spare_readings=uncertainty["degrees_of_freedom"],
    )
