"""What happened during training, and why it stopped."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    import pandas

Reason = Literal[
    "converged", "finished", "stalled", "time limit", "interrupted", "diverged", "failed", "stopped", "running"
]


class Status(str):
    """Why training stopped and what to do about it, in words. `reason` is the short form."""

    reason: Reason

    def __new__(cls, reason: Reason, explanation: str) -> "Status":
        status = super().__new__(cls, f"{reason}: {explanation}")
        status.reason = reason
        return status

    @property
    def explanation(self) -> str:
        return self.removeprefix(f"{self.reason}: ")

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.reason, self.explanation


@dataclass(frozen=True)
class Verdict:
    """`error` holds each field's estimated relative error. It is empty until the solution has been judged."""

    status: Status
    converged: bool = False
    error: dict[str, float] = field(default_factory=dict)
    tolerance: float | None = None


class History(list[dict[str, Any]]):
    """One dict per step. `history["loss"]` gives a column as an array.

    The keys are step, stage, seconds, parameters and loss; "loss: <term>" for each term's share of the loss;
    "unknown: <name>" for each constant; and, after each round, fresh: the relative residual at fresh points.
    """

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if self and not any(key in record for record in self):
            raise KeyError(f"The history has no column {key!r}. It has {self.columns}.")
        return np.array([record.get(key, np.nan) for record in self])

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for record in self for key in record))

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each step, with NaN where a step has no value."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError('Run pip install pandas, or take a column as in history["loss"].') from error
        return pandas.DataFrame(list(self))

    def _group(self, prefix: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(prefix): self[key] for key in (self[0] if self else ()) if key.startswith(prefix)}

    @property
    def terms(self) -> dict[str, np.ndarray]:
        """Each term's share of the loss, by step."""
        return self._group("loss: ")

    @property
    def unknowns(self) -> dict[str, np.ndarray]:
        """Each constant's path."""
        return self._group("unknown: ")
