"""Pictures. Each function draws on the matplotlib axes that it is given, or on new ones, and returns them."""

from pinnkit.plot.comparison import contributions, learned_xi, solutions
from pinnkit.plot.edges import kan
from pinnkit.plot.fields import error, field, recovered
from pinnkit.plot.geometry import domain, points
from pinnkit.plot.live import Live
from pinnkit.plot.partitions import pieces
from pinnkit.plot.series import animation, slices, snapshots
from pinnkit.plot.studies import error_against, error_against_noise, spectra, work_precision
from pinnkit.plot.sweeps import error_against_xi, loss_against_xi, loss_by_xi
from pinnkit.plot.training import fit, loss, unknown

__all__ = [
    "Live",
    "animation",
    "contributions",
    "domain",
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
    "pieces",
    "points",
    "recovered",
    "slices",
    "snapshots",
    "solutions",
    "spectra",
    "unknown",
    "work_precision",
]
