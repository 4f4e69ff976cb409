"""Points with their normals, and how closely they can be told apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Points:
    """`(N, width)` coordinates with their outward normals, which are zero away from a boundary."""

    coordinates: np.ndarray
    normals: np.ndarray

    @staticmethod
    def inside(coordinates: np.ndarray) -> Points:
        return Points(coordinates, np.zeros_like(coordinates))

    @staticmethod
    def concatenate(parts: Sequence[Points]) -> Points:
        return Points(np.concatenate([p.coordinates for p in parts]), np.concatenate([p.normals for p in parts]))

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: np.ndarray | slice) -> Points:
        return Points(self.coordinates[rows], self.normals[rows])


def magnitude(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The largest finite coordinate of each column."""
    return np.abs(np.nan_to_num(np.stack([low, high]), posinf=0.0, neginf=0.0)).max(axis=0)


def rounding_margin(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far a coordinate may miss a bound and still count as on it: single-precision rounding."""
    length = np.where(np.isfinite(high - low), high - low, 1.0)
    return np.minimum(2e-7 * np.maximum(magnitude(low, high), length), 1e-4 * length)
