"""Physics-informed neural networks that solve a PDE as it stands on paper."""

from pinnkit import nn, plot, problems, reference, sampling, studies
from pinnkit.geometry.box import Box, Parameters
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.shapes import Ball, Disk, Polygon
from pinnkit.io.container import FileError
from pinnkit.io.versions import __version__ as __version__
from pinnkit.model.coverage import ExtrapolationWarning
from pinnkit.objective.objective import Objective
from pinnkit.optim.adam import Adam
from pinnkit.optim.gauss_newton import GaussNewton
from pinnkit.optim.lbfgs import LBFGS
from pinnkit.problem import symbolic
from pinnkit.problem.binding import ProblemError
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.problem import Problem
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
from pinnkit.training.optimisers.regrid import AdaptGrid, RefineGrid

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
    "Unknown",
    "load",
    "nn",
    "plot",
    "problems",
    "reference",
    "sampling",
    "solve",
    "studies",
    "symbolic",
]
