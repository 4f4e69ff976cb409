"""A trained model, with what is known of it and why its training stopped."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pinnkit.model import Model
from pinnkit.objective import Prior, Review, keyed_by, listed_by
from pinnkit.optim import State
from pinnkit.problem import Constraint, Setting
from pinnkit.training.decisions import Decisions
from pinnkit.training.history import History, Reason, Status, Verdict

_GO_ON = "Go on from here with solve(problem, solution.model)."
AFTER_A_BREAK: dict[Reason, str] = {
    "running": "",
    "interrupted": _GO_ON,
    "stopped": _GO_ON,
    "failed": "Mend that, then go on from here with solve(problem, solution.model).",
    "diverged": "Lower the learning rate, or check that the residuals stay finite for all field values.",
}


class Stop(Exception):
    """Why training ends, which is not whether it solved the problem. It is raised to end a round part-way."""

    def __init__(self, reason: Reason, cause: str) -> None:
        self.reason, self.cause = reason, cause


@dataclass(frozen=True)
class Snapshot:
    """One that was caught between two reviews has no `review`. `moves` are those of default training that led to it."""

    model: Model
    history: History
    review: Review | None = None
    rows: int = 0
    points: Mapping[Constraint, np.ndarray] = field(default_factory=dict)
    sigma: Mapping[Constraint, np.ndarray] = field(default_factory=dict)
    prior: Prior | None = None
    is_noisy: bool = False
    decisions: Decisions = field(default_factory=Decisions)
    moves: tuple[Any, ...] = ()
    reason: Reason = "running"
    cause: str = "Training goes on"
    seconds: float = 0.0

    @property
    def unjudged(self) -> Verdict:
        text = self.cause if self.reason == "running" else f"{self.cause}; this is the best model up to then"
        return Verdict(Status(self.reason, f"{text}. {AFTER_A_BREAK.get(self.reason, '')}".strip()))

    def state(self, problem: Setting) -> State:
        """Without the history, which its owner keeps."""
        state: State = {"model": self.model, "review": self.review and self.review.state(problem), "rows": self.rows}
        state |= {"points": listed_by(problem, self.points), "sigma": listed_by(problem, self.sigma)}
        return state | {"prior": self.prior and vars(self.prior), "is_noisy": self.is_noisy}

    @staticmethod
    def restored(problem: Setting, state: State, history: History) -> "Snapshot":
        keyed: State = {name: keyed_by(problem, state[name]) for name in ("points", "sigma")}
        keyed["review"] = state["review"] and Review.restored(problem, state["review"])
        keyed["prior"] = state["prior"] and Prior(**state["prior"])
        return Snapshot(history=history, **state | keyed)
