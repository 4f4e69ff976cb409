"""The problems of `pinnkit.problems` in a form that every peer can read, and the settings that the peers share."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc

PI = math.pi

# torch's L-BFGS drops curvature pairs below 1e-10, so it stalls on a small loss. Adam ignores the scale.
LOSS_SCALE = 1e6
ADAM_STEPS, ADAM_SHARE = 2000, 0.2
LBFGS = {"max_iter": 25, "max_eval": 100, "history_size": 100, "tolerance_grad": 0, "tolerance_change": 0}
LBFGS["line_search_fn"] = "strong_wolfe"
ADAM_THEN = f"float64; Adam 1e-3 for {ADAM_STEPS} steps (at most {ADAM_SHARE:.0%} of the cap), then"

STEP_WIDTHS = {"MLP": [2, 20, 20, 20, 1], "KAN": [2, 5, 5, 1]}
GRID, DEGREE = 5, 3


def zero(xp, x):
    return 0 * x[..., :1]


@dataclass(frozen=True)
class Statement:
    """`operator` = `source` in a box whose last axis is time, if it has one.

    The operator asks by name for u, u_t, u_x, lap (over space) and the unknown a. The other functions take an array
    module and `(..., axes)` points, and return `(..., 1)`. The fields from `hidden` on are the peers' settings.
    """

    bounds: list[tuple[float, float]]
    operator: Callable
    source: Callable = zero
    boundary: Callable = zero
    initial: Callable | None = None
    readings: tuple[np.ndarray, np.ndarray] | None = None
    hidden: tuple[int, ...] = (20, 20, 20)
    activation: str = "tanh"
    counts: tuple[int, int, int] = (4096, 200, 400)  # inside, on the boundary, at the start
    weight: float = 10.0  # of the conditions and readings, against 1 for the equation

    def asks_for(self, name):
        return name in inspect.signature(self.operator).parameters

    def apply(self, **makers):
        """The operator, from functions that make each quantity. Only those that it asks for are called."""
        return self.operator(**{name: make() for name, make in makers.items() if self.asks_for(name)})

    @property
    def width(self):
        return len(self.bounds)

    @property
    def space(self):
        return range(self.width - self.asks_for("u_t"))

    @property
    def widths(self):
        return [self.width, *self.hidden, 1]

    @property
    def scaling(self):
        """The centre and the factor that map the box to [−1, 1]."""
        low, high = np.array(self.bounds, dtype=float).T
        return (low + high) / 2, 2 / (high - low)

    def sample(self, seed):
        """Sobol points inside, then the points and values of all conditions and readings together."""
        rng, (low, high) = np.random.default_rng(seed), np.array(self.bounds, dtype=float).T

        def draw(count):
            return low + (high - low) * qmc.Sobol(self.width, rng=rng).random_base2(count.bit_length())[:count]

        inside, edge, start = map(draw, self.counts)
        for face, points in enumerate(np.array_split(edge, 2 * len(self.space))):
            points[:, face // 2] = self.bounds[face // 2][face % 2]
        start[:, -1] = low[-1]
        known = [(edge, self.boundary(np, edge))]
        known += [(start, self.initial(np, start))] if self.initial else []
        known += [self.readings] if self.readings else []
        return inside, *map(np.concatenate, zip(*known, strict=True))

    def describe(self):
        inside, edge, start = self.counts
        points = f"{inside} points inside, {edge} on the boundary" + (f", {start} at the start" if start else "")
        return f"MLP {self.widths}, {self.activation}; {points}; conditions weighted {self.weight:g}"


def _sines(xp, x):
    return xp.sin(2 * PI * x).sum(-1)[..., None] / math.sqrt(10)


STATEMENTS = {
    "helmholtz": Statement(
        [(-1, 1), (-1, 1)],
        lambda u, lap: lap + u,
        source=lambda xp, x: (1 - 17 * PI**2) * xp.sin(PI * x[..., :1]) * xp.sin(4 * PI * x[..., 1:]),
        hidden=(32, 32),
        activation="sin",
        counts=(2048, 400, 0),
        weight=1000.0,
    ),
    "burgers": Statement(
        [(-1, 1), (0, 1)],
        lambda u, u_t, u_x, lap: u_t + u * u_x - 0.01 / PI * lap,
        initial=lambda xp, x: -xp.sin(PI * x[..., :1]),
    ),
    "convection_diffusion": Statement(
        [(-4, 4), (0, 1)],
        lambda u_t, u_x, lap: u_t + 4.0 * u_x - 0.05 * lap,
        initial=lambda xp, x: math.sqrt(2) * xp.exp(-50 * (x[..., :1] + 2) ** 2),
    ),
    "high_dimensional_poisson": Statement(
        [(0, 1)] * 10,
        lambda lap: lap,
        source=lambda xp, x: -4 * PI**2 * _sines(xp, x),
        boundary=_sines,
        hidden=(64,),
        activation="sin",
        counts=(2048, 1000, 0),
        weight=1000.0,
    ),
    "rod": Statement([(0, 1), (0, 1)], lambda u_t, lap, a: u_t - a * lap, hidden=(16, 16), counts=(1024, 100, 0)),
}

STEP_STATEMENT = replace(STATEMENTS["burgers"], hidden=tuple(STEP_WIDTHS["MLP"][1:-1]), counts=(2500, 100, 180))
