"""Where pieces lie in a problem's domain, the points in each, and the seams between them."""

from pinnkit.decomposition.layout import Layout
from pinnkit.decomposition.points import Spread, spread_over
from pinnkit.decomposition.seams import Seam, pieced_branches, seams
