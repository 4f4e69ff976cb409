"""The frequencies in what a problem is given: its sources, conditions and readings."""

import numpy as np
import torch

from pinnkit.derivatives import Jet
from pinnkit.model import Size
from pinnkit.objective.sizes import resting_batches
from pinnkit.problem import Problem

_SAMPLES = 1500
_TRIALS = 1500
_LOWEST, _HIGHEST = 0.5, 400.0
_FINE = 8.0  # an untuned first layer covers the wavenumbers below this
_MOST_DIMENSIONS = 3


def given_frequencies(problem: Problem, sizes: dict[str, Size], rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """`(K, columns)` wave vectors in the networks' input units, drawn from the periodogram of each term's
    residual at constant fields. Only fine ones are kept. The flag says whether such a one is the strongest in any term.
    """
    width, drawn = problem.axes.width, [(np.empty((0, problem.axes.width)), False)]
    if width > _MOST_DIMENSIONS:
        return drawn[0]
    for batch in resting_batches(problem, sizes, _SAMPLES, rng):
        batch = batch.thinned(_SAMPLES)
        branch = next((b for b in batch.model.branches if len(b.columns) == width), None)
        if branch is None or len(batch) < 20 or problem.embedded:
            continue
        inputs = branch.inputs(Jet.of_values(batch.model.tensor(batch.points.coordinates))).value
        for signal in batch.residuals().nan_to_num(0, 0, 0):
            drawn.append(_draw(inputs, signal, rng))
    return np.concatenate([waves for waves, _ in drawn]), any(is_strongest for _, is_strongest in drawn)


def _draw(inputs: torch.Tensor, signal: torch.Tensor, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    count, width = inputs.shape
    centred = signal - signal.mean()
    if not centred.abs().max() > 1e-9 * signal.abs().max():
        return np.empty((0, width)), False
    # Past the Nyquist limit of an axis's distinct values, a peak would be an alias.
    distinct = np.array([len(np.unique(column)) for column in inputs.T.numpy()])
    highest = np.clip(1.2 * distinct, _LOWEST, _HIGHEST)
    trials = _LOWEST * (highest / _LOWEST) ** rng.random((_TRIALS, width)) * rng.choice([-1, 1], (_TRIALS, width))
    phases, centred = torch.from_numpy(trials).float() @ inputs.T.float(), (centred / centred.norm()).float()
    power = ((phases.cos() @ centred).square() + (phases.sin() @ centred).square()).double().numpy()
    # White noise has power 1. The trials are log-uniform, so each stands for a volume that grows with it.
    weights = np.where(power > max(min(12, count / 5), 0.01 * power.max()), power * np.abs(trials).prod(axis=1), 0)
    chosen = rng.choice(_TRIALS, 64, p=weights / weights.sum()) if weights.any() else np.empty(0, dtype=int)
    is_fine = np.asarray(np.abs(trials).max(axis=1) > _FINE)
    return trials[chosen[is_fine[chosen]]], bool(weights.any() and is_fine[power.argmax()])
