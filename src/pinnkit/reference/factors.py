"""LU factors of a Jacobian, in three storage forms, and the test for a singular one."""

from abc import ABC, abstractmethod

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

# A solve that magnifies rounding errors this much has two correct digits at best.
_SINGULAR_GROWTH = 1e14
# Stands in for a pivot of zero, so that a solve shows the null vector.
_TINY_PIVOT = 1e-30


class Factors(ABC):
    size: int
    _absolute: "np.ndarray | scipy.sparse.csc_array"

    @abstractmethod
    def solve(self, right: np.ndarray) -> np.ndarray:
        """J⁻¹ right. It may overwrite `right`."""

    def magnitude(self, state: np.ndarray) -> np.ndarray:
        """|J| state, which sets the size of each row's rounding error."""
        return self._absolute @ state

    def null_vector(self, passes: int) -> np.ndarray | None:
        """A vector that the matrix sends to zero within rounding, if there is one.

        Repeating z ← J⁻¹|J||z| measures a condition number that no choice of units can change.
        """
        vector, jitter = np.ones(self.size), np.random.default_rng(0).uniform(0.5, 1.5, self.size)
        for _ in range(passes):
            vector = self.solve(jitter * self.magnitude(np.abs(vector)))
            if (growth := np.abs(vector).max()) < _SINGULAR_GROWTH:
                return None
            vector = np.nan_to_num(vector / growth)
        return vector


class DenseFactors(Factors):
    def __init__(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, size: int) -> None:
        matrix = np.bincount(columns * size + rows, values, size * size).reshape(size, size).T
        self.size, self._absolute = size, np.abs(matrix)
        self._scales = _row_scales(self._absolute.sum(axis=1))
        matrix *= self._scales[:, None]
        self._lu, self._pivots, _ = scipy.linalg.lapack.dgetrf(matrix, overwrite_a=True)
        zeros = np.flatnonzero(self._lu.diagonal() == 0)
        self._lu[zeros, zeros] = _TINY_PIVOT

    def solve(self, right: np.ndarray) -> np.ndarray:
        return scipy.linalg.lapack.dgetrs(self._lu, self._pivots, self._scales * right)[0]


class SparseFactors(Factors):
    def __init__(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, size: int) -> None:
        matrix = scipy.sparse.csc_array((values, (rows, columns)), shape=(size, size))
        matrix.eliminate_zeros()
        self.size, self._absolute = size, abs(matrix)
        self._scales = _row_scales(self._absolute @ np.ones(size))
        matrix.data *= self._scales[matrix.indices]
        # A strong diagonal needs no row swaps, and then a symmetric ordering halves the fill.
        is_strong = (np.abs(matrix.diagonal()) < 0.3).sum() <= 4
        options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.01} if is_strong else {}
        try:
            self._lu = scipy.sparse.linalg.splu(matrix, **options)
        except RuntimeError:  # exactly singular: move it by a rounding error, so that it shows its null vector
            noise = np.random.default_rng(0).uniform(2e-16, 5e-16, size)
            self._lu = scipy.sparse.linalg.splu((matrix + scipy.sparse.diags_array(noise)).tocsc())

    def solve(self, right: np.ndarray) -> np.ndarray:
        return self._lu.solve(self._scales * right)


class TridiagonalFactors(Factors):
    """Row i of the matrix is bands[:, i], on the nodes i − 1, i, i + 1. `ends` holds the first and last rows
    instead, each on the three nodes from its end inwards. The factors overwrite `bands`.
    """

    def __init__(self, bands: np.ndarray, ends: np.ndarray) -> None:
        self.size, self._last_size = bands.shape[1], np.abs(bands[:, -2]).sum()
        self._mixes = []
        for end, row, neighbour, view in zip(ends, (0, -1), (1, -2), (bands, bands[::-1]), strict=True):
            # Give the end row its neighbour's size, and clear its third entry with that neighbour.
            scale = 2 * np.abs(view[:, neighbour]).sum() / (np.abs(end).sum() or 1)
            share = scale * end[2] / view[2, neighbour] if end[2] else 0.0
            view[:, row] = 0, *(scale * end - share * view[:, neighbour])[:2]
            self._mixes.append((row, neighbour, scale, share))
        diagonals = bands[0, 1:], bands[1], bands[2, :-1]
        *self._lu, self._zero_pivot = scipy.linalg.lapack.dgttrf(*diagonals, True, True, True)
        if self._zero_pivot:
            self._lu[1][self._lu[1] == 0] = _TINY_PIVOT * (self._last_size or 1)

    def solve(self, right: np.ndarray) -> np.ndarray:
        for row, neighbour, scale, share in self._mixes:
            right[row] = scale * right[row] - share * right[neighbour]
        return scipy.linalg.lapack.dgttrs(*self._lu, right, overwrite_b=True)[0]

    def magnitude(self, state: np.ndarray) -> np.ndarray:
        sizes = 2 * (np.abs(self._lu[1]) + np.abs(np.append(self._lu[2], self._last_size))) * state
        for row, _, scale, _ in self._mixes:
            sizes[row] /= scale or 1
        return sizes

    def null_vector(self, passes: int) -> np.ndarray | None:
        # Elimination leaves a singular chain with a last pivot near zero, which is far cheaper to see.
        is_sound = abs(self._lu[1][-1]) > 1e-7 * self._last_size and not self._zero_pivot
        return None if is_sound else super().null_vector(passes)


def _row_scales(sums: np.ndarray) -> np.ndarray:
    """Rows of equal size, so that pivoting does not depend on the units of an equation."""
    return 1 / np.where(sums > 0, sums, 1)
