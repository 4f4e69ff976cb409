"""Inverse problems."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pinnkit.geometry import Box
from pinnkit.problem import Dirichlet, Equation, Observations, Problem, Unknown
from pinnkit.problems.case import Case
from pinnkit.problems.evolutions import heat, two_modes

Layout = Literal["wide", "uniform"]


@dataclass(frozen=True)
class _Diffusion:
    """∇·(k∇u) = f above y = `bottom`, for a wave packet `along` x or y, and a step in k at y = `middle`."""

    bottom: float
    along: Literal["x", "y"]
    middle: float
    width: float

    def packet(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """exp(−r²/2)·cos(10·along), with its slope in y and its Laplacian."""
        along, across = (x, y) if self.along == "x" else (y, x)
        envelope = torch.exp(-(along**2 + across**2) / 2)
        u, quadrature = envelope * torch.cos(10 * along), envelope * torch.sin(10 * along)
        laplacian = (along**2 + across**2 - 102) * u + 20 * along * quadrature
        slope_along, slope_across = -along * u - 10 * quadrature, -across * u
        return u, slope_across if self.along == "x" else slope_along, laplacian

    def conductivity(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """1 + 2/(1 + exp(−(y − middle)/width)), with its slope."""
        step = torch.tanh((y - self.middle) / self.width / 2)
        return 2 + step, (1 - step**2) / (2 * self.width)

    def source(self, x: Tensor, y: Tensor) -> Tensor:
        (_, u_y, lap_u), (k, k_y) = self.packet(x, y), self.conductivity(y)
        return k * lap_u + k_y * u_y

    def case(self, x: np.ndarray, y: np.ndarray, noise: float, observe_k: bool, rng: np.random.Generator) -> Case:
        """With readings at these points, and u given along the bottom if there is one."""

        def diffusion(x: Tensor, y: Tensor, k: Tensor, grad_k: Tensor, grad_u: Tensor, lap_u: Tensor) -> Tensor:
            return k * lap_u + (grad_k * grad_u).sum(dim=1) - self.source(x, y)

        exact = {"u": lambda x, y: self.packet(x, y)[0], "k": lambda x, y: self.conductivity(y)[0]}
        table = {"x": x, "y": y}
        for name in ("u", "k") if observe_k else ("u",):
            values = exact[name](torch.from_numpy(x), torch.from_numpy(y)).numpy()
            table[name] = values + noise * np.abs(values) * rng.standard_normal(len(values))
        conditions = [Dirichlet(u=exact["u"])] if math.isfinite(self.bottom) else []
        domain = Box(x=(-math.inf, math.inf), y=(self.bottom, math.inf))
        problem = Problem(domain, ["u", "k"], [Equation(diffusion), Observations(table), *conditions])
        return Case(problem, exact, window=Box(x=(-3, 3), y=(max(self.bottom, -3), 3)))


def plane(
    observations: int = 10_000, noise: float = 0.0, *, layout: Layout = "wide", observe_k: bool = True, seed: int = 0
) -> Case:
    """∇·(k∇u) = f on the whole plane, with u = exp(−r²/2) cos 10y and k = 1 + 2/(1 + e^(−y)).

    The readings are normal with standard deviation 2 ("wide") or uniform on [−3, 3]².
    Their noise is `noise` × |value| × N(0, 1), and the solver is not told of it.
    """
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 2, (2, observations)) if layout == "wide" else rng.uniform(-3, 3, (2, observations))
    return _Diffusion(bottom=-math.inf, along="y", middle=0, width=1).case(x, y, noise, observe_k, rng)


def half_plane(
    observations: int = 10_000, noise: float = 0.0, *, layout: Layout = "wide", observe_k: bool = True, seed: int = 0
) -> Case:
    """∇·(k∇u) = f on y ≥ 0, with u = exp(−r²/2) cos 10x given on y = 0, and k = 1 + 2/(1 + e^((y − 1.5)/0.75)).

    The readings are normal in x (standard deviation 2.5) and exponential in y (mean 1.25), or uniform on
    [−3, 3] × [0, 3]. The noise is as for `plane`.
    """
    rng = np.random.default_rng(seed)
    if layout == "wide":
        x, y = rng.normal(0, 2.5, observations), rng.exponential(1.25, observations)
    else:
        x, y = rng.uniform(-3, 3, observations), rng.uniform(0, 3, observations)
    return _Diffusion(bottom=0, along="x", middle=1.5, width=-0.75).case(x, y, noise, observe_k, rng)


def rod(noise: float = 0.0, *, diffusivity: float = 0.1, seed: int = 0) -> Case:
    """u_t = a·u_xx with zero ends: find a, started at 1, and u(x, 0) from five sensors read at 21 times."""
    exact = partial(two_modes, a=diffusivity)
    x, t = (grid.ravel() for grid in np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0, 1, 21)))
    readings = exact(x, t) + noise * np.random.default_rng(seed).standard_normal(len(x))
    terms = [Equation(heat), Dirichlet(u=0), Observations({"x": x, "t": t, "u": readings})]
    problem = Problem(Box(x=(0, 1), t=(0, 1)), ["u"], terms, {"a": Unknown(1.0, positive=True)})
    return Case(problem, {"u": exact}, {"a": diffusivity})
