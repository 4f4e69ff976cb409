"""Physics-informed neural networks that solve a PDE as it stands on paper."""

from pinnkit import nn, plot, problems, reference, sampling, strategy, studies
from pinnkit.geometry import Ball, Box, Disk, Domain, Parameters, Polygon
from pinnkit.io.container import FileError
from pinnkit.io.versions import __version__ as __version__
from pinnkit.model import ExtrapolationWarning
from pinnkit.objective import Objective
from pinnkit.problem import Field, Problem, ProblemError, Unknown, symbolic
from pinnkit.problem.terms import (
    Dirichlet,
    Equation,
    Initial,
    Integral,
    Interface,
    Mean,
    Neumann,
    Observations,
    Periodic,
    Robin,
)
from pinnkit.solution import Report, Solution, load, solve
from pinnkit.strategy.automatic import Strategy
from pinnkit.training import LBFGS, Adam, AdaptGrid, GaussNewton, RefineGrid

__all__ = [
    "LBFGS",
    "Adam",
    "AdaptGrid",
    "Ball",
    "Box",
    "Dirichlet",
    "Disk",
    "Domain",
    "Equation",
    "ExtrapolationWarning",
    "Field",
    "FileError",
    "GaussNewton",
    "Initial",
    "Integral",
    "Interface",
    "Mean",
    "Neumann",
    "Objective",
    "Observations",
    "Parameters",
    "Periodic",
    "Polygon",
    "Problem",
    "ProblemError",
    "RefineGrid",
    "Report",
    "Robin",
    "Solution",
    "Strategy",
    "Unknown",
    "load",
    "nn",
    "plot",
    "problems",
    "reference",
    "sampling",
    "solve",
    "strategy",
    "studies",
    "symbolic",
]
