"""Steady problems that one small network cannot hold, and brief or narrow inputs that a sample of points misses.

Each is stated as a user would state it, with no hints. The cases of i207M/PINNacle (poisson_c, poisson_cg, poisson_ms,
ns_c and ns_cg) read files of that repository's ref folder from the folder that PINNKIT_DATA names.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import product
from operator import sub
from pathlib import Path

import numpy as np
import sympy
import torch
from scipy import optimize, special

import pinnkit as pk

POINTS, SEED = 20_000, 918_273


@dataclass(frozen=True)
class HardCase:
    problem: pk.Problem
    error: Callable[[pk.Solution], float]  # from `predict` or `evaluate` alone
    target: float  # the error to reach
    seconds: float  # the time to reach it in, on one core
    exact: bool = True  # whether `error` is the fields' relative L2 error against an exact truth


@dataclass(frozen=True)
class Truth:
    """Values by field at points by axis. Called with a solution, it gives the relative L2 error of all of them."""

    at: dict[str, np.ndarray]
    values: dict[str, np.ndarray]
    weights: np.ndarray | float = 1.0  # the volume that each point stands for

    def __call__(self, solution):
        return self.error_of(solution.predict(**self.at))

    def error_of(self, found):
        miss = sum(np.sum(self.weights * (found[field] - value) ** 2) for field, value in self.values.items())
        return float(np.sqrt(miss / sum(np.sum(self.weights * value**2) for value in self.values.values())))


def uniform(keep=None, **ranges):
    """Random points of a box, by axis, less those where `keep` is false."""
    generator = np.random.default_rng(SEED)
    at = {axis: generator.uniform(*ends, POINTS) for axis, ends in ranges.items()}
    kept = keep(**at) if keep else slice(None)
    return {axis: values[kept] for axis, values in at.items()}


def stratified(*breaks):
    """As many random points between each two breaks, however near, and the length that each point stands for."""
    lengths = np.diff(breaks)
    piece = np.arange(POINTS) % len(lengths)
    offsets = lengths[piece] * np.random.default_rng(SEED + 1).random(POINTS)
    return np.take(breaks, piece) + offsets, lengths[piece]


def data_file(name):
    if not (folder := os.environ.get("PINNKIT_DATA")):
        raise FileNotFoundError(f"Set PINNKIT_DATA to a folder that holds {name}, from i207M/PINNacle.")
    return Path(folder) / name


def comsol(name, fields):
    x, y, *columns = np.loadtxt(data_file(name), comments="%", encoding="utf-8").T
    return Truth({"x": x, "y": y}, dict(zip(fields, columns, strict=False)))


def distance(centre, *coordinates):
    return np.sqrt(sum((value - middle) ** 2 for value, middle in zip(coordinates, centre, strict=True)))


def outside(rounds):
    """The predicate of being outside every (centre, radius)."""
    return lambda **at: np.all([distance(centre, *at.values()) > radius for centre, radius in rounds], axis=0)


def from_boundary_values(domain, equation, exact, at, target, seconds):
    problem = pk.Problem(domain, ["u"], [pk.Equation(equation), pk.Dirichlet(u=exact)])
    return HardCase(problem, Truth(at, {"u": exact(**at)}), target, seconds)


def corner():
    """Laplace's equation on an L, with the singular solution of its re-entrant corner."""

    def exact(x, y):
        angle = np.arctan2(-x - y, y - x) + 3 * np.pi / 4  # which jumps only inside the missing quadrant
        return (x**2 + y**2) ** (1 / 3) * np.sin(2 * angle / 3)

    domain = pk.Box(x=(-1, 1), y=(-1, 1)) - pk.Box(x=(0, 1), y=(-1, 0))
    at = uniform(lambda x, y: (x < 0) | (y > 0), x=(-1, 1), y=(-1, 1))
    return from_boundary_values(domain, lambda lap_u: lap_u, exact, at, 1e-7, 10)


def holes():
    """Laplace's equation on a square with 25 holes, each with a source at its centre."""
    discs = [
        (((i + 0.5) / 5 + 0.03 * np.sin(3 * i + j), (j + 0.5) / 5 + 0.03 * np.cos(i + 2 * j)), 0.04)
        for i, j in product(range(5), repeat=2)
    ]

    def exact(x, y):
        return sum(np.cos(2 * n) * np.log(distance(centre, x, y)) for n, (centre, _) in enumerate(discs))

    domain = reduce(sub, (pk.Disk(*disc) for disc in discs), pk.Box(x=(0, 1), y=(0, 1)))
    at = uniform(outside(discs), x=(0, 1), y=(0, 1))
    return from_boundary_values(domain, lambda lap_u: lap_u, exact, at, 1e-6, 20)


def waves():
    """Helmholtz's equation on a square of 16 wavelengths, with a round wave about a hole."""
    centre, radius = (0.4, 0.55), 0.12

    def exact(x, y):
        return special.y0(100 * distance(centre, x, y))

    domain = pk.Box(x=(0, 1), y=(0, 1)) - pk.Disk(centre, radius)
    at = uniform(outside([(centre, radius)]), x=(0, 1), y=(0, 1))
    return from_boundary_values(domain, lambda u, lap_u: lap_u + 100**2 * u, exact, at, 1e-6, 30)


def balls():
    """Laplace's equation on a cube less four balls, each with a charge at its centre."""
    voids = [((0.4, 0.3, 0.6), 0.2), ((0.6, 0.7, 0.6), 0.2), ((0.2, 0.8, 0.7), 0.1), ((0.6, 0.2, 0.3), 0.1)]

    def exact(x, y, z):
        return sum((-1) ** n * radius / distance(centre, x, y, z) for n, (centre, radius) in enumerate(voids))

    domain = reduce(sub, (pk.Ball(*void) for void in voids), pk.Box(x=(0, 1), y=(0, 1), z=(0, 1)))
    at = uniform(outside(voids), x=(0, 1), y=(0, 1), z=(0, 1))
    return from_boundary_values(domain, lambda lap_u: lap_u, exact, at, 1e-4, 60)


def helmholtz():
    """A smooth problem on a square. Its real target is half of the time of FastLSQ, in peers/steady.py."""
    at = uniform(x=(-1, 1), y=(-1, 1))
    truth = Truth(at, {"u": np.sin(np.pi * at["x"]) * np.sin(4 * np.pi * at["y"])})
    return HardCase(pk.problems.helmholtz().problem, truth, 1e-7, 2)


def navier_stokes(viscosity):
    def flow(u, v, u_x, u_y, v_x, v_y, p_x, p_y, lap_u, lap_v):
        return u * u_x + v * u_y + p_x - viscosity * lap_u, u * v_x + v * v_y + p_y - viscosity * lap_v, u_x + v_y

    return pk.Equation(flow)


def cylinder():
    """Schäfer and Turek's flow past a cylinder at Re 20. The error is the drag's, from the stress on the cylinder."""
    viscosity, radius = 1e-3, 0.05
    channel, disc = pk.Box(x=(0, 2.2), y=(0, 0.41)), pk.Disk((0.2, 0.2), radius)
    terms = [
        navier_stokes(viscosity),
        pk.Dirichlet(u=lambda y: 1.2 * y * (0.41 - y) / 0.41**2, v=0, on=channel.face(x=0)),
        *(pk.Dirichlet(u=0, v=0, on=wall) for wall in (channel.face(y=0), channel.face(y=0.41), disc.boundary)),
        pk.Equation(lambda p, u_x, v_x: (viscosity * u_x - p, v_x), on=channel.face(x=2.2)),
    ]

    def stress(p, u_x, u_y, v_x):
        return 2 * viscosity * u_x - p, viscosity * (u_y + v_x)

    def error(solution):
        angle = 2 * np.pi * (np.arange(720) + 0.37) / 720
        xx, xy = solution.evaluate(stress, x=0.2 + radius * np.cos(angle), y=0.2 + radius * np.sin(angle))
        drag = 2 * np.pi * radius * np.mean(xx * np.cos(angle) + xy * np.sin(angle))
        return float(abs(500 * drag / 5.57953523 - 1))

    return HardCase(pk.Problem(channel - disc, ["u", "v", "p"], terms), error, 1e-5, 30, exact=False)


def cavity():
    """The driven cavity at Re 1000. The error is over eight of Botella and Peyret's (1998) values of u on x = 0.5."""
    box = pk.Box(x=(0, 1), y=(0, 1))
    terms = [
        navier_stokes(1e-3),
        pk.Dirichlet(u=1, v=0, on=box.face(y=1)),
        pk.Dirichlet(u=0, v=0, on=box.boundary.where(lambda y: y < 1)),
        pk.Dirichlet(p=0, on=box.face(x=0, y=0)),
    ]
    y = np.array([0.9766, 0.9531, 0.8516, 0.7344, 0.5, 0.2813, 0.1719, 0.0547])
    u = np.array([0.6644227, 0.4723329, 0.3372212, 0.1886747, -0.0620561, -0.2803696, -0.3885691, -0.1812881])
    truth = Truth({"x": np.full_like(y, 0.5), "y": y}, {"u": u})
    return HardCase(pk.Problem(box, ["u", "v", "p"], terms), truth, 2e-4, 60, exact=False)


def cantilever(length=1.0, young=1.0, load=1.0):
    """A clamped beam in plane stress, with a mean shear stress `load` on its end. The error is the tip deflection's."""
    poisson, half = 0.3, length / 20
    stiffness, shear = young / (1 - poisson**2), young / (2 * (1 + poisson))

    def balance(u_xx, u_xy, u_yy, v_xx, v_xy, v_yy):
        along = stiffness * (u_xx + poisson * v_xy) + shear * (u_yy + v_xy)
        return along, stiffness * (v_yy + poisson * u_xy) + shear * (v_xx + u_xy)

    def free(u_x, u_y, v_x, v_y):
        return shear * (u_y + v_x), stiffness * (v_y + poisson * u_x)

    def loaded(y, u_x, u_y, v_x, v_y):
        return stiffness * (u_x + poisson * v_y), shear * (u_y + v_x) + 1.5 * load * (1 - (y / half) ** 2)

    beam = pk.Box(x=(0, length), y=(-half, half))
    terms = [
        pk.Equation(balance),
        pk.Dirichlet(u=0, v=0, on=beam.face(x=0)),
        pk.Equation(free, on=beam.face(y=-half)),
        pk.Equation(free, on=beam.face(y=half)),
        pk.Equation(loaded, on=beam.face(x=length)),
    ]
    tip = Truth({"x": np.array([length]), "y": np.zeros(1)}, {"v": np.array([-402.416 * length * load / young])})
    return HardCase(pk.Problem(beam, ["u", "v"], terms), tip, 1e-3, 30, exact=False)


def cantilever_si():
    """The same beam in steel, 2 m long and under 1 MPa, which bends it by 3.8 mm."""
    return cantilever(length=2.0, young=210e9, load=1e6)


def poisson_c():
    """PINNacle's Poisson2d-C. Its file is good to 3e-5."""
    return HardCase(pk.problems.four_discs().problem, comsol("poisson1_cg_data.dat", "u"), 5e-5, 60, exact=False)


def poisson_cg():
    """PINNacle's Poisson2d-CG. Its file is good to 9e-5."""

    def source(x, y):
        return 10 * (17 + x**2 + y**2) * torch.sin(np.pi * x) * torch.sin(4 * np.pi * y)

    square = pk.Box(x=(-1, 1), y=(-1, 1))
    discs = [pk.Disk((0.5, 0.5), 0.2), pk.Disk((0.4, -0.4), 0.4), pk.Disk((-0.2, -0.7), 0.1), pk.Disk((-0.6, 0.5), 0.3)]
    terms = [
        pk.Equation(lambda x, y, u, lap_u: -lap_u + 64 * u - source(x, y)),
        pk.Dirichlet(u=0.2, on=square.boundary),
        *(pk.Dirichlet(u=1, on=disc.boundary) for disc in discs),
    ]
    problem = pk.Problem(reduce(sub, discs, square), ["u"], terms)
    return HardCase(problem, comsol("poisson_boltzmann2d.dat", "u"), 1.2e-4, 60, exact=False)


def many_material_tables():
    return np.loadtxt(data_file("poisson_a_coef.dat")), np.loadtxt(data_file("poisson_f_coef.dat")).reshape(5, 5, 2, 2)


def poisson_ms():
    """PINNacle's Poisson2d-MS, repaired: the flux is continuous between its 25 materials. Each has a field.

    The truth is from many_materials.py, which needs scikit-fem when the error is first asked for.
    """
    a, f = many_material_tables()
    square, names = pk.Box(x=(-10, 10), y=(-10, 10)), {(i, j): f"u{i}{j}" for i, j in product(range(5), repeat=2)}

    def conduction(i, j):
        x, y = sympy.symbols("x y")
        u, left, bottom = sympy.Function(names[i, j])(x, y), 4 * i - 10, 4 * j - 10
        bump = sympy.sin(sympy.pi * (x - left) / 4) * sympy.sin(sympy.pi * (y - bottom) / 4)
        residual = a[i, j] * (u.diff(x, 2) + u.diff(y, 2)) + f[i, j, 0, 0] + f[i, j, 1, 1] * bump
        return pk.Equation(residual, on=pk.Box(x=(left, left + 4), y=(bottom, bottom + 4)))

    pairs = [((i, j), other) for i, j in names for other in ((i + 1, j), (i, j + 1)) if other in names]
    terms = [
        *(conduction(*cell) for cell in names),
        *(pk.Interface(names[one], names[other], flux=(a[one], a[other])) for one, other in pairs),
        *(pk.Robin({name: (1, 1, 0)}, on=square.boundary) for cell, name in names.items() if {0, 4} & set(cell)),
    ]
    at = uniform(x=(-10, 10), y=(-10, 10))
    column, row = ((at[axis] + 10) // 4 for axis in "xy")

    @cache
    def truth():
        from many_materials import reference

        return Truth(at, {"u": reference(a, f, **at)})

    def error(solution):
        found = solution.predict(**at)
        u = np.select([(column == i) & (row == j) for i, j in names], [found[name] for name in names.values()])
        return truth().error_of({"u": u})

    return HardCase(pk.Problem(square, list(names.values()), terms), error, 1e-3, 60, exact=False)


def ns_c():
    """PINNacle's NS2d-C. The error is the velocity's, and its file is good to 2e-4."""
    return HardCase(pk.problems.cavity().problem, comsol("lid_driven_a4.dat", "uv"), 3e-4, 60, exact=False)


def ns_cg():
    """PINNacle's NS2d-CG, repaired: the outlet has v = 0 and no normal stress. The error is the velocity's.

    The truth is from backward_step.py, which needs scikit-fem, at the points of PINNacle's file. The file is 4.0e-2
    off, since its outlet resists backflow with a normal stress of 100 min(u, 0)²: with that, the two agree to 8e-4.
    """
    box = pk.Box(x=(0, 4), y=(0, 2))
    step = box - pk.Box(x=(0, 2), y=(1, 2))
    terms = [
        navier_stokes(0.01),
        pk.Dirichlet(u=lambda y: 4 * y * (1 - y), v=0, on=step.face(x=0)),
        pk.Dirichlet(u=0, v=0, on=step.boundary.where(lambda x: (x > 0) & (x < 4))),
        pk.Equation(lambda v, p, u_x: (v, p - 0.02 * u_x), on=step.face(x=4)),
    ]
    at = comsol("ns_0_obstacle.dat", "uv").at

    @cache
    def truth():
        from backward_step import reference

        flow = reference(**at)
        return Truth(at, {field: flow[field] for field in "uv"})

    return HardCase(pk.Problem(step, ["u", "v", "p"], terms), lambda solution: truth()(solution), 8e-3, 60, exact=False)


def pulse(step, t, start, end):
    """The response to an input of 1 between two times, from `step`, the response to one that begins at time 0."""
    since = lambda time: np.where(t > time, step(np.maximum(t - time, 1e-300)), 0)
    return since(start) - since(end)


def convective_step(biot, x, t):
    """u_t = u_xx on (0, 1) from 0, insulated at 0 and with u_x = biot (1 − u) at 1."""
    condition = lambda root: root * np.sin(root) - biot * np.cos(root)
    roots = np.array([[optimize.brentq(condition, n * np.pi, (n + 0.5) * np.pi, xtol=1e-15)] for n in range(40)])
    sizes = 4 * np.sin(roots) / (2 * roots + np.sin(2 * roots))
    series = 1 - np.sum(sizes * np.cos(roots * x) * np.exp(-(roots**2) * t), axis=0)
    depth = (1 - x) / (2 * np.sqrt(t))
    half_space = np.exp(-(depth**2)) * (special.erfcx(depth) - special.erfcx(depth + biot * np.sqrt(t)))
    return np.where(t < 0.005, half_space, series)  # until then the far face changes less than e^(−50)


def wall_temperature(x, t):
    step = lambda time: convective_step(25 * 0.1 / 1.4, x / 0.1, 1.4 / 2e6 * time / 0.1**2)
    return 20 + 780 * pulse(step, t, 7200, 7260)


def wall_pulse():
    """Ten hours of a concrete wall, in which the air beside it is at 800 °C for one minute."""
    wall = pk.Box(x=(0, 0.1), t=(0, 36_000))
    air = lambda t: np.where((t > 7200) & (t < 7260), 800.0, 20.0)
    terms = [
        pk.Equation(lambda T_t, T_xx: 2e6 * T_t - 1.4 * T_xx),
        pk.Initial(T=20),
        pk.Neumann(T=0, on=wall.face(x=0)),
        pk.Robin(T=(25, 1.4, lambda t: 25 * air(t)), on=wall.face(x=0.1)),
    ]
    t, weights = stratified(0, 7200, 7260, 8000, 36_000)
    at = uniform(x=(0, 0.1)) | {"t": t}
    return HardCase(pk.Problem(wall, ["T"], terms), Truth(at, {"T": wall_temperature(**at)}, weights), 1e-4, 10)


def flux_step(x, t):
    """u_t = u_xx on (0, 1) from 0, with a flux of 1 in at 0 and none at 1: a sum over mirror images, for t ≤ 5."""
    depth = abs(x - 2 * np.arange(-15, 16)[:, None]) / (2 * np.sqrt(t))
    return 2 * np.sqrt(t) * np.sum(np.exp(-(depth**2)) / np.sqrt(np.pi) - depth * special.erfc(depth), axis=0)


def flux_pulse():
    """An insulated rod that takes in all of its heat in the first thousandth of the time."""
    rod = pk.Box(x=(0, 1), t=(0, 5))
    terms = [
        pk.Equation(lambda u_t, u_xx: u_t - u_xx),
        pk.Initial(u=0),
        pk.Neumann(u=lambda t: np.where(t < 0.005, 200.0, 0.0), on=rod.face(x=0)),
        pk.Neumann(u=0, on=rod.face(x=1)),
    ]
    t, weights = stratified(0, 0.005, 0.02, 0.3, 5)
    at = uniform(x=(0, 1)) | {"t": t}
    truth = Truth(at, {"u": 200 * pulse(partial(flux_step, at["x"]), t, 0, 0.005)}, weights)
    return HardCase(pk.Problem(rod, ["u"], terms), truth, 1e-4, 10)


def heater():
    """A ball with a heater at its centre that fills 27 millionths of it."""
    size = 0.03

    def conduction(x, y, z, lap_u):
        return torch.where(x**2 + y**2 + z**2 < size**2, lap_u + 3 / size**3, lap_u)

    r, lengths = stratified(0, size, 0.2, 1)
    directions = np.random.default_rng(SEED).normal(size=(3, POINTS))
    at = dict(zip("xyz", r * directions / np.linalg.norm(directions, axis=0), strict=True))
    u = np.where(r < size, (3 * size**2 - r**2) / (2 * size**3), 1 / r) - 1
    problem = pk.Problem(pk.Ball((0, 0, 0), 1), ["u"], [pk.Equation(conduction), pk.Dirichlet(u=0)])
    return HardCase(problem, Truth(at, {"u": u}, lengths * r**2), 1e-4, 10)


def dose():
    """A week of a drug's decay, in hours, with one dose that takes a minute."""
    start, end = 50, 50 + 1 / 60

    def decay(t, u, u_t):
        return u_t + 0.02 * u - 600 * ((t > start) & (t < end))

    t, weights = stratified(0, start, end, 168)
    u = 5 * np.exp(-0.02 * t) + 600 * pulse(lambda time: -np.expm1(-0.02 * time) / 0.02, t, start, end)
    problem = pk.Problem(pk.Box(t=(0, 168)), ["u"], [pk.Equation(decay), pk.Initial(u=5)])
    return HardCase(problem, Truth({"t": t}, {"u": u}, weights), 1e-4, 10)


def narrow_source():
    """Poisson's equation on a line, with a narrow Gaussian on top of a smooth source."""
    centre, width = 0.37, 0.003

    def poisson(x, u_xx):
        peak = 5 * torch.exp(-(((x - centre) / width) ** 2)) / (width * np.sqrt(np.pi))
        return u_xx + np.pi**2 * torch.sin(np.pi * x) + peak

    def integrated_twice(x):
        s = (x - centre) / width
        return 2.5 * width * (s * special.erf(s) + np.exp(-(s**2)) / np.sqrt(np.pi))

    x = uniform(x=(0, 1))["x"]
    u = np.sin(np.pi * x) - integrated_twice(x) + (1 - x) * integrated_twice(0) + x * integrated_twice(1)
    problem = pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(poisson), pk.Dirichlet(u=0)])
    return HardCase(problem, Truth({"x": x}, {"u": u}), 1e-4, 10)


STEADY = [corner, holes, waves, balls, cylinder, cavity, cantilever, cantilever_si, helmholtz]
PINNACLE = [poisson_c, poisson_cg, poisson_ms, ns_c, ns_cg]
NARROW = [wall_pulse, flux_pulse, heater, dose, narrow_source]
CASES: dict[str, Callable[[], HardCase]] = {make.__name__: make for make in STEADY + PINNACLE + NARROW}
