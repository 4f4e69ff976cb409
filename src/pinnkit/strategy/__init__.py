"""What default training tries next. Every class of `CANDIDATES` is a name here too."""

from pinnkit.strategy.automatic import CANDIDATES
from pinnkit.strategy.search import Candidate
from pinnkit.strategy.single import NewModel

globals().update({kind.__name__: kind for kind in CANDIDATES})
