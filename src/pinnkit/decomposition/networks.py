"""The pieces of a model: which networks have them, where they are, and points in all of them."""

import numpy as np
import torch

from pinnkit.decomposition.tiling import Tiling
from pinnkit.derivatives import Jet
from pinnkit.geometry import Domain
from pinnkit.model import Branch, FieldModel, Size
from pinnkit.nn import Pieces
from pinnkit.nn.pieces import MOST_INPUTS
from pinnkit.problem import Problem

_SAMPLE_POINTS = 2048
_LEAST_SPREAD = 1e-4  # of a field's stated size

Samples = dict[Domain, tuple[np.ndarray, np.ndarray]]


def pieces_of(branch: Branch) -> Pieces:
    assert isinstance(branch.network, Pieces)
    return branch.network


def pieced_branches(model: FieldModel) -> list[Branch]:
    """Those whose network has several pieces."""
    return [b for b in model.branches if isinstance(b.network, Pieces) and len(b.network.partition) > 1]


def centres_of(model: FieldModel) -> np.ndarray:
    """Of all pieces. Their sizes are one more coordinate, along which the rings around a singular point lie in turn."""
    parts = []
    for branch in pieced_branches(model):
        frames, scaling = pieces_of(branch).partition.frames, branch.input_map
        frames = scaling.centre.cpu().numpy() + scaling.length.cpu().numpy() * frames
        parts.append(np.zeros((len(frames), MOST_INPUTS + 1)))
        parts[-1][:, : frames.shape[2] + 1] = np.c_[np.diff(frames, axis=1).prod(axis=2), frames.mean(axis=1)]
    centres = np.concatenate(parts)
    return centres[:, centres.any(axis=0)]


def sample_pieces(problem: Problem, model: FieldModel, rng: np.random.Generator) -> Samples:
    """For each region with pieces, random points in every one of them, and the share of the region that each has."""
    samples = {}
    for branch in pieced_branches(model):
        tiling, partition = Tiling(problem, branch), pieces_of(branch).partition
        count = max(6, _SAMPLE_POINTS // len(partition) // len(model.branches))
        unit = rng.random((len(partition), count, tiling.width))
        points = tiling.physical(partition.frames[:, :1] + partition.sizes[:, None] * unit).reshape(-1, tiling.width)
        is_in = tiling.region.covers(points)
        masses = np.repeat(partition.sizes.prod(axis=1), count)[is_in]
        samples[tiling.region] = points[is_in], masses / masses.sum()
    return samples


@torch.no_grad()
def sampled_fields(problem: Problem, model: FieldModel, samples: Samples) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each field on pieces, its values at the samples of its own region, and their shares."""
    found = dict[str, tuple[np.ndarray, np.ndarray]]()
    for branch in pieced_branches(model):
        points, masses = samples[problem.region(branch.fields[0])]
        values = branch(branch.inputs(Jet.of_values(model.tensor(points))).value).T.cpu().numpy()
        found |= {field: (own, masses) for field, own in zip(branch.fields, values, strict=True)}
    return found


def sizes_in_pieces(problem: Problem, model: FieldModel, samples: Samples, stated: dict[str, Size]) -> dict[str, Size]:
    """The fields' sizes at the samples. A constant field gets a spread far below its stated one."""
    sizes = dict(stated)
    for field, (values, masses) in sampled_fields(problem, model, samples).items():
        spread = float(np.sqrt(masses @ (values - masses @ values) ** 2))
        sizes[field] = Size(float(masses @ values), max(spread, _LEAST_SPREAD * stated[field].spread))
    return sizes
