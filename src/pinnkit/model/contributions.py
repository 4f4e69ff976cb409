"""What each branch of a hybrid adds to the fields."""

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import pointwise_slopes
from pinnkit.model.coverage import Coverage
from pinnkit.model.evaluation import chunks
from pinnkit.model.fields import Branch, Model
from pinnkit.nn import HPKM


@torch.no_grad()
def hybrid_shares(model: Model, coverage: Coverage) -> dict[str, dict[str, np.ndarray]]:
    """By "mlp" and "kan", then by field, for the fields whose network is a hybrid."""
    fields = [field for branch in model.branches if isinstance(branch.network, HPKM) for field in branch.fields]
    if not fields:
        raise ValueError('The network has no two branches. Solve with a pk.nn.HPKM, or with model="hybrid".')
    coverage.warn(fields, stacklevel=5)
    points = coverage.points
    shares = {name: {field: np.full(len(points), np.nan) for field in fields} for name in ("mlp", "kan")}
    for window, rows in ((w, own[chunk]) for w, own in model.owners(points) for chunk in chunks(len(own))):
        coordinates = window.tensor(points[rows])
        for branch, inputs, _ in window.passes(coordinates):
            if isinstance(branch.network, HPKM):
                for name, values in _of_branch(branch, branch.network, inputs, coordinates).items():
                    for field, column in zip(branch.fields, values.T.cpu().numpy(), strict=True):
                        shares[name][field][rows] = column
    for field in fields:
        missing = coverage.missing([field])
        shares["mlp"][field][missing] = shares["kan"][field][missing] = np.nan
    return shares


def _of_branch(branch: Branch, hybrid: HPKM, inputs: Tensor, coordinates: Tensor) -> dict[str, Tensor]:
    """A field is a + b × output, where ξ splits a. A transform of another form stands in by its tangent there."""
    weights = {"mlp": 1 - hybrid.xi, "kan": hybrid.xi}
    shares = {
        name: weights[name] * branch.base + branch.scale * outputs.reshape(len(inputs), -1)
        for name, outputs in hybrid.contributions(inputs).items()
    }
    for i, formula in branch.transforms.items():
        output = branch.reach[i] * (shares["mlp"][:, i] + shares["kan"][:, i])
        at = torch.column_stack([coordinates, output])
        with torch.inference_mode(False), torch.enable_grad():
            field = formula(at := at.clone().requires_grad_())
            slope = pointwise_slopes([field], [at])[0][0, :, -1]
        for name, share in shares.items():
            share[:, i] = weights[name] * (field - slope * output) + slope * branch.reach[i] * share[:, i]
    return shares
