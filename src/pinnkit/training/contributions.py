"""What each branch of a hybrid adds to the fields."""

import numpy as np
import torch

from pinnkit.nn import HPKM
from pinnkit.training.batch import chunks
from pinnkit.training.model import FieldModel


@torch.no_grad()
def hybrid_shares(model: FieldModel, points: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """By "mlp" and "kan", then by field, for the fields whose network is a hybrid."""
    fields = [field for branch in model.branches if isinstance(branch.network, HPKM) for field in branch.fields]
    if not fields:
        raise ValueError('The network has no two branches. Solve with a pk.nn.HPKM, or with model="hybrid".')
    shares = {name: {field: np.full(len(points), np.nan) for field in fields} for name in ("mlp", "kan")}
    for window, rows in ((w, own[chunk]) for w, own in model.pieces(points) for chunk in chunks(len(own))):
        for branch, inputs, _ in window.passes(window.tensor(points[rows])):
            if isinstance(hybrid := branch.network, HPKM):
                for name, outputs in hybrid.contributions(inputs).items():
                    offset = branch.base * (hybrid.xi if name == "kan" else 1 - hybrid.xi)
                    values = (offset + branch.scale * outputs.reshape(len(inputs), -1)).cpu().numpy()
                    for field, column in zip(branch.fields, values.T, strict=True):
                        shares[name][field][rows] = column
    return shares
