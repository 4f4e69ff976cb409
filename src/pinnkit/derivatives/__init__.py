"""Forward jets: a value and its derivatives carried through a network in one pass."""

from pinnkit.derivatives.chain import Derivatives, compose_and_sum, multiply
from pinnkit.derivatives.jet import Jet, Local, Outer, Record, Tape
from pinnkit.derivatives.modules import JetModule, channels_of, is_hooked, jvp, propagate
from pinnkit.derivatives.plan import VALUE_ONLY, Plan, plan_for
from pinnkit.derivatives.slopes import pointwise_slopes, sparse_slopes
from pinnkit.derivatives.stack import DenseStack
from pinnkit.derivatives.tracing import is_tracing
