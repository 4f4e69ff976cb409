"""The pieces of a solution."""

from typing import Any

import numpy as np

from pinnkit.decomposition import pieced_branches, pieces_of
from pinnkit.inference.result import Result
from pinnkit.plot.canvas import Axes, axes_or_new
from pinnkit.plot.subject import Subject, What


def pieces(solution: Result, what: What = None, /, ax: Axes | None = None, **at: Any) -> Axes:
    """What `field` draws, under the outlines of the pieces that the picture cuts through."""
    from matplotlib.collections import PolyCollection

    if solution.windows or not (branches := pieced_branches(solution.model.windows[0])):
        raise ValueError('The solution has no pieces. Get one that has with pk.solve(problem, "pieces").')
    subject = Subject(solution, what)
    section = subject.section(at)
    ax = section.draw(axes_or_new(ax), subject.values(section), subject.name)
    boxes = []
    for branch in branches:
        centre, length = (own.cpu().numpy() for own in (branch.input_map.centre, branch.input_map.length))
        boxes.append(centre + length * pieces_of(branch).partition.frames)
    (low, high), held = np.concatenate(boxes).transpose(1, 0, 2), (section.low + section.high) / 2
    is_cut = np.delete((low <= held) & (held <= high), section.columns, axis=1).all(axis=1)
    low, high = low[is_cut][:, section.columns], high[is_cut][:, section.columns]
    style: dict[str, Any] = {"linewidths": 0.4, "gid": "pieces"}
    if len(section.columns) == 1:
        ends = np.unique([low, high])
        ends = ends[(ends >= section.grids[0].min()) & (ends <= section.grids[0].max())]
        ax.vlines(ends, 0, 1, transform=ax.get_xaxis_transform(), colors="0.5", **style)
    else:
        corners = np.where(np.array([[0, 0], [1, 0], [1, 1], [0, 1]])[None], high[:, None], low[:, None])
        ax.add_collection(PolyCollection(list(corners), facecolors="none", edgecolors="0.1", **style), autolim=False)
    return ax
