"""Classical solvers for the same Problem that a network is trained on."""

from pinnkit.reference.errors import NotConverged, NotUnique, OutOfReach
from pinnkit.reference.inversion import Fit, FittedValue, invert
from pinnkit.reference.refinement import Study, converged, convergence
from pinnkit.reference.result import GridSolution
from pinnkit.reference.solvers import chebyshev, crank_nicolson, finite_differences

Estimate = FittedValue  # its public name

__all__ = [
    "Estimate",
    "Fit",
    "GridSolution",
    "NotConverged",
    "NotUnique",
    "OutOfReach",
    "Study",
    "chebyshev",
    "converged",
    "convergence",
    "crank_nicolson",
    "finite_differences",
    "invert",
]
