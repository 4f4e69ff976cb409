"""A trained model with its problem: predictions and expressions at any points."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.places import Points
from pinnkit.nn import DualNetwork
from pinnkit.problem.binding import bind
from pinnkit.problem.probing import probe
from pinnkit.problem.problem import Problem
from pinnkit.training.batch import chunks
from pinnkit.training.evaluation import Evaluation
from pinnkit.training.objective import Objective
from pinnkit.training.posterior import Estimate, Posterior
from pinnkit.training.review import Review, review
from pinnkit.training.summary import summarise
from pinnkit.training.train import Outcome


class Result:
    """The outcome of training.

    model: a torch module from `(N, columns)` points to `(N, fields)`, in physical units.
    converged: whether every term holds at points that training never saw.
    status: why training stopped, and the remedy if there is one.
    history: the loss and its terms at each step.
    unknowns: each constant's `value`, `std` and `interval()`.
    residuals: each term's relative residual at fresh points.
    """

    def __init__(self, problem: Problem, outcome: Outcome) -> None:
        self.problem, self.snapshot = problem, outcome.snapshot
        self.model, self.history = outcome.snapshot.model, outcome.snapshot.history
        self.status, self.converged, self.seconds = outcome.status, outcome.converged, outcome.seconds
        self.posterior = Posterior(problem, outcome.snapshot)
        self.unknowns = {name: Estimate(self.posterior, name) for name in problem.unknowns}

    @cached_property
    def review(self) -> Review:
        """The last review, or a new one if training was cut short between two."""
        if self.snapshot.review is not None:
            return self.snapshot.review
        return review(Objective(self.problem, self.model, rows=self.snapshot.rows, require_finite=False))[0]

    @property
    def residuals(self) -> dict[str, float]:
        return {constraint.label: finding.relative for constraint, finding in self.review.findings.items()}

    def __repr__(self) -> str:
        return f"Solution({', '.join(self.problem.fields)}; {self.status})"

    def summary(self) -> str:
        """The status, the residuals, the constants with their uncertainty, and the misfit against the noise."""
        return summarise(self.status, self.residuals, self.unknowns, self.posterior)

    @property
    def correlations(self) -> np.ndarray:
        """The correlation matrix of the constants, in the order of `unknowns`."""
        return self.posterior.correlations

    def band(self, field: str, /, level: float = 0.95, **coordinates: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends of a pointwise interval for a field, or for a name such as "u_x"."""
        points, shape = self.problem.axes.join(coordinates)
        centre = self.evaluate(field, **coordinates)
        reach = self.posterior.quantile(level) * self.posterior.std(bind(field, self.problem.names), points)
        reach = reach.reshape(shape)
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
        """The trained network without its scaling: the trained copy of the model that was passed in."""
        networks = {"_".join(branch.fields): branch.network for branch in self.model.branches}
        return DualNetwork(**networks) if len(networks) > 1 else networks.popitem()[1]

    def predict(self, **coordinates: Any) -> dict[str, np.ndarray]:
        """Each field at the given coordinates, in their broadcast shape."""
        points, shape = self.problem.axes.join(coordinates)
        values = np.empty((len(self.problem.fields), len(points)))
        with torch.no_grad():
            for rows in chunks(len(points)):
                values[:, rows] = self.model(self.model.tensor(points[rows])).T.cpu().numpy()
        return {field: row.reshape(shape) for field, row in zip(self.problem.fields, values, strict=True)}

    def evaluate(self, function: Callable[..., Any] | str, /, **coordinates: Any) -> Any:
        """Any expression, bound by parameter name as a residual is, or a name such as "u_x".

        The result is an array in the coordinates' broadcast shape, or a tuple of them if the function gives one.
        """
        problem = self.problem
        bound = bind(function, problem.names)
        located, shape = problem.axes.join(coordinates)
        quantities, points = list(bound.arguments.values()), Points.inside(located)
        if any(quantity.kind in ("normal", "normal_derivative") for quantity in quantities):
            on_boundary, normals = problem.domain.sides(problem.names.normal_columns).locate(located)
            if not on_boundary.all():
                raise ValueError("The expression uses the normal, so every point must lie on the boundary.")
            points = Points(located, normals)
        if bound.is_known or not len(points):
            return (bound.at(problem.names, points) if len(points) else np.empty(0)).reshape(shape)
        probe(bound, problem.names, points, is_residual=False)
        with torch.no_grad():
            parts = [
                [r.cpu().numpy() for r in bound(Evaluation(self.model, problem.names, quantities, points[rows])())]
                for rows in chunks(len(points))
            ]
        results = tuple(np.concatenate(part).reshape(shape + part[0].shape[1:]) for part in zip(*parts, strict=True))
        return results if len(results) > 1 else results[0]
