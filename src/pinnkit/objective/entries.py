"""The entries of a sparse Jacobian, for a model with pieces."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import Local, Outer
from pinnkit.model import chunks
from pinnkit.objective.batch import Batch
from pinnkit.optim import Entries


def entries_of(
    batch: Batch, top: int, columns: Mapping[int, slice], factor: Tensor | None = None, at_once: int = 2048
) -> tuple[Tensor, list[Entries]]:
    """A batch's residuals times `factor`, and their Jacobian in the rows from `top`. `columns` are by parameter."""
    parts, entries = [], []
    for points in chunks(len(batch), len(batch) if batch.data.is_cuda else at_once):
        own = 1.0 if factor is None else factor if factor.shape[1] == 1 else factor[:, points]
        residuals, gradients = batch.part(points).gradients(columns, own, factored=True)
        parts.append(residuals)
        for component, span, block in gradients:
            rows = top + component * len(batch) + np.arange(len(batch))[points]
            if isinstance(block, Local) and block.count > 1:
                rows = np.resize(rows, len(block.owners))  # the one row of an integral has a line in each piece
                entries.append(Entries(rows, block.block.double(), span.start, block.owners.cpu().numpy(), block.count))
            else:
                dense = block.dense().flatten(1) if isinstance(block, Outer | Local) else block
                entries.append(Entries(rows, dense.double(), span.start))
    return torch.cat(parts, dim=1).flatten().double(), entries
