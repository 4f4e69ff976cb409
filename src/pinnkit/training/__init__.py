"""The one training loop, the stages that run in it, and its history."""

from pinnkit.training.clock import Clock
from pinnkit.training.decisions import NO_WIDENING, Decision, Decisions, as_typed, label_of, reason_for
from pinnkit.training.goal import Goal
from pinnkit.training.history import History, Reason, Status, Verdict
from pinnkit.training.keywords import explains_keywords, require_above, require_moves
from pinnkit.training.marching import MOST_WINDOWS, March
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.stages import LBFGS, Adam, AdaptGrid, GaussNewton, RefineGrid, Regrid
from pinnkit.training.request import Request, within_time
from pinnkit.training.snapshot import AFTER_A_BREAK, Snapshot, Stop
from pinnkit.training.staged import Staged
from pinnkit.training.train import Trainer
from pinnkit.training.trial import Trial
