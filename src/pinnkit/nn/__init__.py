"""Networks: ordinary torch modules from `(N, inputs)` to `(N, outputs)` that also carry jets."""

from pinnkit.nn.combined import HPKM, DualNetwork
from pinnkit.nn.kan import KAN, KANLayer
from pinnkit.nn.mlp import MLP, Activation
from pinnkit.nn.partition import Partition
from pinnkit.nn.pieces import Pieces

__all__ = ["HPKM", "KAN", "MLP", "Activation", "DualNetwork", "KANLayer", "Partition", "Pieces"]
