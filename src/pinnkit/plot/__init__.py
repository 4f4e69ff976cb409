"""Pictures. Each function draws on the matplotlib axes that it is given, or on new ones, and returns them."""

from pinnkit.plot.fields import error, field, recovered
from pinnkit.plot.studies import error_against, work_precision
from pinnkit.plot.training import fit, loss, points, unknown

__all__ = [
    "error",
    "error_against",
    "field",
    "fit",
    "loss",
    "points",
    "recovered",
    "unknown",
    "work_precision",
]
