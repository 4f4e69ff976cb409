"""A diagram of a KAN's learned edge functions."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry import as_floats, require_names
from pinnkit.inference.result import Result
from pinnkit.nn import HPKM, KAN, KANLayer
from pinnkit.plot.canvas import Axes, new_figure

# The diagram is one unit wide.
_LAYER_HEIGHT, _LARGEST_BOX = 0.2, 0.075
_CURVE_POINTS, _MOST_INPUTS = 100, 1024


@dataclass(frozen=True)
class _Edge:
    source: int
    target: int
    strength: float  # its standard deviation, over the largest in its layer
    curve: np.ndarray


def kan(
    model: nn.Module | Result,
    /,
    field: str | None = None,
    *,
    inputs: Any = None,
    most: int = 25,
    ax: Axes | None = None,
) -> Axes:
    """The nodes of a KAN, from its inputs at the bottom, with each edge's function in a box.

    model: a KAN, a hybrid, or a solution, in which case `field` chooses among its networks.
    inputs: `(N, inputs)` values as the network sees them. By default they come from a solution's domain, or fill
        the first layer's grid. Each curve spans the values that reach its edge, and is stretched to fill its box.
    most: how many edges to show in each layer. Those that vary most are shown, and are the most opaque.
    """
    if not isinstance(most, numbers.Integral) or most < 1:
        raise ValueError(f"most= needs a whole number of edges from 1 up; got {most!r}.")
    names: tuple[list[str], list[str]] = [], []
    if isinstance(model, Result):
        field = field or next(iter(model.problem.fields))
        require_names([field], model.problem.fields, "field")
        branch = model.model.locate(field)[0]
        names = branch.states or [model.problem.axes.labels[column] for column in branch.columns], branch.fields
        inputs = model.network_inputs(field) if inputs is None else inputs  # type: ignore[attr-defined]
        model = branch.network
    layers = _layers(model)
    edges = _strongest_edges(layers, _checked_inputs(layers[0], inputs), most)
    widths = [layers[0].widths[0], *(layer.widths[1] for layer in layers)]
    if ax is None:
        ax = new_figure(11, 1 + 11 * _LAYER_HEIGHT * len(layers)).subplots()
    for depth, shown in enumerate(edges):
        _draw_edges(ax, shown, depth, _slots(widths[depth]), _slots(widths[depth + 1]))
    for depth, width in enumerate(widths):
        ax.plot(_slots(width), np.full(width, depth * _LAYER_HEIGHT), "ko", markersize=5)
    top = len(layers) * _LAYER_HEIGHT
    for labels, height, anchor in zip(names, (-0.012, top + 0.01), ("top", "bottom"), strict=True):
        for position, name in zip(_slots(len(labels)), labels, strict=True):
            ax.text(position, height, name, ha="center", va=anchor, parse_math=False)
    count, total = sum(map(len, edges)), sum(layer.base_weight.numel() for layer in layers)
    title = f"KAN {widths}" + f": the strongest {count} of {total} edges" * (count < total)
    ax.set(xlim=(0, 1), ylim=(-0.04, top + 0.04), aspect="equal", title=title)
    ax.set_axis_off()
    return ax


def _layers(model: nn.Module) -> list[KANLayer]:
    network = model.kan if isinstance(model, HPKM) else model
    if not isinstance(network, KAN | KANLayer):
        raise TypeError(f"The diagram needs a KAN, a hybrid or a solution with one; got {type(network).__name__}.")
    if isinstance(model, HPKM) and model.idle is network:
        raise ValueError("At ξ = 0 the KAN is idle and learns nothing. Draw a hybrid with a larger ξ.")
    return list(network.layers) if isinstance(network, KAN) else [network]


def _checked_inputs(layer: KANLayer, inputs: Any) -> Tensor:
    width, rng = layer.widths[0], np.random.default_rng(0)
    if inputs is None:
        inputs = rng.uniform(as_floats(layer.low), as_floats(layer.high), (_MOST_INPUTS, width))
    values = as_floats(inputs)
    if values.shape[1:] != (width,) or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError(f"inputs= needs two or more finite rows, of shape (N, {width}); got shape {values.shape}.")
    return layer.base_weight.new_tensor(rng.permutation(values)[:_MOST_INPUTS])


@torch.no_grad()
def _strongest_edges(layers: list[KANLayer], inputs: Tensor, most: int) -> list[list[_Edge]]:
    edges = []
    for layer in layers:
        values = layer.edges(inputs)
        sizes = as_floats(values.std(dim=0)).T
        span = np.linspace(as_floats(inputs.amin(dim=0)), as_floats(inputs.amax(dim=0)), _CURVE_POINTS)
        curves = as_floats(layer.edges(inputs.new_tensor(span)))
        chosen = np.unravel_index(np.sort(np.argsort(-sizes, axis=None)[:most]), sizes.shape)
        strengths = sizes / (sizes.max() or 1)
        edges.append([_Edge(i, o, strengths[i, o], curves[:, o, i]) for i, o in zip(*chosen, strict=True)])
        inputs = values.sum(dim=-1)
    return edges


def _slots(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _draw_edges(ax: Axes, edges: list[_Edge], depth: int, sources: np.ndarray, targets: np.ndarray) -> None:
    half = min(0.88 / len(edges), _LARGEST_BOX) / 2
    bottom, middle, top = (depth + np.array([0, 0.5, 1])) * _LAYER_HEIGHT
    for x, edge in zip(_slots(len(edges)), edges, strict=True):
        alpha = 0.12 + 0.88 * edge.strength
        start, end = sources[edge.source], targets[edge.target]
        wires = [start, x, np.nan, x, end], [bottom, middle - half, 0, middle + half, top]
        box = x + half * np.array([-1, 1, 1, -1, -1]), middle + half * np.array([-1, -1, 1, 1, -1])
        ax.plot(*wires, *box, color="0.2", linewidth=0.7, alpha=alpha)
        shape = (edge.curve - (edge.curve.max() + edge.curve.min()) / 2) / (np.ptp(edge.curve) or 1)
        across = x + 0.85 * half * np.linspace(-1, 1, len(shape))
        ax.plot(across, middle + 1.6 * half * shape, color="C0", linewidth=1.4, alpha=alpha, gid="edge")
