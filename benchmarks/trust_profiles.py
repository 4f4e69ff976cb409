"""Features of known shape, the draws that choose them, and quadrature that is graded towards them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.stats import qmc

SMOOTH_SHARE = 0.33  # the families that never have a feature bring this to about 40%

# Shapes of height one and half-width about one, written with `xp`, which is NumPy or torch.
SHAPES = {
    "gauss": lambda z, xp: xp.exp(-(z**2)),
    "sech2": lambda z, xp: 1 - xp.tanh(z) ** 2,
    "lorentz": lambda z, xp: 1 / (1 + z**2),
    "pulse": lambda z, xp: xp.where(abs(z) < 1, xp.ones_like(z), 0.0),
    "gate": lambda z, xp: ((z > -1) & (z < 1)) * xp.ones_like(z),
    "hat": lambda z, xp: xp.clip(1 - abs(z), 0, None),
    "cusp": lambda z, xp: xp.exp(-abs(z)),
    "ramp": lambda z, xp: (1 + xp.tanh(z)) / 2,
    "step": lambda z, xp: xp.where(z > 0, xp.ones_like(z), 0.0),
}
AREAS = {"gauss": math.sqrt(math.pi), "sech2": 2, "lorentz": math.pi, "pulse": 2, "gate": 2, "hat": 1, "cusp": 2}
ANALYTIC = ("gauss", "sech2", "lorentz", "ramp")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


@dataclass(frozen=True)
class Feature:
    """height · shape((s − centre) / width)."""

    kind: str
    centre: float
    width: float
    height: float
    xp: object

    def __call__(self, s):
        return self.height * self.shape((s - self.centre) / self.width)

    def shape(self, z):
        return SHAPES[self.kind](z, self.xp if torch.is_tensor(z) else np)

    @property
    def area(self):
        return self.height * self.width * AREAS[self.kind]

    @property
    def mark(self):
        return self.centre, self.width

    def integral(self, s, kernel=np.ones_like, end=1.0):
        """∫₀ˢ kernel·feature for s in [0, end], by Gauss panels that break at every jump and kink."""

        def over(a, b):
            points = (a + b)[..., None] / 2 + (b - a)[..., None] / 2 * NODES
            return (b - a) / 2 * ((kernel(points) * self(points)) @ WEIGHTS)

        s = np.asarray(s, dtype=float)
        edges = np.unique(panel_edges(0.0, end, [self.mark]))
        whole = np.concatenate([[0], np.cumsum(over(edges[:-1], edges[1:]))])
        panel = np.clip(np.searchsorted(edges, s) - 1, 0, len(edges) - 2)
        return whole[panel] + over(edges[panel], s)

    def relaxed(self, t, rate, end=1.0):
        """The solution of y′ + rate·y = feature with y(0) = 0. The rate may be complex."""
        return np.exp(-rate * t) * self.integral(t, lambda s: np.exp(rate * s), end)


class Draw:
    """The random choices of one trial, with the notes that name it."""

    def __init__(self, seed, index):
        self.rng = np.random.default_rng([seed, index])
        self.notes = []
        self.smooth = self.chance(SMOOTH_SHARE)
        self.xp = self.choice(np, torch)
        self.background = 1.0  # the size of the smooth data; `feature` may remove them

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def uniform(self, low, high):
        return float(self.rng.uniform(low, high))

    def log_uniform(self, low, high):
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def note(self, **values):
        """Adds the values to the name, and returns the first."""
        self.notes += [f"{key}={value:.2g}" for key, value in values.items()]
        return next(iter(values.values()))

    def lib(self, value):
        """The library that this trial's data are written with, or NumPy where the truth calls them on arrays."""
        return self.xp if torch.is_tensor(value) else np

    def sin(self, value):
        return self.lib(value).sin(value)

    def cos(self, value):
        return self.lib(value).cos(value)

    def feature(self, kinds=tuple(SHAPES), power=1.0, centres=(0.15, 0.85), widths=(0.25, 0.6), alone=0.35):
        """A narrow feature; in a smooth trial, one with the given `widths`, or of height zero if they are None.

        A bump of height h moves the solution by about h·width^power, and a ramp or a step by about h.
        `alone` is the chance that a strong feature comes without smooth data.
        """
        centre = self.uniform(*centres)
        if self.smooth:
            self.notes.append("smooth")
            if widths is None:
                return Feature(kinds[0], centre, 0.1, 0.0, self.xp)
            kind = self.choice(*(kind for kind in kinds if kind in ANALYTIC))
            width, strength = self.log_uniform(*widths), self.uniform(0.5, 2)
            self.notes.append(kind)
            self.note(w=width)
        else:
            kind, width, weak = self.choice(*kinds), self.log_uniform(1e-5, 1e-1), self.chance(0.4)
            strength = self.log_uniform(1e-6, 1e-2) if weak else self.uniform(0.5, 2)
            self.background = float(weak or self.chance(1 - alone))
            self.notes += [kind, "weak" if weak else "strong" if self.background else "alone"]
            self.note(w=width, a=strength)
        height = strength / (AREAS[kind] * width) ** power if kind in AREAS else strength
        return Feature(kind, centre, width, height, self.xp)

    def across(self, feature, power=1.0, centres=(0.3, 0.7)):
        """A factor along one more axis, which makes a bump point-like and keeps its strength."""
        return replace(feature, centre=self.uniform(*centres), height=(AREAS[feature.kind] * feature.width) ** -power)


def panel_edges(low, high, marks, ratio=2.0, even=32):
    """Sorted edges, with a row for each point if a centre is an array.

    They are even, with more at centre ± width·ratioᵏ for each mark (centre, width).
    """
    parts = [np.linspace(low, high, even + 1)[None]]
    for centre, width in marks:
        levels = max(1, math.ceil(math.log((high - low) / (4 * width), ratio)))
        steps = width * np.concatenate([[0.5], ratio ** np.arange(levels)])
        parts.append(np.reshape(centre, (-1, 1)) + np.concatenate([-steps, [0], steps]))
    rows = max(len(part) for part in parts)
    edges = np.clip(np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in parts]), low, high)
    return np.unique(edges)[None] if rows == 1 else np.sort(edges)


def graded_points(ranges, marks, seed):
    """Points by axis, and their weights: a scrambled Sobol net that gives each panel of an axis equally many.

    `marks` lists (centre, width) by axis. A centre that moves is a function of t, which must be the last axis.
    """
    level, ratio, even = {1: (13, 2.0, 32), 2: (14, 2.0, 32), 3: (15, 3.0, 16)}[len(ranges)]
    net = qmc.Sobol(len(ranges), bits=52, rng=np.random.default_rng(seed)).random_base2(level)
    points, weights = {}, np.ones(len(net))
    for (axis, (low, high)), column in zip(reversed(ranges.items()), net.T, strict=True):
        here = [(c(points["t"]) if callable(c) else c, width) for c, width in marks.get(axis, [])]
        edges = panel_edges(low, high, here, ratio, even)
        panel, within = np.divmod(column * (edges.shape[1] - 1), 1)
        row, panel = np.arange(len(net)) % len(edges), panel.astype(int)
        length = edges[row, panel + 1] - edges[row, panel]
        points[axis], weights = edges[row, panel] + within * length, weights * length
    return {axis: points[axis][weights > 0] for axis in ranges}, weights[weights > 0]
