"""Seeded forward problems with known truth, for measuring whether a verdict and an error estimate can be trusted.

    for trial in generate(seed=0):
        solution = pk.solve(trial.problem, **trial.options())
        print(trial.name, solution.converged, trial.error(solution))

A name gives the family, the feature (its shape, half-width w and strength a), the units of length L, time T and the
field U, the factor F on the equation, any offsets, and how the run is cut short.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
import trust_fields as fields
import trust_lines as lines
from trust_frames import Setup
from trust_profiles import Draw, graded_points

import pinnkit as pk

FAMILIES = [
    *(lines.dose, fields.sheet, lines.washout, fields.flash, lines.fin, fields.round_heater),
    *(lines.compartments, fields.plume, lines.cable, fields.hot_spot, lines.kirchhoff, fields.plate),
    *(lines.kick, fields.oven, fields.half_strip, lines.wall, fields.drum, lines.recombination),
    *(fields.box_heater, lines.bloom, fields.spill, fields.hammer, lines.outflow, fields.liouville),
    *(fields.settling, fields.front),
]


@dataclass
class Trial:
    """A problem, the keywords to solve it with, and the true error of an answer."""

    name: str
    problem: pk.Problem = field(repr=False)
    options: Callable[[], dict] = field(repr=False)  # fresh keywords for pk.solve, the same at each call
    setup: Setup = field(repr=False)
    quadrature_seed: int = field(repr=False)

    def error(self, solution) -> dict[str, float]:
        """RMS(prediction − truth) / std(truth) by field, or inf if a prediction is not finite."""
        points, weights, truths = self._quadrature
        predictions, errors = solution.predict(**points), {}
        for name, truth in truths.items():
            variance = weights @ (truth - weights @ truth) ** 2
            with np.errstate(over="ignore", invalid="ignore"):
                miss = self.setup.frame.plain(name, np.asarray(predictions[name], dtype=float)) - truth
                error = math.sqrt(weights @ miss**2 / variance)
            errors[name] = error if math.isfinite(error) else math.inf
        return errors

    def exact(self, **coordinates) -> dict[str, np.ndarray]:
        """The truth by field, in the problem's units, on the range that `error` measures."""
        frame = self.setup.frame
        return {name: frame.zero[name] + frame.size[name] * v for name, v in self._truths(coordinates).items()}

    def _truths(self, points):
        frame = self.setup.frame
        plain = (frame.plain(axis, np.asarray(points[axis], dtype=float)) for axis in frame.ranges)
        values = self.setup.truth(*np.broadcast_arrays(*plain))
        return dict(zip(frame.fields, values if isinstance(values, tuple) else [values], strict=True))

    @cached_property
    def _quadrature(self):
        frame = self.setup.frame
        plain, weights = graded_points(frame.ranges | self.setup.reach, self.setup.marks, self.quadrature_seed)
        inside = sum(s**2 for s in plain.values()) < 1 if frame.ball else slice(None)
        points = {axis: frame.stated(axis, s[inside]) for axis, s in plain.items()}
        return points, weights[inside] / weights[inside].sum(), self._truths(points)


def _training(d, frame):
    """A function that gives the keywords for pk.solve. A third of them cut the run short."""
    keywords = {"seconds": 3 if len(frame.ranges) == 1 else 5}
    cut = d.choice("GaussNewton", "GaussNewton", "Adam", "tolerance", "seconds") if d.chance(1 / 3) else None
    if cut in ("tolerance", "seconds"):
        keywords[cut] = d.note(**{cut: 0.5 if cut == "seconds" else d.log_uniform(1e-3, 1e-1)})
    if cut not in ("GaussNewton", "Adam"):
        return keywords.copy

    steps = round(d.log_uniform(3, 30) if cut == "GaussNewton" else d.uniform(100, 300))
    hidden, seed = [d.choice(8, 12, 16)] * d.choice(1, 2), int(d.rng.integers(2**31))
    d.notes.append(f"{cut}({steps}) MLP({'x'.join(map(str, hidden))})")

    def options():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = pk.nn.MLP([len(frame.ranges), *hidden, len(frame.fields)])
        return {"model": model, "stages": [pk.Adam(steps, lr=1e-2) if cut == "Adam" else pk.GaussNewton(steps)]}

    return options


def trial(seed: int, index: int) -> Trial:
    """One trial of `generate(seed)`, without building the others."""
    d, family = Draw(seed, index), FAMILIES[index % len(FAMILIES)]
    setup = family(d)
    d.notes.append(d.xp.__name__)
    options = _training(d, setup.frame)
    problem = pk.Problem(setup.frame.domain, list(setup.frame.fields), setup.terms)
    name = " ".join([f"{seed}.{index}", family.__name__, *d.notes])
    return Trial(name, problem, options, setup, int(d.rng.integers(2**31)))


def generate(seed: int, count: int = 120) -> list[Trial]:
    """Trials whose families take turns. Each depends only on the seed and on its place in the list."""
    return [trial(seed, index) for index in range(count)]
