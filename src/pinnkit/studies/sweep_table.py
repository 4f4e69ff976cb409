"""The table of a sweep, with the runs behind its rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pinnkit.io.histories import restore_history
from pinnkit.solution import Solution, restored
from pinnkit.studies.run import Run, RunResult
from pinnkit.studies.table import Table
from pinnkit.studies.truth import relative_error

Row = dict[str, Any]


class Sweep(Table):
    """One row per finished run. `measure` names the column that ranks them: error, or without a truth, residual."""

    def __init__(self, records: Mapping[Run, RunResult], truth: Mapping[str, np.ndarray]) -> None:
        self.measure = "error" if truth else "residual"
        self._runs = {tuple(run.key.values()): (run, record) for run, record in records.items()}
        for run, record in records.items():
            error = relative_error(record.predictions, truth) if truth and record.predictions else math.nan
            self.append(run.key | ({"error": error} if truth else {}) | record.row)

    @property
    def best(self) -> Row:
        """The row with the least `measure`, among the runs that neither diverged nor failed."""
        return self._best_of(self)

    def summary(self) -> Table:
        """A row for each architecture and ξ: medians over the seeds, and the range of `measure`.

        A run that diverged or failed counts as infinitely bad.
        """
        table = Table()
        for name, xi in dict.fromkeys((row["architecture"], row["xi"]) for row in self):
            rows = self._matching({"architecture": name, "xi": xi})
            scores = [self._score(row) for row in rows]
            summary = {"architecture": name, "xi": xi, "seeds": len(rows), self.measure: float(np.median(scores))}
            summary |= {"lowest": min(scores), "highest": max(scores)}
            for column in ("residual", "loss", "loss mean", "loss spread", "seconds", "learned xi"):
                if column not in summary and (values := [row[column] for row in rows if column in row]):
                    summary[column] = float(np.median(np.nan_to_num(values, nan=math.inf, posinf=math.inf)))
            summary |= {"parameters": rows[0]["parameters"], "converged": sum(row["converged"] for row in rows)}
            table.append(summary)
        return table

    def solution(self, row: Row | None = None, /, **columns: Any) -> Solution:
        """The trained solution of a row, or of the best run with the given `architecture`, `xi` or `seed`."""
        run, record = self._find(row, columns)
        if record.solution is None:
            raise ValueError(f"The run of {run} left no model. It {record.status}")
        return restored(record.solution, run.request)

    def history(self, row: Row | None = None, /, **columns: Any) -> dict[str, np.ndarray]:
        """The columns of a run's history, such as step and loss. The run is chosen as for `solution`."""
        solution = self._find(row, columns)[1].solution
        history = restore_history(solution["history"] if solution else [])
        return {name: history[name] for name in history.columns}

    def _score(self, row: Row) -> float:
        is_sound = row["status"] not in ("diverged", "failed") and math.isfinite(row[self.measure])
        return row[self.measure] if is_sound else math.inf

    def _best_of(self, rows: Sequence[Row]) -> Row:
        if not (sound := [row for row in rows if self._score(row) < math.inf]):
            raise ValueError("No run finished without diverging or failing. See the status column.")
        return min(sound, key=self._score)

    def _matching(self, columns: Mapping[str, Any]) -> list[Row]:
        if strangers := set(columns) - {"architecture", "xi", "seed"}:
            raise TypeError(f"Choose a run by architecture, xi or seed; got {sorted(strangers)}.")
        rows = list(self)
        for column, value in columns.items():
            offered = list(dict.fromkeys(row[column] for row in rows))
            value = round(value, 12) if isinstance(value, float) else value
            if not (rows := [row for row in rows if row[column] == value]):
                raise ValueError(f"No run has {column} = {value!r}. Choose from {offered}.")
        return rows

    def _find(self, row: Row | None, columns: Mapping[str, Any]) -> tuple[Run, RunResult]:
        if row is None:
            rows = self._matching(columns)
            row = rows[0] if len(rows) == 1 else self._best_of(rows)
        return self._runs[row["architecture"], row["xi"], row["seed"]]
