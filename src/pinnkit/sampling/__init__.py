"""How points are drawn."""

from pinnkit.sampling.samplers import Adaptive, Exponential, LatinHypercube, Normal, Sampler, Sobol, Uniform

__all__ = ["Adaptive", "Exponential", "LatinHypercube", "Normal", "Sampler", "Sobol", "Uniform"]
