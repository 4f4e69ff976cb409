"""How strongly each row responds to a smooth change of the fields in its piece."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinnkit.decomposition import Spread, pieces_of
from pinnkit.model import Branch
from pinnkit.objective import Batch
from pinnkit.optim import Entries
from pinnkit.problem import Constraint, Problem

_BALANCING_STEPS = 10
_MOST_STRETCH = 1e3  # rounding allows no more


@dataclass(frozen=True)
class Group:
    """A constraint at its points, whose residuals fill `rows`, one component after another."""

    batch: Batch
    spread: Spread
    rows: slice

    @property
    def constraint(self) -> Constraint:
        return self.batch.constraint


class _Changes:
    """Smooth changes of one network's fields: random weights that fall with the units' order.

    Units are sorted into `kinds` by their degree along each axis, up to one below the equations' order along it.
    """

    def __init__(self, problem: Problem, branch: Branch) -> None:
        self.pieces = pieces = pieces_of(branch)
        self.orders = np.array([[problem.order(f, c) for c in range(pieces.inputs)] for f in branch.fields])
        degrees = pieces.layer.harmonics.T.cpu().numpy().clip(max=(self.orders.max(axis=0) - 1).clip(0))
        self.kinds, numbers = np.unique(degrees, axis=0, return_inverse=True)
        decay = (1.0 + np.arange(len(degrees))) ** (-8 / pieces.inputs)
        self._squares = pieces.weights.new_tensor(decay * (numbers == np.arange(len(self.kinds))[:, None]))

    def response(self, entries: Entries) -> np.ndarray:
        """`(lines, fields, kinds)` mean squares."""
        squares = entries.block.T.square().unflatten(0, (-1, self._squares.shape[1]))
        return (self._squares @ squares).permute(2, 0, 1).cpu().numpy()

    def sizes(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the `(equations, pieces, fields, kinds)` responses: the squared unit of each field in each piece, and
        the squared size there of each kind of change.
        """
        units = _balanced(totals.sum(axis=3))
        shares = totals * units[..., None]
        shares = (shares / shares.sum(axis=(2, 3), keepdims=True).clip(1e-300)).sum(axis=0)
        # Across a thin piece a field varies less than along it, by the `stretch` at which the equations balance.
        # Otherwise a flux through it would count for as little as its thickness.
        ratios = shares.sum(axis=2, keepdims=True) / (shares @ (self.kinds == 0)).clip(1e-300)
        stretch = np.minimum(ratios ** (0.5 / self.orders.clip(1)), 2 / self.pieces.partition.sizes[:, None]) / 2
        powers = np.minimum(self.kinds, (self.orders[:, None] - 1).clip(0))
        factors = (stretch.clip(1)[:, :, None] ** powers).prod(axis=3).clip(max=_MOST_STRETCH)
        return units, units[..., None] / factors**2


def _balanced(totals: np.ndarray) -> np.ndarray:
    """From `(equations, pieces, fields)` responses, the squared units in which the fields count alike in each piece.

    A pressure, for one, must grow as a piece shrinks to matter as much as a velocity. This is Sinkhorn's iteration.
    """
    units = np.ones(totals.shape[1:])
    for _ in range(_BALANCING_STEPS * (units.shape[1] > 1)):
        shares = totals * units
        shares = (shares / shares.sum(axis=2, keepdims=True).clip(1e-300)).sum(axis=0)
        units = units / np.where(shares > 1e-30, shares, 1)
    return units / units[:, [np.log(units).mean(axis=0).argmin()]]


def responses(
    problem: Problem, groups: Sequence[Group], by_group: Sequence[list[Entries]], networks: dict[int, Branch]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Each row's mean square, and the fields' units. Those are keyed, as `networks` are, by their first column."""
    changes = {first: _Changes(problem, branch) for first, branch in networks.items()}
    squares, found, totals = np.zeros(groups[-1].rows.stop), [], {first: dict[int, np.ndarray]() for first in networks}
    for group, entries in ((group, own) for group, listed in zip(groups, by_group, strict=True) for own in listed):
        if entries.owners is None:
            np.add.at(squares, entries.rows, entries.block.square().sum(dim=1).cpu().numpy())
            continue
        own = changes[entries.first]
        found.append((entries, response := own.response(entries)))
        if group.constraint.kind == "equation":
            top = entries.rows[0] - (entries.rows[0] - group.rows.start) % len(group.batch)
            total = totals[entries.first].setdefault(top, np.zeros((entries.count, *response.shape[1:])))
            np.add.at(total, entries.owners, response)
    units, sizes = {}, {}
    for first, own in changes.items():
        none = np.zeros((*own.pieces.weights.shape[:2], len(own.kinds)))
        units[first], sizes[first] = own.sizes(np.stack([none, *totals[first].values()]))
    for entries, response in found:
        np.add.at(squares, entries.rows, (response * sizes[entries.first][entries.owners]).sum(axis=(1, 2)))
    return squares, units
