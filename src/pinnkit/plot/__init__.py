"""Pictures. Each function draws on the matplotlib axes that it is given, or on new ones, and returns them."""

from pinnkit.plot.comparison import solutions
from pinnkit.plot.edges import kan
from pinnkit.plot.fields import error, field, recovered
from pinnkit.plot.hybrid import contributions, learned_xi
from pinnkit.plot.studies import error_against, error_against_noise, spectra, work_precision
from pinnkit.plot.sweeps import error_against_xi, loss_against_xi, loss_by_xi
from pinnkit.plot.training import fit, loss, points, unknown

__all__ = [
    "contributions",
    "error",
    "error_against",
    "error_against_noise",
    "error_against_xi",
    "field",
    "fit",
    "kan",
    "learned_xi",
    "loss",
    "loss_against_xi",
    "loss_by_xi",
    "points",
    "recovered",
    "solutions",
    "spectra",
    "unknown",
    "work_precision",
]
