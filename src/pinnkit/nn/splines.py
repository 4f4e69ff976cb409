"""B-splines with their derivatives, on knots that may differ from input to input, and new knots for them."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import is_tracing

_EVEN_SHARE = 0.3  # of the knots go by length and the rest by the data, so that no cell is empty or vast


def continued(knots: np.ndarray, count: int) -> np.ndarray:
    """Knots with `count` more at each end, at the spacing there."""
    steps = np.arange(1, count + 1)
    before = knots[..., :1] - (knots[..., 1:2] - knots[..., :1]) * steps[::-1]
    after = knots[..., -1:] + (knots[..., -1:] - knots[..., -2:-1]) * steps
    return np.concatenate([before, knots, after], axis=-1)


def _cell_polynomials(knots: np.ndarray, degree: int) -> np.ndarray:
    """[..., cell, p, j] is the coefficient of sᵖ in the j-th spline that is alive on a cell, where s runs from 0 to 1.

    This is the Cox-de Boor recursion, run once on polynomials instead of at every point.
    """
    near = continued(knots, degree)[..., np.arange(knots.shape[-1] - 1)[:, None] + np.arange(2 * degree + 2)]
    near = (near - near[..., degree, None]) / (near[..., degree + 1, None] - near[..., degree, None])
    table = np.zeros((*near.shape[:-1], degree + 1, degree + 1))
    table[..., 0, 0] = 1
    for level in range(1, degree + 1):
        left, right = near[..., None, degree - level + 1 : degree + 1], near[..., None, degree + 1 : degree + level + 1]
        lower = table[..., :level] / (right - left)
        times_s = np.roll(lower, 1, axis=-2)
        table[..., :level] = right * lower - times_s
        table[..., 1 : level + 1] += times_s - left * lower
    return table


class Splines:
    """The `grid + degree` B-splines of each input. `knots` has a row per input: the cells' ends, and `degree` more
    on each side.

    Further out, more splines join the outermost one. A sum of them therefore levels off smoothly at its last
    coefficient.
    """

    def __init__(self, knots: np.ndarray, degree: int) -> None:
        self.knots, self.degree = knots, degree
        self.grid = knots.shape[1] - 2 * degree - 1
        self.count = self.grid + degree
        self.low, self.high = knots[:, degree], knots[:, degree + self.grid]
        widths = np.diff(knots)
        self.is_uniform = bool(np.ptp(widths) <= 1e-13 * widths.max() and not np.ptp(knots[:, 0]))
        self._constants: dict[Hashable, Tensor] = {}

    def __reduce__(self) -> tuple:
        return Splines, (self.knots, self.degree)  # a copy or a pickle holds no tensors of a device

    def constant(self, name: Hashable, like: Tensor, make: Callable[[], np.ndarray]) -> Tensor:
        """A table that depends on the knots alone. It is kept, because each upload would make the host wait."""
        if torch.compiler.is_compiling() or torch.jit.is_tracing() or is_tracing():  # their tensors must not stay
            return like.new_tensor(make())
        if (key := (name, like.device, like.dtype)) not in self._constants:
            with torch.inference_mode(False):  # so that training can use it later
                self._constants[key] = torch.tensor(make(), dtype=like.dtype, device=like.device)
        return self._constants[key]

    @staticmethod
    def uniform(inputs: int, grid: int, degree: int, low: float, high: float) -> "Splines":
        return Splines(np.tile(low + (high - low) * np.arange(-degree, grid + degree + 1) / grid, (inputs, 1)), degree)

    @cached_property
    def _polynomials(self) -> np.ndarray:
        if self.is_uniform:
            return _cell_polynomials(np.arange(2.0), self.degree)[0]
        return _cell_polynomials(self.knots, self.degree).reshape(-1, self.degree + 1, self.degree + 1)

    def _locate(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        """Each value's cell, its position within it from 0 to 1, and the cell's width."""
        cells = self.knots.shape[1] - 1
        if self.is_uniform:
            width = float(self.high[0] - self.low[0]) / self.grid
            position = ((x - float(self.knots[0, 0])) / width).clamp(0, cells)
            cell = position.detach().nan_to_num().floor().clamp(max=cells - 1)
            return cell, position - cell, width
        knots = self.constant("knots", x, lambda: self.knots)
        rows = x.detach().reshape(-1, len(knots)).T.contiguous()
        cell = (torch.searchsorted(knots, rows, right=True) - 1).clamp(0, cells - 1)
        left, right = (knots.gather(1, cell + side).T.reshape(x.shape) for side in (0, 1))
        return cell.T.reshape(x.shape), ((x - left) / (right - left)).clamp(0, 1), right - left

    def __call__(self, x: Tensor, order: int = 0, extra: Sequence[Tensor] = ()) -> Sequence[Tensor]:
        """The splines at `(..., inputs)` values, then their derivatives, each with shape `(*x.shape, count + 1)`.

        The last slot holds the `extra` function and its derivatives, which have shape `(*x.shape, 1)`.
        """
        cell, local, width = self._locate(x)
        if is_tracing():
            return self._by_masks(cell[..., None], local[..., None], width, extra)
        pieces = self._pieces(cell.long(), local, width, order)
        slots = (cell.long()[..., None] + torch.arange(-self.degree, 1, device=x.device)).clamp(0, self.count - 1)
        out = pieces.new_zeros(*pieces.shape[:-1], self.count + 1)
        # The outermost slots get several pieces, which a GPU would add in no fixed order if it got them at once.
        for slot, piece in [(slots, pieces)] if x.is_cpu else zip(slots.split(1, -1), pieces.split(1, -1), strict=True):
            out.scatter_add_(-1, slot.expand_as(piece), piece)
        if extra:
            out[..., -1:] = torch.stack(list(extra))
        return out.unbind()

    def _table(self, cell: Tensor, like: Tensor) -> Tensor:
        """The polynomials of each value's cell, on uneven knots."""
        first = torch.arange(len(self.knots), device=cell.device) * (self.knots.shape[1] - 1)
        return self.constant("polynomials", like, lambda: self._polynomials)[cell + first]

    def _pieces(self, cell: Tensor, local: Tensor, width: Tensor | float, order: int) -> Tensor:
        """The `degree + 1` splines that are alive at each value, along the last axis, for each derivative."""
        powers = [torch.ones_like(local)]
        for _ in range(self.degree):
            powers.append(powers[-1] * local)
        table = self.constant(order, local, lambda: self._derivatives(order, width))
        pieces = (torch.stack(powers).flatten(1).T @ table).unflatten(1, local.shape)
        if isinstance(width, float):
            return pieces
        monomials = pieces * torch.stack([width**-n for n in range(order + 1)])[..., None]
        return (monomials.movedim(0, -2) @ self._table(cell, local)).movedim(-2, 0)

    def _derivatives(self, order: int, width: Tensor | float) -> np.ndarray:
        """[n] carries monomials to their n-th derivatives or, if all cells have one width, to those of the pieces."""
        size, orders = self.degree + 1, np.arange(order + 1)
        slopes = np.stack([np.eye(size, k=n) * [math.perm(p, n) for p in range(size)] for n in range(order + 1)])
        return slopes @ self._polynomials / width ** orders[:, None, None] if isinstance(width, float) else slopes

    def _by_masks(self, cell: Tensor, local: Tensor, width: Tensor | float, extra: Sequence[Tensor]) -> list[Tensor]:
        """The same as scattering the pieces, in a form that the compiler vectorises: each slot picks its polynomial."""
        slot = torch.arange(self.count + 1, dtype=cell.dtype, device=cell.device)
        alive = [(cell + (j - self.degree)).clamp(0, self.count - 1) == slot for j in range(self.degree + 1)]
        masks = [mask.to(local.dtype) for mask in alive]
        if isinstance(width, float):
            table = self._polynomials.tolist()
        else:
            table, width = self._table(cell[..., 0], local).movedim((-2, -1), (0, 1))[..., None], width[..., None]
        terms, out = [sum(mask * entry for mask, entry in zip(masks, row, strict=True)) for row in table], []
        for n, last in enumerate(extra):
            value = torch.zeros_like(masks[0])
            for power in range(self.degree, n - 1, -1):
                value = value * local + terms[power] * math.perm(power, n)
            out.append(torch.where(slot == self.count, last, value * width**-n))
        return out

    def at(self, x: np.ndarray) -> np.ndarray:
        """The `(inputs, N, count)` values at `(N, inputs)` points."""
        return self(torch.tensor(x, device="cpu"))[0][..., :-1].numpy().swapaxes(0, 1)


def _refined_knots(knots: np.ndarray, degree: int, extra: int, values: np.ndarray) -> np.ndarray:
    """One input's knots with `extra` more cells. Every old knot stays, so the old splines are sums of the new."""
    first, last = degree, len(knots) - 1 - degree
    knots, first, last = continued(knots, extra), first + extra, last + extra
    widths = np.diff(knots)
    mass = np.histogram(values.clip(knots[0], knots[-1]), knots)[0] / max(len(values), 1)
    needs = (1 - _EVEN_SHARE) * mass + _EVEN_SHARE * widths / (knots[last] - knots[first])
    parts = np.ones(len(widths), dtype=int)
    for _ in range(extra):
        coarsest = first + int(np.argmax((needs / parts)[first:last].round(12)))
        # Values beyond the grid have no cell of their own, so they count for more.
        claims = [needs[coarsest] / parts[coarsest], 3 * mass[:first].sum(), 3 * mass[last:].sum()]
        choice = np.argmax(claims)
        parts[coarsest] += choice == 0
        first, last = first - (choice == 1), last + (choice == 2)
    cells = range(first - degree, last + degree)
    pieces = [np.linspace(knots[cell], knots[cell + 1], parts[cell], endpoint=False) for cell in cells]
    return np.append(np.concatenate(pieces), knots[cells.stop])


def refined(splines: Splines, grid: int, inputs: np.ndarray) -> Splines:
    """More cells: the widest are split or, given `(N, inputs)` values, those that hold the most."""
    rows = zip(splines.knots, inputs.T, strict=True)
    knots = np.stack([_refined_knots(k, splines.degree, grid - splines.grid, v) for k, v in rows])
    return Splines(knots, splines.degree)


def adapted(splines: Splines, grid: int, inputs: np.ndarray) -> Splines:
    """Cells that span the inputs, and are narrower where they are dense. A constant input keeps its range."""
    shares, is_constant = np.linspace(0, 1, grid + 1), np.ptp(inputs, axis=0) <= 1e-6 * (splines.high - splines.low)
    even = np.linspace(inputs.min(axis=0), inputs.max(axis=0), grid + 1)
    ends = _EVEN_SHARE * even + (1 - _EVEN_SHARE) * np.quantile(inputs, shares, axis=0)
    ends = np.where(is_constant, np.linspace(splines.low, splines.high, grid + 1), ends)
    return Splines(continued(ends.T, splines.degree), splines.degree)


def transfer(old: Splines, new: Splines, inputs: np.ndarray) -> np.ndarray:
    """The `(inputs, new.count, old.count)` least-squares map between coefficients. It favours the given values.

    Points in every cell keep it well posed, however few of the values a cell holds.
    """
    within = (np.arange(new.degree + 2) + 0.5) / (new.degree + 2)
    even = (new.knots[:, :-1, None] + np.diff(new.knots)[..., None] * within).reshape(len(new.knots), -1).T
    points = np.concatenate([even, inputs[:: 1 + len(inputs) // 4096]])
    weights = np.where(np.arange(len(points)) < len(even), 1e-4, 1.0)[:, None]
    pairs = zip(new.at(points), old.at(points), strict=True)
    return np.stack([np.linalg.lstsq(weights * to, weights * source)[0] for to, source in pairs])
