"""Further problems with known solutions, of other kinds than the ready-made ones."""

from math import inf

import numpy as np
import sympy

import pinnkit as pk
from pinnkit.problems import Case

x, y, t = sympy.symbols("x y t", real=True)


def manufactured(box, operator, exact, window=None):
    """`operator(u) = f`, with the source and the boundary and initial values of `exact`."""
    u = sympy.Function("u")(*(symbol for symbol in (x, y, t) if symbol.name in box.axes))
    terms = [pk.Equation(operator(u) - pk.symbolic.manufactured(operator(u), {u: exact}))]
    terms += [pk.Dirichlet(u=exact)] if box.boundary.patches else []
    terms += [pk.Initial(u=exact)] if "t" in box.axes else []
    return Case(pk.Problem(box, ["u"], terms), {"u": pk.symbolic.function(exact)}, window=window)


def laplacian(u):
    return u.diff(x, 2) + u.diff(y, 2)


def nonlinear_bump():
    exact = sympy.exp(x * y) / (1 + 9 * ((x - 0.7) ** 2 + y**2))
    return manufactured(pk.Box(x=(0, 2), y=(-1, 1)), lambda u: laplacian(u) - u**3, exact)


def boundary_layer():
    return manufactured(pk.Box(x=(0, 1)), lambda u: u.diff(x, 2) / 100 - u.diff(x), sympy.exp(100 * (x - 1)))


def heat_in_a_plate():
    exact = sympy.exp(-(x**2 + y**2) / (0.4 * (t + 0.3))) / (t + 0.3)
    return manufactured(pk.Box(x=(-1, 1), y=(-1, 1), t=(0, 1)), lambda u: u.diff(t) - laplacian(u) / 10, exact)


def whole_line():
    exact = 1 / (1 + (x - 1) ** 2)
    return manufactured(pk.Box(x=(-inf, inf)), lambda u: u - u.diff(x, 2), exact, pk.Box(x=(-5, 7)))


def half_plane():
    exact = (y + 1) / (x**2 + (y + 1) ** 2)
    return manufactured(pk.Box(x=(-inf, inf), y=(0, inf)), laplacian, exact, pk.Box(x=(-4, 4), y=(0, 4)))


def gaussian_in(dimension):
    def exact(x):
        return np.exp(-((x - 0.3) ** 2).sum(axis=1) / 2)

    def poisson(x, lap_u):
        squared = ((x - 0.3) ** 2).sum(dim=1)
        return lap_u - (squared - dimension) * (-squared / 2).exp()

    terms = [pk.Equation(poisson), pk.Dirichlet(u=exact)]
    return Case(pk.Problem(pk.Box(x=[(0, 1)] * dimension), ["u"], terms), {"u": exact})


def oscillator(duration):
    terms = [pk.Equation(lambda u, u_tt: u_tt / 2 + u), pk.Initial(u=1, u_t=0)]
    return Case(pk.Problem(pk.Box(t=(0, duration)), ["u"], terms), {"u": lambda t: np.cos(2**0.5 * t)})


def cantilever():
    """A steel beam under its own weight, in SI units."""
    beam = pk.Box(x=(0, 3))
    terms = [
        pk.Equation(lambda u_xxxx: 2e7 * u_xxxx - 1e3),
        pk.Dirichlet(u=0, u_x=0, on=beam.face(x=0)),
        pk.Dirichlet(u_xx=0, u_xxx=0, on=beam.face(x=3)),
    ]
    return Case(pk.Problem(beam, ["u"], terms), {"u": lambda x: x**2 * (54 - 12 * x + x**2) / 4.8e5})
