"""Sweeps and comparisons. Each returns a `Table`, which `pk.plot` can draw."""

from pinnkit.studies.comparison import compare
from pinnkit.studies.recovery import recovery
from pinnkit.studies.table import Table

__all__ = ["Table", "compare", "recovery"]
