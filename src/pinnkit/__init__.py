"""Physics-informed neural networks that solve a PDE as it stands on paper."""

from pinnkit import sampling
from pinnkit.geometry.box import Box
from pinnkit.problem.binding import ProblemError
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.problem import Problem
from pinnkit.problem.terms import Dirichlet, Equation, Initial, Neumann, Observations, Periodic, Robin
