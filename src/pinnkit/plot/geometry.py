"""A domain with the points of each term and the outward normals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pinnkit.geometry import Domain, Points
from pinnkit.inference.result import Result
from pinnkit.objective import default_count
from pinnkit.plot.canvas import BESIDE, Axes, label, legend, new_figure
from pinnkit.plot.section import Section
from pinnkit.plot.view import column_of, is_to_scale, shown_columns, window
from pinnkit.problem import Setting, find_focus

_ROWS, _BOUNDARY_POINTS, _MOST_POINTS, _ARROWS = 1000, 250, 20_000, 64
_ARROW_LENGTH, _MARGIN = 0.06, 0.09  # as shares of the view


def domain(problem: Setting | Domain, /, along: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """A domain, or a problem before training: the points of each term, and arrows for the outward normals.

    along: one to three axes to project on. By default those of space; a single one is joined by the others.
    """
    if isinstance(problem, Domain):
        problem = Setting(problem, [], {})
        problem.centre, problem.spread, _ = find_focus(problem.domain, None, [])
    if not isinstance(problem, Setting):
        raise TypeError(
            f"plot.domain needs a problem or a domain; got {type(problem).__name__}. "
            "For the points that a solution was trained on, use pk.plot.points."
        )
    return _scatter(problem, dict(_drawn(problem)), along, ax, "")


def points(solution: Result, /, ax: Axes | None = None, along: Sequence[str] | None = None) -> Axes:
    """The last training points of each term, projected as `domain` does."""
    if not solution.snapshot.points:
        raise ValueError("A loaded solution keeps no training points. Use pk.plot.domain(problem) to draw new ones.")
    trained = solution.snapshot.points.items()
    clouds = {c.label: Points.inside(c.readings.coordinates if c.readings else own) for c, own in trained}
    return _scatter(solution.problem, clouds, along, ax, "training points")


def _drawn(problem: Setting) -> Iterator[tuple[str, Points]]:
    rng = np.random.default_rng(0)
    if not problem.constraints:
        yield "inside", problem.sample(_ROWS, rng)
        yield "boundary", problem.sample(_BOUNDARY_POINTS, rng, problem.domain.boundary)
    for c in problem.constraints:
        if c.kind != "integral":  # its points are a quadrature rule, and would hide the others
            count = min(c.count or default_count(problem, c, _ROWS), _MOST_POINTS)  # type: ignore[arg-type]
            own = c.fixed or problem.sample(count, rng, c.place, c.samplers)
            partners = [] if c.shift is None else [Points(own.coordinates + c.shift, -own.normals)]
            yield c.label, Points.concatenate([own, *partners])


def _columns(problem: Setting, along: Sequence[str] | None, ax: Axes | None) -> list[int]:
    most = 3 if ax is None or ax.name == "3d" else 2
    if along is None:
        space = problem.axes.space_columns
        is_enough = len(space) >= (2 if ax is None else most)
        columns = shown_columns(problem.axes, space if is_enough else range(problem.axes.width), most)
    else:
        columns = [column_of(problem.axes, name) for name in ([along] if isinstance(along, str) else along)]
    if not 1 <= len(set(columns)) == len(columns) <= most or (ax is not None and most == 3 != len(columns)):
        raise ValueError(
            f"Cannot show the axes {[problem.axes.labels[c] for c in columns]}. along= needs one or two different "
            'axes for a flat ax, and three for one made with projection="3d".'
        )
    return columns


def _scatter(problem: Setting, clouds: Mapping[str, Points], along: Sequence[str] | None, ax: Any, title: str) -> Axes:
    columns = _columns(problem, along, ax)
    if ax is None:
        figure = new_figure(6.4, 4.6 if len(columns) > 1 else 2.4)
        ax = figure.add_subplot(projection="3d" if len(columns) == 3 else None)
    low, high = (corner[columns] for corner in window(problem, [problem.domain]))
    to_scale = is_to_scale(problem, columns, high - low)
    size = np.full(len(columns), (high - low).max()) if to_scale else high - low
    low, high = low - _MARGIN * size, high + _MARGIN * size
    names = [problem.axes.labels[column] for column in columns]
    plane = shown_columns(problem.axes, range(problem.axes.width), 2)
    if len(columns) == 2 and columns == plane and set(problem.axes.space_columns) <= set(columns):
        _shade(ax, problem, dict(zip(names, zip(low, high, strict=True), strict=True)))

    is_space, dots = np.isin(columns, problem.axes.space_columns), {}
    clouds = {name: cloud for name, cloud in clouds.items() if len(cloud)}
    on_boundary = sum(np.count_nonzero(cloud.normals[:, columns][:, is_space].any(axis=1)) for cloud in clouds.values())
    for row, (name, cloud) in enumerate(clouds.items()):
        located, normals = cloud.coordinates[:, columns], cloud.normals[:, columns] * is_space
        seen = ((low <= located) & (located <= high)).all(axis=1)
        located, arrows = located[seen], normals[seen] * _ARROW_LENGTH * size
        share = _ARROWS / max(on_boundary, 1)
        if to_scale and seen.any():  # around a small body, arrows are fewer and shorter
            shrinking = np.clip(3 * np.ptp(located, axis=0).max() / size[0], 0.3, 1)
            arrows, share = arrows * shrinking, share * shrinking**2
        if len(columns) == 1:  # each term has a row of its own
            located, arrows = np.insert(located, 1, -row, axis=1), np.insert(arrows, 1, 0, axis=1)
        style = {"color": f"C{row}", "zorder": 2 + 1 / len(cloud)}
        dots[name] = ax.scatter(*located.T, s=np.clip(2500 / len(cloud), 2.5, 16), linewidths=0, **style)
        _arrows(ax, located, arrows, share, style)

    legend(ax, list(dots.values()), list(dots), **BESIDE)
    for handle in ax.get_legend().legend_handles:
        handle.set_sizes([20])
    ax.set(**{f"{letter}lim": ends for letter, *ends in zip("xyz", low, high, strict=False)})
    if len(columns) == 1:
        ax.set(yticks=[], ylim=(0.4 - len(dots), 0.6))
    elif len(columns) == 3:
        ax.set_zlabel(names[2], parse_math=False, labelpad=8)
        ax.set_box_aspect(high - low if to_scale else (1, 1, 1), zoom=0.85)
        ax.locator_params(nbins=5)
    elif to_scale:
        ax.set_aspect("equal")
    return label(ax, names[0], [*names, ""][1], title)


def _shade(ax: Axes, problem: Setting, ranges: Mapping[str, Any]) -> None:
    """The domain in grey, with its outline and that of each material."""
    section = Section(problem, ["", *problem.supports], ranges, resolution=300)
    ax.contourf(*section.grids, section.inside.reshape(section.grids[0].shape), [0.5, 1.5], colors=["0.94"])
    section.outline(ax)


def _arrows(ax: Axes, located: np.ndarray, arrows: np.ndarray, share: float, style: Mapping[str, Any]) -> None:
    """Arrows at a `share` of the points that have a normal, each as far as can be from those before it."""
    located, arrows = located[arrows.any(axis=1)], arrows[arrows.any(axis=1)]
    if not len(located):
        return
    scaled, gaps = located / (np.ptp(located, axis=0) + 1e-300), np.full(len(located), np.inf)
    chosen: list[int] = []
    while len(chosen) < max(4, share * len(located)) and gaps.any():
        chosen.append(int(np.argmax(gaps)))
        gaps = np.minimum(gaps, np.linalg.norm(scaled - scaled[chosen[-1]], axis=1))
    flat = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.004}
    # In three dimensions matplotlib distorts the heads, unless all axes have the same scale.
    options = {"linewidths": 1, "arrow_length_ratio": 0} if ax.name == "3d" else flat
    ax.quiver(*located[chosen].T, *arrows[chosen].T, gid="normals", **options, **style)
