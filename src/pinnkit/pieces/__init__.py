"""A problem on frozen layers in pieces: its rows, their weights, Gauss-Newton on them, and what to refine."""

from pinnkit.pieces.gauge import Gauge
from pinnkit.pieces.newton import THOROUGH, Iterate, iterates
from pinnkit.pieces.refinement import Refinement, errors_by_piece, next_refinement
from pinnkit.pieces.rows import Rows
from pinnkit.pieces.start import (
    first_model,
    has_frozen_layers,
    has_pieces,
    leave_rest,
    obstacle_to_pieces,
    on_frozen_layers,
    raise_hills,
)
from pinnkit.pieces.weights import STRICTNESS, TIGHTENING, first_strictness
