"""Inverse problems."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pinnkit.geometry import Box
from pinnkit.problem import Dirichlet, Equation, Observations, Problem, Term, Unknown
from pinnkit.problems.case import Case
from pinnkit.problems.evolutions import heat, two_modes

Layout = Literal["wide", "uniform"]
Function = Callable[[Tensor, Tensor], Tensor]


def _wave_packet(along: Tensor, across: Tensor) -> tuple[Tensor, ...]:
    """exp(−r²/2)·cos(10·along), with its slopes along and across, and its Laplacian."""
    envelope = torch.exp(-(along**2 + across**2) / 2)
    u, quadrature = envelope * torch.cos(10 * along), envelope * torch.sin(10 * along)
    laplacian = (along**2 + across**2 - 102) * u + 20 * along * quadrature
    return u, -along * u - 10 * quadrature, -across * u, laplacian


def _conductivity(y: Tensor, middle: float, width: float) -> tuple[Tensor, Tensor]:
    """1 + 2/(1 + exp(−(y − middle)/width)), with its slope."""
    step = torch.tanh((y - middle) / width / 2)
    return 2 + step, (1 - step**2) / (2 * width)


def _diffusion_case(
    domain: Box,
    u: Function,
    k: Function,
    source: Function,
    points: tuple[np.ndarray, np.ndarray],
    noise: float,
    observe_k: bool,
    rng: np.random.Generator,
    conditions: list[Term],
) -> Case:
    def diffusion(x: Tensor, y: Tensor, k: Tensor, grad_k: Tensor, grad_u: Tensor, lap_u: Tensor) -> Tensor:
        return k * lap_u + (grad_k * grad_u).sum(dim=1) - source(x, y)

    table = {"x": points[0], "y": points[1]}
    for name, exact in ({"u": u, "k": k} if observe_k else {"u": u}).items():
        values = exact(torch.from_numpy(points[0]), torch.from_numpy(points[1])).numpy()
        table[name] = values + noise * np.abs(values) * rng.standard_normal(len(values))
    problem = Problem(domain, ["u", "k"], [Equation(diffusion), Observations(table), *conditions])
    return Case(problem, {"u": u, "k": k}, window=Box(x=(-3, 3), y=(max(domain.low[1], -3), 3)))


def plane(
    observations: int = 10_000,
    noise: float = 0.0,
    *,
    layout: Layout = "wide",
    observe_k: bool = True,
    seed: int = 0,
) -> Case:
    """∇·(k∇u) = f on the whole plane, with u = exp(−r²/2) cos 10y and k = 1 + 2/(1 + e^(−y)).

    The readings are normal with standard deviation 2 ("wide") or uniform on [−3, 3]².
    Their noise is `noise` × |value| × N(0, 1), and the solver is not told of it.
    """

    def source(x: Tensor, y: Tensor) -> Tensor:
        (_, u_y, _, lap_u), (k, k_y) = _wave_packet(y, x), _conductivity(y, 0, 1)
        return k * lap_u + k_y * u_y

    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 2, (2, observations)) if layout == "wide" else rng.uniform(-3, 3, (2, observations))
    domain = Box(x=(-math.inf, math.inf), y=(-math.inf, math.inf))
    u, k = (lambda x, y: _wave_packet(y, x)[0]), (lambda x, y: _conductivity(y, 0, 1)[0])
    return _diffusion_case(domain, u, k, source, (x, y), noise, observe_k, rng, [])


def half_plane(
    observations: int = 10_000,
    noise: float = 0.0,
    *,
    layout: Layout = "wide",
    observe_k: bool = True,
    seed: int = 0,
) -> Case:
    """∇·(k∇u) = f on y ≥ 0, with u = exp(−r²/2) cos 10x given on y = 0, and k = 1 + 2/(1 + e^((y − 1.5)/0.75)).

    The readings are normal in x (standard deviation 2.5) and exponential in y (mean 1.25), or uniform on
    [−3, 3] × [0, 3]. The noise is as for `plane`.
    """

    def source(x: Tensor, y: Tensor) -> Tensor:
        (_, _, u_y, lap_u), (k, k_y) = _wave_packet(x, y), _conductivity(y, 1.5, -0.75)
        return k * lap_u + k_y * u_y

    rng = np.random.default_rng(seed)
    if layout == "wide":
        points = rng.normal(0, 2.5, observations), rng.exponential(1.25, observations)
    else:
        points = rng.uniform(-3, 3, observations), rng.uniform(0, 3, observations)
    domain = Box(x=(-math.inf, math.inf), y=(0, math.inf))
    u, k = (lambda x, y: _wave_packet(x, y)[0]), (lambda x, y: _conductivity(y, 1.5, -0.75)[0])
    return _diffusion_case(domain, u, k, source, points, noise, observe_k, rng, [Dirichlet(u=u)])


def rod(noise: float = 0.0, *, diffusivity: float = 0.1, seed: int = 0) -> Case:
    """u_t = a·u_xx with zero ends: find a, started at 1, and u(x, 0) from five sensors read at 21 times."""
    exact = partial(two_modes, a=diffusivity)

    x, t = (grid.ravel() for grid in np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0, 1, 21)))
    readings = exact(x, t) + noise * np.random.default_rng(seed).standard_normal(len(x))
    terms = [Equation(heat), Dirichlet(u=0), Observations({"x": x, "t": t, "u": readings})]
    problem = Problem(Box(x=(0, 1), t=(0, 1)), ["u"], terms, {"a": Unknown(1.0, positive=True)})
    return Case(problem, {"u": exact}, {"a": diffusivity})
