"""Ready-made problems with known solutions, stated through the public API alone."""

from pinnkit.problems import paper
from pinnkit.problems.case import Case
from pinnkit.problems.evolutions import allen_cahn, convection, kdv, parametric_heat, wave
from pinnkit.problems.flows import cavity, four_discs, kovasznay
from pinnkit.problems.forward import (
    advection,
    burgers,
    convection_diffusion,
    function_fit,
    helmholtz,
    high_dimensional_poisson,
    poisson,
    sine_poisson,
)
from pinnkit.problems.inverse import half_plane, plane, rod

__all__ = [
    "half_plane",
    "plane",
    "rod",
    "Case",
    "advection",
    "burgers",
    "convection_diffusion",
    "function_fit",
    "helmholtz",
    "high_dimensional_poisson",
    "paper",
    "allen_cahn",
    "convection",
    "kdv",
    "parametric_heat",
    "wave",
    "cavity",
    "four_discs",
    "kovasznay",
    "poisson",
    "sine_poisson",
]
