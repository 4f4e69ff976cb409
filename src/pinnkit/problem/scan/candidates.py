"""Points at which a function may have a narrow feature: where its levels vanish, and where it is rough."""

import numpy as np

from pinnkit.problem.scan.signals import EDGE, Signals

SEED_LINES = 16
_LEVEL_SAMPLES = 2**13
_DENSE_LINE = 2**15
_DENSE_GRID = {2: 192, 3: 32}


def _most_points(width: int) -> int:
    """Each further column that is pinned about doubles the points that a feature's centre competes with."""
    return 4096 if width == 1 else 384 * 2 ** max(0, width - 3)


def _along(points: np.ndarray, column: int | np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each of K points moved to each of its `(K, n)` values along its column, as `(K·n, columns)`."""
    values = np.broadcast_to(values, (len(points), values.shape[-1]))
    is_moved = np.arange(points.shape[1]) == np.reshape(column, (-1, 1, 1))
    return np.where(is_moved, values[..., None], points[:, None]).reshape(-1, points.shape[1])


def _zeros_on_lines(signals: Signals, lines: np.ndarray, column: int, ranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where levels vanish, or come nearest to it: each event's line, its position, and how near that is."""
    count = int(max(_LEVEL_SAMPLES // len(lines), 64) + 1)
    grid = np.linspace(EDGE, 1 - EDGE, count)
    levels = signals.levels(_along(lines, column, grid)).reshape(-1, len(lines), count)
    sizes = np.nan_to_num(np.abs(levels), nan=np.inf, posinf=np.inf)
    padded = np.pad(sizes, ((0, 0), (0, 0), (1, 1)), constant_values=np.inf)
    is_event = (sizes < padded[..., :-2]) & (sizes <= padded[..., 2:]) & (sizes < sizes.max(axis=2, keepdims=True))
    if lines.shape[1] == 1:  # a dip that the grid resolves hides nothing, and leads to no other column
        is_event &= np.maximum(padded[..., :-2], padded[..., 2:]) > 1.05 * sizes
    # Of two roots that are close, only one may lie next to a least size.
    is_event[..., 1:] |= (levels[..., :-1] * levels[..., 1:] < 0) & ~is_event[..., :-1]
    which, line, index = np.nonzero(is_event)
    typical = np.median(sizes[..., ::8].reshape(len(sizes), -1), axis=1).clip(1e-300, 1e300)
    # A level that ignores the other columns has the same event on every line. Those take turns with the rest.
    alike = np.unique(np.column_stack([which, index, sizes[is_event]]), axis=0, return_inverse=True)[1]
    turns = np.argsort(np.argsort(alike, kind="stable")) - np.r_[0, np.bincount(alike).cumsum()][alike]
    order = np.lexsort((sizes[is_event] / typical[which], turns, -ranks[line]))[: _most_points(lines.shape[1])]
    which, line, centre, rows = which[order], line[order], grid[index[order]], np.arange(len(order))
    if not len(order):
        return line, centre, centre

    def closest(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Zoom in on the first change of sign from `low` towards `high`, or else on the least size."""
        for _ in range(10):
            values = np.linspace(low, high, 33, axis=1).clip(EDGE, 1 - EDGE)
            own = signals.levels(_along(lines[line], column, values)).reshape(-1, *values.shape)[which, rows]
            crosses = own[:, :-1] * own[:, 1:] < 0
            best = np.nan_to_num(np.abs(own), nan=np.inf, posinf=np.inf).argmin(axis=1)
            first, has_root = crosses.argmax(axis=1), crosses.any(axis=1)
            low = values[rows, np.where(has_root, first, (best - 1).clip(0))]
            high = values[rows, np.where(has_root, first + 1, (best + 1).clip(max=32))]
        return (low + high) / 2, np.where(has_root, 0, np.abs(own[rows, best]) / typical[which])

    # A dip through zero has a root on each side, so it is entered from both.
    which, line, rows, step = np.tile(which, 2), np.tile(line, 2), np.arange(2 * len(order)), grid[1] - grid[0]
    return line, *closest(np.r_[centre - step, centre + step], np.r_[centre + step, centre - step])


def _crossings(signals: Signals, points: np.ndarray, ranks: np.ndarray, column: int) -> tuple[np.ndarray, ...]:
    """The events on the lines through some points, and the middles of the short stretches between them."""
    keys = np.delete(points, column, axis=1).round(11)
    order = np.argsort(-ranks, kind="stable")
    kept = order[np.unique(keys[order], axis=0, return_index=True)[1]]
    lines, ranks = points[kept], ranks[kept]
    line, at, misses = _zeros_on_lines(signals, lines, column, ranks)
    ends = np.unique(line)
    on, marks = np.r_[line, ends, ends], np.r_[at, np.zeros(len(ends)), np.ones(len(ends))]
    order = np.lexsort((marks, on))
    on, marks = on[order], marks[order]
    is_short = (np.diff(on) == 0) & (np.diff(marks) > 1e-10) & (np.diff(marks) < 0.2)
    line, at = np.r_[line, on[1:][is_short]], np.r_[at, (marks[1:] + marks[:-1])[is_short] / 2]
    # A point ranks by how many columns have been pinned to reach it, and then by how near to zero its level is.
    ranks = np.floor(ranks[line]) + 1 + 0.5 / (1 + np.pad(np.nan_to_num(misses, nan=1e300), (0, is_short.sum())))
    return _along(lines[line], column, at[:, None]), ranks


def from_levels(signals: Signals, seeds: np.ndarray) -> np.ndarray:
    """Follows lines from the seeds, one column after another, so that it also finds where two levels meet."""
    width = seeds.shape[1]
    points, ranks = seeds, np.zeros(len(seeds))
    if signals.known.follows_fields:  # a field passes a value along whole sheets, which the first lines meet
        return np.concatenate([_crossings(signals, seeds, ranks, column)[0] for column in range(width)])
    first_hand = [_crossings(signals, seeds, ranks, column)[0] for column in range(1, width)]
    for column in [*range(width), *range(width - 1)]:
        found, own = _crossings(signals, points, ranks, column)
        first_hand += [found] * (points is seeds)
        points, ranks = np.concatenate([found, points]), np.r_[own, ranks]
        order = np.argsort(-ranks, kind="stable")
        kept = order[np.sort(np.unique(points[order].round(11), axis=0, return_index=True)[1])[: _most_points(width)]]
        points, ranks = points[kept], ranks[kept]
    return np.concatenate([points[ranks > 0], *first_hand])


def _roughness(values: np.ndarray) -> np.ndarray:
    """The fourth difference along the last axis, less what rounding could give."""
    sizes = np.abs(np.diff(values, 4)) - 1e-10 * np.abs(values[..., 2:-2])
    return np.nan_to_num(sizes, posinf=0.0, neginf=0.0).clip(0)


def _rough_spots(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """In `(signals, lines, n)` values, what stands out from its neighbours: its signal, line, first and last index."""
    sizes = np.pad(_roughness(values), ((0, 0), (0, 0), (2, 2)), mode="edge")
    blocks = sizes.reshape(*sizes.shape[:2], -1, 32)
    peaks, ranges = blocks.max(axis=3), np.ptp(np.nan_to_num(values, posinf=0, neginf=0), axis=(1, 2))[:, None, None]
    signal, line, block = np.nonzero(peaks > 1e-7 * ranges)
    suspects = blocks[signal, line, block]
    order = np.flatnonzero(suspects.max(axis=1, initial=0) > 30 * np.median(suspects, axis=1))
    order = order[np.argsort(-(peaks / ranges)[signal, line, block][order])][: 512 if values.shape[1] == 1 else 24]
    is_high = suspects[order] > 0.2 * suspects[order].max(axis=1, keepdims=True)
    first, last = is_high.argmax(axis=1), 31 - is_high[:, ::-1].argmax(axis=1)
    return signal[order], line[order], 32 * block[order] + first, 32 * block[order] + last


def _sharpened(signals: Signals, points: np.ndarray, signal: np.ndarray, column: np.ndarray, step: np.ndarray) -> None:
    """Move each point to the roughest place near it, for as long as finer steps leave that unresolved."""
    active, last = np.arange(len(points)), np.zeros(len(points))
    while len(active := active[step[active] > 1e-13]):
        start = (points[active, column[active]] - 4 * step[active]).clip(EDGE, 1 - EDGE - 8 * step[active])
        grid, rows = start[:, None] + step[active, None] * np.linspace(0, 8, 33), np.arange(len(active))
        values = signals(_along(points[active], column[active], grid)).reshape(-1, *grid.shape)[signal[active], rows]
        sizes = _roughness(values)
        is_rough = sizes.max(axis=1) > last[active] / 30  # a smooth signal's would fall 256-fold, and a kink's 4-fold
        active, grid, sizes = active[is_rough], grid[is_rough], sizes[is_rough]
        points[active, column[active]] = grid[np.arange(len(active)), sizes.argmax(axis=1) + 2]
        last[active], step[active] = sizes.max(axis=1), step[active] / 4


def unresolved(signals: Signals, points: np.ndarray) -> np.ndarray:
    """The points at which roughness does not fall as a smooth function's would, on ever finer stencils."""
    steps = 2.0 ** -np.arange(3, 34, 3)[:, None] * np.arange(-1, 4)
    is_kept = np.zeros(len(points), dtype=bool)
    for column in range(points.shape[1]) if len(points) else ():
        at = points[:, column, None, None]
        offsets = signals.spans[column] * steps * np.where(at < 0.5, 1, -1)
        offsets = offsets - offsets[..., :1] * (np.abs(at + offsets[..., :1] - 0.5) > 0.5 - EDGE)
        values = signals(_along(points, column, (at + offsets).reshape(len(points), -1))).reshape(-1, *offsets.shape)
        sizes = np.abs(np.diff(values, 4))[..., 0] - 1e-13 * np.abs(values).max(axis=-1)
        is_rough = ~(sizes[..., 1:] <= sizes[..., :-1].clip(0) / 1000) & ~np.isnan(values[..., 1:, :]).all(axis=-1)
        is_kept |= is_rough.any(axis=(0, 2))
    return points[is_kept]


def from_values(signals: Signals, seeds: np.ndarray) -> np.ndarray:
    """For functions whose operations cannot be watched: dense lines, and a grid, searched at several spacings."""
    width, spots = seeds.shape[1], []

    def search(units: np.ndarray, values: np.ndarray, column: int) -> None:
        """`units` is `(lines, n, columns)`."""
        signal, line, *ends = _rough_spots(values)
        step = units[0, 1, column] - units[0, 0, column]
        for index in (*ends, sum(ends) // 2):
            spots.append((units[line, index], signal, np.full(len(line), column), np.full(len(line), step)))

    for column in range(width):
        line = _along(seeds[:1], column, np.linspace(EDGE, 1 - EDGE, _DENSE_LINE // (1 if width == 1 else 4)))
        line[:, column] = signals.near(line)[:, column]
        values = signals(line)
        for stride in (1, 4, 16, 64, 256):
            search(line[None, ::stride], values[:, None, ::stride], column)
    if count := _DENSE_GRID.get(width):
        units = signals.near(np.stack(np.meshgrid(*[(np.arange(count) + 0.5) / count] * width, indexing="ij"), -1))
        values = signals(units.reshape(-1, width)).reshape(-1, *units.shape[:-1])
        for column in range(width):
            lines = np.moveaxis(values, 1 + column, -1).reshape(len(values), -1, count)
            search(np.moveaxis(units, column, -2).reshape(-1, count, width), lines, column)
    points, signal, columns, steps = map(np.concatenate, zip(*spots, strict=True))
    unsharpened = points.copy()
    _sharpened(signals, points, signal, columns, steps)
    # Between two jumps that are close lies a pulse.
    order = np.lexsort((points[np.arange(len(points)), columns], columns))
    before, after = points[order[:-1]], points[order[1:]]
    is_pair = ((before != after).sum(axis=1) == 1) & (np.abs(after - before).max(axis=1, initial=0) < 0.2)
    ends = np.where(np.arange(width) == columns[:, None], points.round(), points)
    return np.concatenate([points, unsharpened, (before + after)[is_pair] / 2, (points + ends) / 2])
