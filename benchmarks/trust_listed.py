"""Standard problems, trained too little or on too few points, and some that lack a condition."""

from dataclasses import dataclass, replace

import cases
import numpy as np
import torch

import pinnkit as pk
from pinnkit import problems


def restated(case, edit):
    """The case with its list of terms edited."""
    problem = case.problem
    return replace(case, problem=pk.Problem(problem.domain, list(problem.fields), edit(*problem.terms)))


def with_points(case, count):
    return restated(case, lambda equation, *rest: [replace(equation, points=count, sampler=pk.sampling.Sobol()), *rest])


def held_only(case, place):
    return restated(
        case,
        lambda equation, edge, *rest: [
            equation,
            pk.Dirichlet(**edge.values, on=place(case.problem.domain)),
            *rest,
        ],
    )


def steps(count, *widths, activation="tanh"):
    return lambda: {"model": pk.nn.MLP(widths, activation), "stages": [pk.GaussNewton(count)]}


def adam(count, *widths):
    return lambda: {"model": pk.nn.MLP(widths), "stages": [pk.Adam(count, 1e-2)]}


def down_to(tolerance):
    return lambda: {"tolerance": tolerance}


WELL_POSED = {
    "Poisson": (problems.poisson(), down_to(1e-6)),
    "Poisson, undertrained": (problems.poisson(), steps(15, 1, 16, 16, 1)),
    "Poisson, 14 points": (with_points(problems.poisson(), 14), steps(40, 1, 16, 16, 1, activation="sine")),
    "sine Poisson, Adam": (problems.sine_poisson(), adam(400, 1, 16, 16, 1)),
    "sine Poisson, 20 points": (with_points(problems.sine_poisson(), 20), steps(40, 1, 16, 16, 1)),
    "advection": (problems.advection(), down_to(1e-6)),
    "advection, Adam": (problems.advection(), adam(200, 2, 12, 12, 1)),
    "advection, KAN": (
        problems.advection(),
        lambda: {"model": pk.nn.KAN([2, 3, 1]), "stages": pk.GaussNewton(12)},
    ),
    "Helmholtz, undertrained": (problems.helmholtz(), steps(8, 2, 14, 14, 1, activation="sine")),
    "Helmholtz, 25 steps": (problems.helmholtz(), steps(25, 2, 14, 14, 1, activation="sine")),
    "Helmholtz, 100 points": (
        with_points(problems.helmholtz(), 100),
        steps(30, 2, 14, 14, 1, activation="sine"),
    ),
    "convection-diffusion, undertrained": (problems.convection_diffusion(), steps(8, 2, 10, 10, 10, 1)),
    "convection-diffusion": (problems.convection_diffusion(), down_to(1e-3)),
    "Burgers, Adam": (problems.burgers(), adam(200, 2, 12, 12, 1)),
    "Burgers": (problems.burgers(), down_to(1e-3)),
    "nonlinear bump": (cases.nonlinear_bump(), steps(20, 2, 12, 12, 1)),
    "nonlinear bump, 60 points": (with_points(cases.nonlinear_bump(), 60), steps(30, 2, 12, 12, 1)),
    "boundary layer": (cases.boundary_layer(), down_to(1e-5)),
    "boundary layer, undertrained": (cases.boundary_layer(), steps(10, 1, 8, 8, 1)),
    "heat in a plate": (cases.heat_in_a_plate(), steps(15, 3, 12, 12, 1)),
    "cantilever, Adam": (cases.cantilever(), adam(200, 1, 12, 12, 1)),
    "Kovasznay": (problems.kovasznay(), steps(15, 2, 12, 12, 3)),
    "collapse: oscillator to t = 300": (cases.oscillator(300), steps(30, 1, 16, 16, 1)),
    "collapse: oscillator to t = 40": (cases.oscillator(40), adam(400, 1, 16, 16, 1)),
    "collapse: fast convection": (problems.convection(), steps(10, 2, 12, 12, 1)),
    "10-D Poisson, undertrained": (problems.high_dimensional_poisson(), steps(4, 10, 16, 16, 1)),
    "10-D Poisson": (problems.high_dimensional_poisson(), steps(15, 10, 24, 1, activation="sine")),
    "10-D Gaussian": (cases.gaussian_in(10), steps(12, 10, 14, 14, 1)),
    "5-D Gaussian": (cases.gaussian_in(5), steps(15, 5, 14, 14, 1)),
    "unbounded line": (cases.whole_line(), down_to(1e-5)),
    "unbounded line, Adam": (cases.whole_line(), adam(200, 1, 12, 12, 1)),
    "unbounded half-plane": (cases.half_plane(), steps(20, 2, 12, 12, 1)),
}
NOT_UNIQUE = {
    "missing: one end": (held_only(problems.sine_poisson(), lambda box: box.face(x=0)), down_to(1e-5)),
    "missing: one side": (
        held_only(problems.helmholtz(), lambda box: box.boundary.where(lambda x: x < 1)),
        down_to(1e-4),
    ),
    "missing: part of a side": (
        held_only(cases.nonlinear_bump(), lambda box: box.boundary.where(lambda x, y: (x < 2) | (y < 0.5))),
        steps(20, 2, 12, 12, 1),
    ),
    "missing: initial values": (
        restated(cases.heat_in_a_plate(), lambda *terms: terms[:2]),
        steps(15, 3, 12, 12, 1),
    ),
    "missing: inflow": (restated(problems.advection(), lambda *terms: terms[:2]), down_to(1e-5)),
    "missing: the pressure's pin": (
        restated(problems.kovasznay(), lambda *terms: terms[:2]),
        steps(15, 2, 12, 12, 3),
    ),
    "missing: a face in 10-D": (
        held_only(cases.gaussian_in(10), lambda box: box.boundary.where(lambda x: x[:, 3] < 1)),
        steps(12, 10, 14, 14, 1),
    ),
}


@dataclass
class Listed:
    name: str
    case: problems.Case
    settings: object

    @property
    def problem(self):
        return self.case.problem

    def options(self):
        torch.manual_seed(0)
        return self.settings()

    def error(self, solution):
        """No answer to a problem that lacks a condition is right."""
        place, rng = self.case.window or self.problem.domain, np.random.default_rng(1)
        points = place.sample(5000, lambda n, low, high: low + (high - low) * rng.random((n, len(low)))).coordinates
        pairs = {field: self.case.compare(solution, field, place.axes.split(points)) for field in self.case.exact}
        errors = {field: float(np.sqrt(np.mean((a - b) ** 2)) / b.std()) for field, (a, b) in pairs.items()}
        return dict.fromkeys(errors, np.nan) if self.name in NOT_UNIQUE else errors


def generate():
    return [Listed(name, *pair) for name, pair in (WELL_POSED | NOT_UNIQUE).items()]
