"""A trained model with its problem: predictions and expressions at any points, and its summary."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.display import html_table
from pinnkit.geometry import Axes, Points
from pinnkit.inference.posterior import Estimate, Posterior, Recorded, RecordedPosterior
from pinnkit.model import Coverage, Evaluation, FieldModel, Window, chunks
from pinnkit.nn import DualNetwork
from pinnkit.nn.combined import count_trained
from pinnkit.objective import Objective
from pinnkit.objective.review import Review, review
from pinnkit.problem import Bound, Problem, Setting, bind, known_value, probe
from pinnkit.training import Snapshot, Status, Verdict

Sections = dict[str, dict[str, str]]


class Result:
    """The outcome of training.

    model: a torch module from `(N, columns)` points to `(N, fields)`, in physical units.
    converged: whether the solution is determined, and the estimated `error` of each field is within `tolerance`.
    status: why training stopped, the estimated error, and the remedy if one is needed.
    decisions: what default training tried, found and chose.
    history: the loss and its terms at each step.
    unknowns: each constant's `value`, `std` and `interval()`.
    residuals: each term's relative residual at fresh points.
    problem: the problem or, for a solution that was loaded without it, its `Setting`: all but the terms.
    """

    def __init__(
        self, problem: Setting, snapshot: Snapshot, recorded: Recorded | None = None, verdict: Verdict | None = None
    ) -> None:
        self.problem, self.snapshot, self._recorded = problem, snapshot, recorded
        self.model, self.history, self.decisions = snapshot.model, snapshot.history, snapshot.decisions
        self.seconds, self.verdict = snapshot.seconds, verdict or snapshot.unjudged
        self.posterior = (
            RecordedPosterior(problem, snapshot, recorded) if recorded else Posterior(self.stated("It"), snapshot)
        )
        self.unknowns = {name: Estimate(self.posterior, name) for name in problem.unknowns}

    @property
    def status(self) -> Status:
        return self.verdict.status

    def stated(self, purpose: str) -> Problem:
        """The problem with its terms, which a solution that was loaded without it lacks."""
        if not isinstance(self.problem, Problem):
            raise ValueError(
                f"{purpose} needs the problem's terms, and a file holds no code. State the problem again, and load "
                "the solution with pk.load(path, problem=problem)."
            )
        return self.problem

    @cached_property
    def review(self) -> Review:
        """The last review, or a new one if training was cut short between two."""
        if self.snapshot.review is not None:
            return self.snapshot.review
        problem, rows = self.stated("A review"), self.snapshot.rows
        edges = self.model.edges  # only a first window can lack a review
        window = Window(problem, edges[0], edges[1], None) if edges else None
        problem = window.problem if window else problem
        objective = Objective(problem, self.model.windows[0], rows=rows, require_finite=False)
        found = review(objective, objective.rng)[0]
        if window is None:
            return found
        return replace(found, findings={window.origins[c]: finding for c, finding in found.findings.items()})

    @property
    def residuals(self) -> dict[str, float]:
        if self._recorded:
            return dict(self._recorded.residuals)
        return {constraint.label: finding.relative for constraint, finding in self.review.findings.items()}

    def __repr__(self) -> str:
        return f"Solution({', '.join(self.problem.fields)}; {self.status})"

    def _repr_html_(self) -> str:
        fields = ", ".join(f"{name}({', '.join(inputs)})" for name, inputs in self.problem.names.inputs.items())
        effort = f"{count_trained(self.model):,} parameters, {len(self.history):,} steps, {self.seconds:.3g} s"
        outline = [["Solution", fields], ["domain", repr(self.problem.domain)], ["status", self.status]]
        outline += [["training", effort + f", {len(self.windows)} time windows" * bool(self.windows)]]
        return as_html(outline, sections(self.residuals, self.unknowns, self.posterior))

    def summary(self) -> str:
        """The status, the residuals, the constants with their uncertainty, and the misfit against the noise."""
        return as_text(self.status, sections(self.residuals, self.unknowns, self.posterior))

    @property
    def correlations(self) -> np.ndarray:
        """The correlation matrix of the constants, in the order of `unknowns`."""
        return self.posterior.correlations

    def band(self, field: str, /, level: float = 0.95, **coordinates: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of a pointwise interval for a field, or for a name such as "u_x"."""
        self.stated("band")
        coverage, shape = self._covered(coordinates)
        bound = bind(field, self.problem.names)
        centre = self._evaluate(bound, coverage, shape)
        found, reach = ~np.isnan(centre).ravel(), np.full(len(coverage.points), np.nan)
        reach[found] = self.posterior.std(bound, self._with_normals(bound, coverage.points)[found])
        reach = self.posterior.quantile(level) * reach.reshape(shape)
        if field in self.problem.fields and self.problem.fields[field].positive:
            return centre * np.exp(-reach / centre), centre * np.exp(reach / centre)
        return centre - reach, centre + reach

    def law(self, field: str, /, **states: Any) -> np.ndarray:
        """A law such as k(u) at given values of the fields that it depends on: `solution.law("k", u=values)`."""
        if field not in self.problem.fields or not self.problem.names.is_law(field):
            raise ValueError(f'{field!r} is not a law. State one as pk.Field("k", axes=["u"]), or use predict.')
        branch, column = self.model.locate(field)
        points, shape = Axes(dict.fromkeys(branch.states)).join(states)
        with torch.no_grad():
            return branch(branch.input_map(self.model.tensor(points)))[:, column].cpu().numpy().reshape(shape)

    @property
    def network(self) -> nn.Module:
        """The trained copy of the model that was passed in, without its scaling. Time windows give a list of them."""
        networks = nn.ModuleList(map(_network, self.model.windows))
        return networks if self.windows else networks[0]

    @property
    def windows(self) -> list[tuple[float, float]]:
        """The time windows that were solved one after another, if there were any."""
        return list(pairwise(self.model.edges))

    def _by_windows(self, points: np.ndarray) -> Iterator[tuple[FieldModel, np.ndarray | slice]]:
        """A few thousand points at a time, with the model that covers them."""
        for chunk in chunks(len(points), 65_536 if self.windows else 4096):
            for model, rows in self.model.owners(points[chunk]):
                yield model, chunk if len(rows) == len(points[chunk]) else rows + chunk.start

    def _covered(self, coordinates: dict[str, Any]) -> tuple[Coverage, tuple[int, ...]]:
        points, shape = self.problem.axes.join(coordinates)
        return Coverage(self.problem, points), shape

    def model_values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each field as `model` gives it at `(N, columns)` points. Outside the domain that is an extrapolation."""
        values = np.full((len(self.problem.fields), len(points)), np.nan)
        with torch.no_grad():
            for model, rows in self._by_windows(points):
                values[:, rows] = model(model.tensor(points[rows])).T.cpu().numpy()
        return dict(zip(self.problem.fields, values, strict=True))

    def predict(self, *unnamed: Any, **coordinates: Any) -> dict[str, np.ndarray]:
        """Each field at the given coordinates, in their broadcast shape.

        A periodic axis wraps round. A field is NaN outside its own subdomain and, with a warning, outside the domain.
        """
        if unnamed:
            raise TypeError(f"Name the axes, as in predict({', '.join(f'{a}=...' for a in self.problem.axes)}).")
        coverage, shape = self._covered(coordinates)
        coverage.warn(self.problem.fields)
        values = self.model_values(coverage.points)
        for field, row in values.items():
            row[coverage.missing([field])] = np.nan
        return {field: row.reshape(shape) for field, row in values.items()}

    def evaluate(self, function: Callable[..., Any] | str, /, **coordinates: Any) -> Any:
        """Any expression, bound by parameter name as a residual is, or a name such as "u_x".

        The result is an array in the coordinates' broadcast shape, or a tuple of them if the function gives one.
        It is NaN where `predict` gives NaN for a field that it uses.
        """
        return self._evaluate(bind(function, self.problem.names), *self._covered(coordinates))

    def _with_normals(self, expression: Bound, coordinates: np.ndarray) -> Points:
        if not expression.uses_normal:
            return Points.inside(coordinates)
        on_boundary, normals = self.problem.domain.sides(self.problem.names.normal_columns).locate(coordinates)
        if not on_boundary.all():
            raise ValueError("The expression uses the normal, so every point must lie on the boundary.")
        return Points(coordinates, normals)

    def _evaluate(self, bound: Bound, coverage: Coverage, shape: tuple[int, ...]) -> Any:
        names = self.problem.names
        quantities, points = list(bound.arguments.values()), self._with_normals(bound, coverage.points)
        given = Points(coverage.given, points.normals)  # the fields wrap round, and the expression's own x does not
        if bound.is_known or not len(points):
            return (bound.at(names, given) if len(points) else np.empty(0)).reshape(shape)
        probe(bound, names, given, is_residual=False)
        fields = dict.fromkeys(quantity.owner for quantity in quantities if quantity.of_field)
        coverage.warn(fields, stacklevel=4)

        def compute(model: FieldModel, rows: np.ndarray | slice) -> tuple[torch.Tensor, ...]:
            known = {q: model.tensor(known_value(q, names, given[rows])) for q in quantities if q.is_known}
            return bound(Evaluation(model, names, quantities, points[rows])() | known)

        with torch.no_grad():
            sample = compute(self.model.windows[0], slice(2))
            results = [np.full((len(points), *part.shape[1:]), np.nan) for part in sample]
            for model, rows in self._by_windows(coverage.points):
                for result, part in zip(results, compute(model, rows), strict=True):
                    result[rows] = part.cpu().numpy()
        missing = coverage.missing(fields)
        for result in results:
            result[missing] = np.nan
        shaped = tuple(result.reshape(shape + result.shape[1:]) for result in results)
        return shaped if len(shaped) > 1 else shaped[0]


def _network(model: FieldModel) -> nn.Module:
    networks = {"_".join(branch.fields): branch.network for branch in model.branches}
    return DualNetwork(**networks) if len(networks) > 1 else networks.popitem()[1]


def sections(residuals: Mapping[str, float], unknowns: Mapping[str, Estimate], posterior: Posterior) -> Sections:
    """By title, a text for each name."""
    constants = {}
    for name, estimate in unknowns.items():
        interval = "; 95% interval {:.8g} to {:.8g}".format(*estimate.interval()) if estimate.determined else ""
        constants[name] = f"{estimate}{interval}"
    pairs = combinations(enumerate(unknowns), 2)
    found = {
        "Relative residuals at fresh points": {
            k: f"{v:.1e}" for k, v in residuals.items() if k not in posterior.remarks
        },
        "Constants": constants,
        "Correlations": {f"{a}, {b}": f"{posterior.correlations[i, j]:+.3f}" for (i, a), (j, b) in pairs},
        "Readings": posterior.remarks,
    }
    return {title: lines for title, lines in found.items() if lines}


def as_text(status: str, found: Sections) -> str:
    lines = [status]
    for title, texts in found.items():
        lines += [title, *(f"  {name}{' = ' if title == 'Constants' else ': '}{text}" for name, text in texts.items())]
    return "\n".join(lines)


def as_html(outline: list[list[str]], found: Sections) -> str:
    tables = [outline, *([[title, ""], *map(list, texts.items())] for title, texts in found.items())]
    return f"<div>{''.join(map(html_table, tables))}</div>"
