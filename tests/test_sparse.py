"""The sparse Jacobian and its factor, against dense linear algebra."""

import numpy as np
import pytest
import scipy.sparse
import torch

from pinnkit.optim import Entries, Pattern, SparseFactor, SparseJacobian, sparse_step
from pinnkit.optim.frontal import Dissection


def random_system(seed):
    """Two kinds of element, rows that touch from none to all of them, common columns, and mixed rows."""
    rng = np.random.default_rng(seed)
    counts, widths, common = rng.integers(2, 30, 2), rng.integers(1, 9, 2), int(rng.integers(0, 4))
    firsts = [common, common + counts[0] * widths[0]]
    width = int(common + counts @ widths)
    height, dense, entries = 3 * width + 300 * (seed % 2), np.zeros((3 * width + 300 * (seed % 2), width)), []
    for first, count, size in zip(firsts * 2, [*counts] * 2, [*widths] * 2, strict=True):
        rows = np.r_[rng.choice(height - 3, height // 2), np.zeros(count, dtype=int)]
        owners = np.r_[rng.integers(0, count, height // 2), np.arange(count)]
        block = rng.normal(size=(len(rows), size))
        np.add.at(dense, (rows[:, None], first + size * owners[:, None] + np.arange(size)), block)
        entries.append(Entries(rows, torch.tensor(block), int(first), owners, int(count)))
    if common:
        dense[:, :common] = rng.normal(size=(height, common))
        entries.append(Entries(np.arange(height), torch.tensor(dense[:, :common]), 0))
    extra = scipy.sparse.random_array((5, height), density=4 / height, rng=rng)
    mixing = scipy.sparse.vstack([scipy.sparse.diags_array(rng.uniform(0.5, 2, height)), extra], format="csc")
    pattern = Pattern(entries, mixing, width, rng.random((counts.sum(), 2)))
    return SparseJacobian(entries, pattern), mixing @ dense, rng


@pytest.mark.parametrize("seed", range(12))
def test_products_and_solves_are_those_of_the_dense_matrix(seed):
    jacobian, dense, rng = random_system(seed)
    step, residual = (rng.normal(size=size) for size in dense.shape[::-1])
    assert jacobian.times(torch.tensor(step)).numpy() == pytest.approx(dense @ step)
    assert jacobian.transposed_times(torch.tensor(residual)).numpy() == pytest.approx(dense.T @ residual)
    assert float(jacobian.trace) == pytest.approx((dense**2).sum())
    expected = np.linalg.solve(dense.T @ dense + 0.1 * np.eye(len(step)), step)
    assert SparseFactor(jacobian, 0.1, 0.0)(torch.tensor(step)).numpy() == pytest.approx(expected, abs=1e-10)
    least = dense @ np.linalg.lstsq(dense, -residual)[0] + residual
    assert sparse_step(jacobian, torch.tensor(residual))[2].numpy() == pytest.approx(least, abs=1e-7)


def test_the_work_on_a_grid_grows_as_nested_dissection_promises():
    def dissection(side):
        numbers = np.arange(side**2).reshape(side, side)
        pairs = np.r_[
            np.c_[numbers[1:].ravel(), numbers[:-1].ravel()], np.c_[numbers[:, 1:].ravel(), numbers[:, :-1].ravel()]
        ]
        return Dissection(np.indices((side, side)).reshape(2, -1).T, np.repeat(pairs, 20, axis=0), 0)

    small, large = dissection(16), dissection(32)
    assert large.operations < 12 * small.operations  # a band would take 16 times
    assert large.entries < 6 * small.entries
