"""Which row of the discrete system each condition takes, and the rows that join the pieces of a cut axis.

Every equation has a row at every node. Along an axis, an equation of order m gives up the m rows nearest
the ends, and the conditions on that axis take them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pinnkit.geometry import Points
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.faces import Faces
from pinnkit.reference.grid import Grid
from pinnkit.reference.statement import Residual, Statement, trial_points

_TOLERATED_OVERLAP = 0.1  # the share of a face where two places may overlap, as slivers at their borders do


@dataclass(frozen=True)
class Seam:
    """In `rows`, a field's derivative along an axis is the same at the nodes `before` cuts as just after."""

    field: int
    axis: int
    order: int
    before: np.ndarray
    rows: np.ndarray

    def entries(self, grid: Grid) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The Jacobian's rows, columns and values."""
        orders = np.zeros(max(grid.columns) + 1, dtype=int)
        orders[grid.columns[self.axis]] = self.order
        for sign, nodes in ((1, self.before), (-1, self.before + grid.strides[self.axis])):
            columns, weights = grid.derivative(orders.tolist(), nodes)
            yield self.rows.repeat(columns.shape[1]), columns.ravel() + self.field * grid.size, sign * weights.ravel()


def seams_along(statement: Statement, grid: Grid, axis: int, given_up: np.ndarray) -> Iterator[Seam]:
    """An equation of order m keeps its field and m − 1 derivatives continuous, in the m rows nearest each cut.

    `given_up[equation, side]` counts the rows that conditions take at the ends. An odd row goes to the end that
    has more, so that every piece gives up m rows.
    """
    line, stride = grid.lines[axis], grid.strides[axis]
    lasts = np.arange(1, line.pieces) * (line.size // line.pieces) - 1
    before = (grid.face(axis) + stride * lasts[:, None]).ravel()
    for equation, (field, orders) in enumerate(zip(*statement.pairing(grid.columns[axis]), strict=True)):
        for order in range(orders if len(before) else 0):
            is_after = (order % 2 == 0) == (given_up[equation, 0] >= given_up[equation, 1])
            layer = 1 + order // 2 if is_after else -(order // 2)
            rows = equation * grid.size + before + layer * stride
            yield Seam(statement.fields.index(field), axis, order, before, rows)


@dataclass(frozen=True)
class Claim:
    """A condition at some points, and its rows. `nodes` is None for points between the nodes."""

    condition: Residual
    points: Points
    nodes: np.ndarray | None
    rows: np.ndarray
    rank: tuple[int, ...] = ()
    column: int = -1  # the one that its face lies across


@dataclass(frozen=True)
class _Request:
    """A condition that still needs a row on the `waiting` grid lines."""

    condition: Residual
    side: int
    waiting: np.ndarray
    site: Points | None = None


class Layout:
    """`claims` place the conditions and `seams` join pieces; `free[equation, node]` marks the equations' rows.

    A condition at a single point that finds no row, such as the pin of a Neumann problem, adds a row of its
    own. It also adds an unknown: the size of a source in equation `pinned[i]`, which tends to zero.
    """

    def __init__(self, statement: Statement, grid: Grid, conditions: list[Residual]) -> None:
        self.statement, self.grid = statement, grid
        self.free = np.ones((len(statement.fields), grid.size), dtype=bool)
        self.claims: list[Claim] = []
        self.seams: list[Seam] = []
        self.pinned: list[int] = []
        self._width = statement.problem.axes.width
        wrapped = [c for c, line in zip(grid.columns, grid.lines, strict=True) if line.wraps]
        shifts = {c: c.constraint.shift for c in conditions}
        conditions = [c for c, shift in shifts.items() if shift is None or not shift[wrapped].any()]
        conditions.sort(key=Residual.order)
        self._sites = {c: _sites(c) for c in conditions}
        self._unused = dict.fromkeys(c for c in conditions if not self._sites[c])
        claims: list[Claim] = []
        for axis, line in enumerate(grid.lines):
            if not line.wraps:
                claims += self._share_axis(Faces(statement, grid, axis), conditions)
        if self._width > 1 or wrapped:
            for condition, sites in self._sites.items():
                for site in sites:
                    self._pin(condition, site)
        for condition in self._unused:
            raise OutOfReach(
                f"Term {condition.constraint.name!r} holds neither on a face of the box that the grid can "
                "resolve nor at a single point. Raise n if its place is small; otherwise use pk.solve."
            )
        self._settle(claims)

    def _requests(self, faces: Faces, conditions: list[Residual]) -> list[_Request]:
        requests = []
        for condition in conditions:
            if self._width == 1:
                for site in self._sites[condition]:
                    side = int(site.coordinates[0, 0] > (faces.domain.low[0] + faces.domain.high[0]) / 2)
                    requests.append(_Request(condition, side, np.ones(1, dtype=bool), site))
            elif not self._sites[condition] and condition.constraint.place.dimension == self._width - 1:
                for side in (0, 1):
                    if (held := faces.held(condition.constraint, side)).any():
                        requests.append(_Request(condition, side, held))
                        self._unused.pop(condition, None)
        return requests

    def _share_axis(self, faces: Faces, conditions: list[Residual]) -> list[Claim]:
        partners, orders = self.statement.pairing(faces.column)
        requests, claims = self._requests(faces, conditions), []
        covered = np.zeros((2, faces.count), dtype=bool)
        for request in requests:
            covered[request.side] |= request.waiting
        given_up = np.zeros((len(orders), 2, faces.count), dtype=np.intp)
        # A condition prefers its own field's equation at its own end. The far end serves the second
        # condition of an initial-value problem; a surplus row serves a value stated where the flow leaves.
        for choice in ("own", "any", "far", "surplus")[: 3 if self._width == 1 else 4]:
            for request in requests:
                condition, side = request.condition, request.side ^ (choice == "far")
                for e in sorted(range(len(orders)), key=lambda e: -condition.order(partners[e], faces.column)):
                    if not request.waiting.any() or (choice == "own" and condition.order(partners[e]) < 0):
                        break
                    depth = given_up[e, side].copy()
                    has_room = (given_up[e].sum(axis=0) < orders[e]) & (2 * depth < orders[e])
                    served = request.waiting & (depth == 0 if choice == "surplus" else has_room)
                    if served.any():
                        rows = e * self.grid.size + faces.nodes(side, depth)[served]
                        is_time = faces.column == self.statement.time
                        rank = (choice == "far", int(depth[served].max()), condition.order(), is_time)
                        claims.append(Claim(condition, *_location(faces, request, served), rows, rank, faces.column))
                        given_up[e, side] += served
                        request.waiting[served] = False
        self.seams += seams_along(self.statement, self.grid, faces.axis, given_up.sum(axis=2))
        faces.require_enough((orders[:, None] - given_up.sum(axis=1)).clip(0).sum(axis=0), covered)
        for request in requests:
            if request.site is not None and request.waiting.all():
                self._pin(request.condition, request.site)
            elif request.waiting[faces.inner].mean() > _TOLERATED_OVERLAP:
                raise OutOfReach(
                    f"Term {request.condition.constraint.name!r} is one condition more than the equations "
                    f"can take along {faces.domain.axes.labels[faces.column]}. Keep the terms' places apart "
                    "with on=, or use pk.solve."
                )
        return claims

    def _pin(self, condition: Residual, site: Points) -> None:
        if len(self.grid.lines) < self._width:
            raise OutOfReach(
                f"Term {condition.constraint.name!r} holds at a single point and moment, which a march "
                "through time cannot impose. Use chebyshev or pk.solve."
            )
        self.claims.append(Claim(condition, site, None, np.array([self.free.size + len(self.pinned)])))
        self.pinned.append(int(np.argmax([condition.order(f) for f in self.statement.pairing(None)[0]])))

    def _settle(self, claims: list[Claim]) -> None:
        """Where faces meet, the lowest rank keeps a row, and no value is stated twice."""
        free, stated = self.free.reshape(-1), dict[frozenset, np.ndarray]()
        owners = np.full(self.grid.size, -1, dtype=np.int8)
        seams, self.seams = self.seams, []
        for claim in sorted(claims, key=lambda claim: claim.rank):
            if claim.rank[0]:  # a condition in a row at the far end gives way to the seams there
                self._join(seams)
            kept, reads, nodes = free[claim.rows], claim.condition.reads, claim.nodes
            if nodes is not None and self.statement.order() == 1 and claim.column != self.statement.time:
                # In a flux form, a face's values fix the flux along it, so an edge goes to one face.
                kept &= np.isin(owners[nodes], (-1, claim.column))
                owners[nodes[kept]] = claim.column
            if nodes is not None and len(reads) == 1 and claim.condition.constraint.shift is None:
                is_stated = stated.setdefault(reads, np.zeros(self.grid.size, dtype=bool))
                kept &= ~is_stated[nodes]
                is_stated[nodes[kept]] = True
            if kept.any():
                free[claim.rows[kept]] = False
                nodes = None if nodes is None else nodes[kept]
                self.claims.append(replace(claim, points=claim.points[kept], nodes=nodes, rows=claim.rows[kept]))
        self._join(seams)

    def _join(self, seams: list[Seam]) -> None:
        """Give the seams those of their rows that are still free."""
        free = self.free.reshape(-1)
        for seam in seams:
            if (kept := free[seam.rows]).any():
                free[seam.rows] = False
                self.seams.append(replace(seam, before=seam.before[kept], rows=seam.rows[kept]))


def _sites(condition: Residual) -> list[Points]:
    """The single points of a condition, or none if it holds along a line or over a surface."""
    constraint = condition.constraint
    is_listed = constraint.fixed is not None and (constraint.names.axes.width == 1 or len(constraint.fixed) == 1)
    if constraint.place.dimension and not is_listed:
        return []
    points = trial_points(constraint)
    return [points[i : i + 1] for i in np.unique(points.coordinates, axis=0, return_index=True)[1]]


def _location(faces: Faces, request: _Request, served: np.ndarray) -> tuple[Points, np.ndarray | None]:
    points, site = faces.points[request.side], request.site
    if site is not None and (np.abs(site.coordinates - points.coordinates) > faces.domain.margin).any():
        return site, None
    return points[served], faces.nodes(request.side)[served]
