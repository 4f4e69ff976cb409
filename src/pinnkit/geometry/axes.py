"""Named axes and the columns that they take in an array of points."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from pinnkit.geometry.spelling import ByName, as_declared, identifier

TIME = "t"


def as_floats(values: Any) -> np.ndarray:
    """A float64 array from a number, list, array, pandas column or tensor."""
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().numpy()
    if np.iscomplexobj(values):
        raise TypeError("The values are complex. State a complex field as two real ones.")
    return np.asarray(values, dtype=np.float64)


class Axes(Mapping[str, int | slice]):
    """Maps each axis to its column, or to a slice of columns for a vector axis.

    Space is every axis but time and the `parameters`. An axis is found by any spelling that Python reads alike.
    """

    def __init__(self, sizes: Mapping[str, int | None], parameters: Iterable[str] = ()) -> None:
        self.sizes, self.parameters = ByName(sizes), frozenset(as_declared(p, sizes) for p in parameters) & set(sizes)
        self._index = ByName[int | slice]()
        self.labels: list[str] = []
        for name, size in sizes.items():
            start = len(self.labels)
            self._index[name] = start if size is None else slice(start, start + size)
            self.labels += [name] if size is None else [f"{name}[{i}]" for i in range(size)]
        if len(set(map(identifier, sizes))) < len(sizes):
            raise ValueError(f"Python reads two of the axes {list(sizes)} as the same name. Rename one.")
        self.width = len(self.labels)
        self.parameter_columns = tuple(c for name in self if name in self.parameters for c in self.columns(name))
        self.space_columns = tuple(c for n in self if n != TIME and n not in self.parameters for c in self.columns(n))

    def __getitem__(self, name: str) -> int | slice:
        return self._index[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def is_vector(self, name: str) -> bool:
        return isinstance(self[name], slice)

    def columns(self, name: str) -> tuple[int, ...]:
        index = self[name]
        return tuple(range(index.start, index.stop)) if isinstance(index, slice) else (index,)

    def columns_in(self, other: "Axes") -> list[int]:
        """Where these axes lie among the columns of `other`."""
        return [column for name in self for column in other.columns(name)]

    def merged(self, other: "Axes") -> "Axes":
        """These axes, then those that only `other` has."""
        sizes = {as_declared(name, self): size for name, size in other.sizes.items()}
        return Axes(self.sizes | sizes, self.parameters | other.parameters)

    def split(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The coordinates of `(N, width)` points by axis name."""
        return ByName({name: points[:, index] for name, index in self.items()})

    def join(
        self, coordinates: Mapping[str, Any], fill: np.ndarray | None = None
    ) -> tuple[np.ndarray, tuple[int, ...]]:
        """Broadcast named coordinates into `(N, width)` points; also return the broadcast shape.

        An axis that is left out takes its value from `fill`, or is an error without it.
        """
        given = list(coordinates)
        coordinates = {as_declared(name, self): coordinates[name] for name in given}
        is_missing = fill is None and len(coordinates) < len(self)
        if is_missing or len(coordinates) < len(given) or set(coordinates) - set(self):
            raise TypeError(f"Give the coordinates {', '.join(self)} by name; got {given}.")
        blocks = []
        for name, index in self.items():
            block = as_floats(coordinates[name] if name in coordinates or fill is None else fill[index])
            size = len(self.columns(name))
            if not self.is_vector(name):
                block = block[..., None]
            elif block.shape[-1:] != (size,):
                raise ValueError(f"The vector axis {name} needs shape (..., {size}); got {block.shape}.")
            blocks.append(block)
        try:
            shape = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        except ValueError:
            shapes = {name: block.shape[:-1] for name, block in zip(self, blocks, strict=True)}
            raise ValueError(
                f"The coordinates do not broadcast: {shapes}. For a grid, pass x[:, None] and y[None, :]."
            ) from None
        points = np.concatenate([np.broadcast_to(b, (*shape, b.shape[-1])) for b in blocks], axis=-1)
        return points.reshape(-1, self.width), shape
