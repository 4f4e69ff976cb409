"""The result of a check, as text and as HTML."""

import html
from dataclasses import dataclass

import numpy as np

from pinnkit.checks.estimates import ErrorEstimate
from pinnkit.display import html_table, text_table
from pinnkit.geometry import Points
from pinnkit.problem import Problem, bind


@dataclass(frozen=True, repr=False)
class Findings:
    """What `solution.check()` found.

    error: the estimated root mean square error of each field, over that field's standard deviation.
    method: where that estimate comes from.
    residuals: each term's relative residual at fresh points and at the training points.
    unique: False if other solutions satisfy the terms as well.
    doubts: each reason for distrust, with the tolerance from which it no longer matters.
    reference: the difference from a classical solution, by field, if one could be had.
    spread: the largest difference from the solutions of other seeds, by field, if they were asked for.
    """

    problem: Problem
    tolerance: float
    error: dict[str, float]
    method: str
    residuals: dict[str, tuple[float, float]]
    unique: bool
    doubts: list[tuple[float, str]]
    notes: list[str]
    estimate: ErrorEstimate
    reference: dict[str, float]
    spread: dict[str, float]

    @property
    def objections(self) -> list[str]:
        """Every reason not to trust the solution to `tolerance`. With none, `ok` is true."""
        return [reason for size, reason in self.doubts if not size <= self.tolerance]

    @property
    def ok(self) -> bool:
        return not self.objections

    def error_at(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each field's estimated error at `(N, columns)` points. For a fit to readings it has no sign."""
        parts = {f: self.estimate.at(bind(f, self.problem.names), Points.inside(points)) for f in self.problem.fields}
        return {field: rest if self.problem.observations else signed for field, (signed, rest) in parts.items()}

    def __bool__(self) -> bool:
        return self.ok

    def _parts(self) -> tuple[str, list[list[list[str]]], list[str]]:
        """The headline, the tables with their heading rows, and the remarks."""
        headline = f"{'OK' if self.ok else 'NOT OK'} at a tolerance of {self.tolerance:g}"
        columns = {"estimated error": self.error, "from classical": self.reference, "spread over seeds": self.spread}
        columns = {title: values for title, values in columns.items() if values}
        fields = [["field", *columns]]
        fields += [[f, *(f"{v[f]:.1e}" if f in v else "" for v in columns.values())] for f in self.error]
        terms = [["relative residual", "fresh points", "training points"]]
        terms += [[name, *(f"{value:.1e}" for value in pair)] for name, pair in self.residuals.items()]
        remarks = [*self.objections, f"The estimate comes from {self.method}.", *self.notes]
        return headline, [fields, terms], list(dict.fromkeys(remarks))

    def __repr__(self) -> str:
        headline, tables, remarks = self._parts()
        return "\n\n".join([headline, *map(text_table, tables), "\n".join(remarks)])

    def _repr_html_(self) -> str:
        headline, tables, remarks = self._parts()
        body = "".join(map(html_table, tables))
        paragraphs = "".join(f"<p>{html.escape(remark)}</p>" for remark in remarks)
        return f'<div class="tex2jax_ignore mathjax_ignore"><strong>{headline}</strong>{body}{paragraphs}</div>'
