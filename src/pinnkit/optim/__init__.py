"""Optimisers and linear algebra. They see a residual vector and its Jacobian, and know nothing of PDEs."""

from pinnkit.optim.adam import AdamStepper, Schedule
from pinnkit.optim.compiled import Compiler
from pinnkit.optim.gauss_newton import GaussNewtonStepper
from pinnkit.optim.jacobian import Band, BlockJacobian, Jacobian
from pinnkit.optim.layered import FactoredBand, LayeredJacobian
from pinnkit.optim.lbfgs import LBFGSStepper
from pinnkit.optim.solvers import cholesky, householder, most_accurate, normal_equations
from pinnkit.optim.sparse import Entries, Pattern, SparseFactor, SparseJacobian, conjugate_gradients, mixed, sparse_step
from pinnkit.optim.stepper import State, Stepper, gradient_work
from pinnkit.optim.team import ALONE, Team
