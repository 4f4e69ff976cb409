"""A place where the known data vary too fast for evenly spread points to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["peak", "jump", "kink", "corner"]

# The width that stands for none at all, as a share of the axis.
SHARP = 1e-9


@dataclass(frozen=True, eq=False)
class Feature:
    """A narrow feature of the term named `term`.

    kind: a "peak" is any narrow bump, pulse or ramp. A pulse has a "jump" at each side as well.
    centres: `(K, columns)` points on it. One that is oblique or curved has several.
    widths: about half its length along each column: infinite where it extends along that, and `SHARP` across a jump.
    is_sharp: the columns across which it has no width.
    description: what it is, in words.
    pinned: the columns that its term's place is flat across.
    share: for a thin oblique sheet, the share of the place's cross-section that the line through each centre stands
        for. The sheet is crossed along the column `across`.
    has_unlisted: whether its function has more narrow features than a scan lists.
    """

    term: str
    kind: Kind
    centres: np.ndarray
    widths: np.ndarray
    is_sharp: np.ndarray
    labels: Sequence[str]
    description: str
    pinned: np.ndarray | bool = False
    share: float = 0.0
    across: int = 0
    has_unlisted: bool = False

    def __str__(self) -> str:
        finite = np.isfinite(self.widths)
        where = position(self.labels, self.centres[0], finite, self.widths * (1 if self.kind == "peak" else 100))
        return f"{self.description} {'at' if len(self.centres) == 1 else 'along a curve through'} {where}"

    __repr__ = __str__


def position(labels: Sequence[str], point: np.ndarray, shown: np.ndarray, precision: np.ndarray) -> str:
    """The `shown` coordinates of a point, rounded to a tenth of their `precision` or to seven digits."""
    texts = []
    for column in np.flatnonzero(shown).tolist():
        decimals = 1 - int(np.floor(np.log10(precision[column] + 1e-300)))
        texts.append(f"{labels[column]} = {round(float(point[column]), decimals) + 0.0:.7g}")
    return ", ".join(texts)
