"""Sweeps and comparisons. Each returns a `Table`, which `pk.plot` can draw."""

from pinnkit.studies.comparison import compare
from pinnkit.studies.recovery import recovery
from pinnkit.studies.sweep_table import Sweep
from pinnkit.studies.sweeping import sweep
from pinnkit.studies.table import Table

__all__ = ["Sweep", "Table", "compare", "recovery", "sweep"]
