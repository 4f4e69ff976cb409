"""Where pieces lie in a problem's domain, the points in each, and the seams between them."""

from pinnkit.decomposition.networks import (
    Samples,
    centres_of,
    pieced_branches,
    pieces_of,
    sample_pieces,
    sampled_fields,
    sizes_in_pieces,
)
from pinnkit.decomposition.points import Spread, in_blocks, pool, spread_over
from pinnkit.decomposition.seams import SeamTerm, has_slopes, seams, with_seams
from pinnkit.decomposition.tiling import Tiling
