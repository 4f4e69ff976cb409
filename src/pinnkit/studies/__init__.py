"""Sweeps and comparisons. Each returns a `Table`, which `pk.plot` can draw."""

from pinnkit.studies.comparison import compare
from pinnkit.studies.fourier import spectrum
from pinnkit.studies.noise import input_noise
from pinnkit.studies.recovery import recovery
from pinnkit.studies.sweep_table import Sweep
from pinnkit.studies.sweeping import sweep
from pinnkit.studies.table import Table

__all__ = ["Sweep", "Table", "compare", "input_noise", "recovery", "spectrum", "sweep"]
