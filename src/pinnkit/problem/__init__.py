"""The problem statement: fields, unknowns, terms, and binding by parameter name."""

from pinnkit.problem.binding import Bound, ProblemError, bind, blame, identity, known_value
from pinnkit.problem.conflicts import contradiction
from pinnkit.problem.constraints import Constraint, Part
from pinnkit.problem.exactness import transforms
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.focus import find_focus
from pinnkit.problem.formula import Formula
from pinnkit.problem.names import Names, Quantity
from pinnkit.problem.probing import probe
from pinnkit.problem.problem import Problem
from pinnkit.problem.scan.feature import SHARP, Feature, position
from pinnkit.problem.scan.grading import core, local_lengths
from pinnkit.problem.scan.known import AlongSolution, is_linear, quietly
from pinnkit.problem.scan.search import find_along, find_in_values
from pinnkit.problem.setting import Setting, exterior_columns
from pinnkit.problem.symbolic import is_symbolic
from pinnkit.problem.terms import Dirichlet, Equation, Initial, Integral, Interface, Mean, Observations, Periodic, Term
