"""What default training tries next. A `pk.Strategy` is made of these moves."""

from pinnkit.strategy.automatic import CANDIDATES
from pinnkit.strategy.candidates.local_networks import LocalNetworks
from pinnkit.strategy.candidates.more_points import MorePoints
from pinnkit.strategy.candidates.networks import GivenModel, Network
from pinnkit.strategy.candidates.noise import FitNoise
from pinnkit.strategy.candidates.time_windows import TimeWindows
from pinnkit.strategy.candidates.widen import Widen
from pinnkit.strategy.search import Candidate
from pinnkit.strategy.single import NewModel

globals().update({kind.__name__: kind for kind in CANDIDATES})  # those of new files too
