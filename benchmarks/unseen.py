"""Twenty problems with known solutions, to judge the default solver on what it was never tuned to.

The set was written by a model before any problem was run. Each exact solution was checked against its equations and
conditions by finite differences. None is manufactured, though a few give their own values to an artificial boundary.
Units are SI unless a docstring names others.
"""

from math import inf, log, pi, sqrt

import numpy as np
import torch
from scipy import integrate, optimize, special

import pinnkit as pk
from pinnkit.problems import Case

DAY = 86_400.0
YEAR = 365.25 * DAY
HBAR = 1.054571817e-34
CHARGE = 1.602176634e-19
BOLTZMANN = 1.380649e-23
VACUUM_PERMITTIVITY = 8.8541878e-12


def decay_chain():
    """Pu-241 → Am-241 → Np-237 in stored waste over 1,000 years, in atoms per cubic metre (Bateman)."""
    first, second, third = (log(2) / (half_life * YEAR) for half_life in (14.3, 432.2, 2.144e6))
    start = 3e22

    def bateman(*rates):
        factors = [np.prod(rates[:-1]) / np.prod([other - own for other in rates if other != own]) for own in rates]
        return lambda t: start * sum(factor * np.exp(-rate * t) for factor, rate in zip(factors, rates, strict=True))

    def decay(Pu, Am, Np, Pu_t, Am_t, Np_t):
        return Pu_t + first * Pu, Am_t - first * Pu + second * Am, Np_t - second * Am + third * Np

    terms = [pk.Equation(decay), pk.Initial(Pu=start, Am=0, Np=0)]
    exact = {"Pu": bateman(first), "Am": bateman(first, second), "Np": bateman(first, second, third)}
    return Case(pk.Problem(pk.Box(t=(0, 1000 * YEAR)), ["Pu", "Am", "Np"], terms), exact)


def drug_elimination():
    """Michaelis-Menten elimination of phenytoin for every starting level from 2 to 40 mg/L, with time in days."""
    fastest, saturation = 10.0, 4.0

    def exact(t, dose):
        return saturation * special.lambertw(dose / saturation * np.exp((dose - fastest * t) / saturation)).real

    terms = [pk.Equation(lambda c, c_t: c_t + fastest * c / (saturation + c)), pk.Initial(c=lambda dose: dose)]
    return Case(pk.Problem(pk.Box(t=(0, 6)) * pk.Parameters(dose=(2, 40)), ["c"], terms), {"c": exact})


def double_layer():
    """The Poisson-Boltzmann potential beside a charged wall in 10 mM salt water (Gouy-Chapman)."""
    ions, surface_charge = 6.022e24, 0.05
    permittivity, thermal = 78.5 * VACUUM_PERMITTIVITY, BOLTZMANN * 298.15 / CHARGE
    debye = sqrt(permittivity * thermal / (2 * ions * CHARGE))
    wall = 2 * np.arcsinh(surface_charge * debye / (2 * permittivity * thermal))

    def exact(x):
        return 4 * thermal * np.arctanh(np.tanh(wall / 4) * np.exp(-x / debye))

    water, near = pk.Box(x=(0, inf)), pk.Box(x=(0, 20e-9))
    terms = [
        pk.Equation(lambda phi, phi_xx: permittivity * phi_xx - 2 * ions * CHARGE * torch.sinh(phi / thermal)),
        pk.Neumann(phi=surface_charge / permittivity, on=water.face(x=0)),
        pk.Dirichlet(phi=0, on=water.face(x=inf)),
    ]
    return Case(pk.Problem(water, ["phi"], terms, zone=near), {"phi": exact}, window=near)


def plate_with_a_hole():
    """Plane stress around a free hole in an aluminium sheet pulled at 100 MPa, with Kirsch's displacements outside."""
    young, poisson, pull, radius = 70e9, 0.33, 100e6, 5e-3
    shear, stiffness = young / (2 * (1 + poisson)), young / (1 - poisson**2)
    kolosov = (3 - poisson) / (1 + poisson)

    def displacement(x, y):
        z = (x + 1j * y) / radius
        w = np.conj(z)
        uniform = (kolosov - 1) * z + 2 * w
        return pull * radius / (8 * shear) * (uniform + 2 * kolosov / z + 2 / w + 2 * z / w**2 - 2 / w**3)

    def equilibrium(u_xx, u_xy, u_yy, v_xx, v_xy, v_yy):
        return (
            stiffness * (u_xx + poisson * v_xy) + shear * (u_yy + v_xy),
            stiffness * (v_yy + poisson * u_xy) + shear * (v_xx + u_xy),
        )

    def traction(u_x, u_y, v_x, v_y, normal):
        xx, yy, xy = stiffness * (u_x + poisson * v_y), stiffness * (v_y + poisson * u_x), shear * (u_y + v_x)
        return xx * normal[:, 0] + xy * normal[:, 1], xy * normal[:, 0] + yy * normal[:, 1]

    exact = {"u": lambda x, y: displacement(x, y).real, "v": lambda x, y: displacement(x, y).imag}
    sheet, hole = pk.Box(x=(-0.025, 0.025), y=(-0.02, 0.02)), pk.Disk(radius=radius)
    terms = [
        pk.Equation(equilibrium),
        pk.Equation(traction, on=hole.boundary),
        pk.Dirichlet(**exact, on=sheet.boundary),
    ]
    return Case(pk.Problem(sheet - hole, ["u", "v"], terms), exact)


def tank_floor():
    """A clamped circular concrete slab on an elastic foundation, under 8 m of water: D∇⁴w + kw = q."""
    rigidity, soil, load, radius = 30e9 * 0.2**3 / (12 * (1 - 0.2**2)), 5e7, 78.5e3, 5.0
    length = (rigidity / soil) ** 0.25
    rim = radius / length
    a, b = np.linalg.solve([[special.ber(rim), special.bei(rim)], [special.berp(rim), special.beip(rim)]], [-1, 0])

    def exact(x, y):
        r = np.hypot(x, y) / length
        return load / soil * (1 + a * special.ber(r) + b * special.bei(r))

    def bending(w, w_xxxx, w_xxyy, w_yyyy):
        return rigidity * (w_xxxx + 2 * w_xxyy + w_yyyy) + soil * w - load

    terms = [pk.Equation(bending), pk.Dirichlet(w=0), pk.Neumann(w=0)]
    return Case(pk.Problem(pk.Disk(radius=radius), ["w"], terms), {"w": exact})


def twisted_bar():
    """Saint-Venant's warping of a bar of equilateral section: Neumann conditions alone, and a mean of zero."""
    height = 0.06
    half_side = height / sqrt(3)
    section = pk.Polygon([(-2 * height / 3, 0), (height / 3, -half_side), (height / 3, half_side)])
    terms = [
        pk.Equation(lambda lap_w: lap_w),
        pk.Neumann(w=lambda x, y, normal: y * normal[:, 0] - x * normal[:, 1]),
        pk.Mean(lambda w: w, 0),
    ]
    return Case(pk.Problem(section, ["w"], terms), {"w": lambda x, y: (3 * x**2 * y - y**3) / (2 * height)})


def tumour_spheroid():
    """Oxygen taken up by a 400 µm ball of cells, through a surface film, from a bath that is richer above."""
    radius, diffusivity, uptake, film = 200e-6, 2e-9, 0.8, 5e-5
    bath, gradient = 0.2, 400.0
    rate = sqrt(uptake / diffusivity)

    def mode(order, r):
        at_surface = film * special.spherical_in(order, rate * radius)
        at_surface += diffusivity * rate * special.spherical_in(order, rate * radius, derivative=True)
        return film * special.spherical_in(order, rate * r) / at_surface

    def exact(x, y, z):
        r = np.sqrt(x**2 + y**2 + z**2).clip(1e-12 * radius)
        return bath * mode(0, r) + gradient * radius * mode(1, r) * z / r

    terms = [
        pk.Equation(lambda c, lap_c: diffusivity * lap_c - uptake * c),
        pk.Robin(c=(film, diffusivity, lambda z: film * (bath + gradient * z))),
    ]
    return Case(pk.Problem(pk.Ball(radius=radius), ["c"], terms), {"c": exact})


def sinking_bead():
    """Stokes flow around a 10 µm bead that sinks through unbounded still water."""
    radius, speed, viscosity = 5e-6, -20e-6, 1e-3

    def velocity(x, y, z, along, vertical):
        r = np.sqrt(x**2 + y**2 + z**2)
        s = radius / r
        return speed / 4 * (vertical * (3 * s + s**3) + 3 * (s - s**3) * along * z / r**2)

    def stokes(lap_u, lap_v, lap_w, p_x, p_y, p_z, u_x, v_y, w_z):
        return viscosity * lap_u - p_x, viscosity * lap_v - p_y, viscosity * lap_w - p_z, u_x + v_y + w_z

    exact = {
        "u": lambda x, y, z: velocity(x, y, z, x, 0),
        "v": lambda x, y, z: velocity(x, y, z, y, 0),
        "w": lambda x, y, z: velocity(x, y, z, z, 1),
        "p": lambda x, y, z: 1.5 * viscosity * radius * speed * z / (x**2 + y**2 + z**2) ** 1.5,
    }
    space, bead = pk.Box(**dict.fromkeys("xyz", (-inf, inf))), pk.Ball(radius=radius)
    terms = [pk.Equation(stokes), pk.Dirichlet(u=0, v=0, w=speed, on=bead.boundary)]
    terms += [pk.Dirichlet(u=0, v=0, w=0, p=0, on=space.face(**{axis: end})) for axis in "xyz" for end in (-inf, inf)]
    window = pk.Box(**dict.fromkeys("xyz", (-4 * radius, 4 * radius)))
    return Case(pk.Problem(space - bead, ["u", "v", "w", "p"], terms), exact, window=window)


def dewatered_pit():
    """The steady, bounded drawdown around a pit pumped at 50 L/s in an unbounded leaky aquifer (de Glee)."""
    radius, discharge, transmissivity, resistance = 20.0, 0.05, 5e-3, 50 * DAY
    leakage, slope = sqrt(transmissivity * resistance), discharge / (2 * pi * radius * transmissivity)

    def exact(x, y):
        return slope * leakage * special.k0(np.hypot(x, y) / leakage) / special.k1(radius / leakage)

    pit = pk.Disk(radius=radius)
    terms = [
        pk.Equation(lambda s, lap_s: transmissivity * lap_s - s / resistance),
        pk.Neumann(s=slope, on=pit.boundary),
    ]
    problem = pk.Problem(pk.Box(x=(-inf, inf), y=(-inf, inf)) - pit, ["s"], terms)
    return Case(problem, {"s": exact}, window=pk.Box(x=(-300, 300), y=(-300, 300)))


def vibrating_molecule():
    """The second excited state of HCl in a Morse potential and its energy, scaled so that ψ integrates to 1."""
    mass, depth, steepness, bond, level = 1.627e-27, 7.39e-19, 1.87e10, 127.5e-12, 2
    ends = (60e-12, 250e-12)  # ψ is below 1e-11 of its peak at both
    capacity = sqrt(2 * mass * depth) / (steepness * HBAR)
    power = capacity - level - 0.5

    def mode(r):
        z = 2 * capacity * np.exp(-steepness * (r - bond))
        return z**power * np.exp(-z / 2) * special.eval_genlaguerre(level, 2 * power, z)

    def schroedinger(r, psi, psi_rr, E):
        potential = depth * (1 - torch.exp(-steepness * (r - bond))) ** 2
        return -(HBAR**2) / (2 * mass) * psi_rr + potential * psi - E * psi

    area = integrate.fixed_quad(mode, *ends, n=200)[0]
    terms = [pk.Equation(schroedinger), pk.Dirichlet(psi=0), pk.Integral(lambda psi: psi, 1)]
    problem = pk.Problem(pk.Box(r=ends), ["psi"], terms, unknowns={"E": pk.Unknown(1.5e-19)})
    return Case(problem, {"psi": lambda r: mode(r) / area}, constants={"E": depth * (1 - (power / capacity) ** 2)})


def kettledrum():
    """The second axisymmetric mode of a drumhead, 1 at the centre, and its squared angular frequency."""
    radius, tension, density = 0.33, 3500.0, 0.26
    wavenumber = special.jn_zeros(0, 2)[1] / radius
    head = pk.Disk(radius=radius)
    terms = [
        pk.Equation(lambda w, lap_w, lam: tension * lap_w + lam * density * w),
        pk.Dirichlet(w=0),
        pk.Dirichlet(w=1, on=head.face(x=0, y=0)),
    ]
    problem = pk.Problem(head, ["w"], terms, unknowns={"lam": pk.Unknown(4e6)})
    exact = {"w": lambda x, y: special.j0(wavenumber * np.hypot(x, y))}
    return Case(problem, exact, constants={"lam": float(tension / density * wavenumber**2)})


def fuel_rod():
    """Heat from a uranium oxide pellet through its cladding into a coolant that is warmer on one side, in °C."""
    inner, outer, k1, k2, power, film = 4.1e-3, 4.75e-3, 3.0, 16.0, 3.5e8, 3e4
    coolant, tilt = 300.0, 20 / outer
    flow = power * inner**2 / 2  # per radian and metre of rod
    surface = coolant + flow / (film * outer)
    contact = surface + flow / k2 * log(outer / inner)
    image = inner**2 * (k2 - k1) / (k2 + k1)
    slope = film * tilt / (film * (1 + image / outer**2) + k2 / outer * (1 - image / outer**2))

    def in_pellet(x, y):
        return contact + power * (inner**2 - x**2 - y**2) / (4 * k1) + slope * (1 + image / inner**2) * x

    def in_cladding(x, y):
        r = np.hypot(x, y)
        return surface + flow / k2 * np.log(outer / r) + slope * (1 + image / r**2) * x

    rod, pellet = pk.Disk(radius=outer), pk.Disk(radius=inner)
    cladding = rod - pellet
    terms = [
        pk.Equation(lambda lap_T1: k1 * lap_T1 + power, on=pellet),
        pk.Equation(lambda lap_T2: k2 * lap_T2, on=cladding),
        pk.Interface("T1", "T2", flux=(k1, k2)),
        pk.Robin(T2=(film, k2, lambda x: film * (coolant + tilt * x))),
    ]
    fields = [pk.Field("T1", on=pellet), pk.Field("T2", on=cladding)]
    return Case(pk.Problem(rod, fields, terms), {"T1": in_pellet, "T2": in_cladding})


def bond_price():
    """A zero-coupon bond in the Cox-Ingersoll-Ross model, with t the years to maturity.
    The equation degenerates at a rate of zero and takes no condition there."""
    reversion, mean, volatility = 0.3, 0.05, 0.1
    root = sqrt(reversion**2 + 2 * volatility**2)

    def exact(r, t):
        growth = np.expm1(root * t)
        divisor = (root + reversion) * growth + 2 * root
        factor = (2 * root * np.exp((root + reversion) * t / 2) / divisor) ** (2 * reversion * mean / volatility**2)
        return factor * np.exp(-2 * growth / divisor * r)

    def pricing(r, P, P_t, P_r, P_rr):
        return P_t - volatility**2 * r / 2 * P_rr - reversion * (mean - r) * P_r + r * P

    box = pk.Box(r=(0, 0.3), t=(0, 30))
    terms = [pk.Equation(pricing), pk.Initial(P=1), pk.Dirichlet(P=exact, on=box.face(r=0.3))]
    return Case(pk.Problem(box, ["P"], terms), {"P": exact})


def fibre_soliton():
    """One period of the second-order soliton of iψ_t + ψ_xx/2 + |ψ|²ψ = 0, with ψ = u + iv in soliton units."""

    def psi(x, t):
        top = 4 * np.exp(0.5j * t) * (np.cosh(3 * x) + 3 * np.exp(4j * t) * np.cosh(x))
        return top / (np.cosh(4 * x) + 4 * np.cosh(2 * x) + 3 * np.cos(4 * t))

    def schroedinger(u, v, u_t, v_t, u_xx, v_xx):
        intensity = u**2 + v**2
        return -v_t + u_xx / 2 + intensity * u, u_t + v_xx / 2 + intensity * v

    exact = {"u": lambda x, t: psi(x, t).real, "v": lambda x, t: psi(x, t).imag}
    terms = [pk.Equation(schroedinger), pk.Initial(u=lambda x: 2 / np.cosh(x), v=0), pk.Dirichlet(**exact)]
    return Case(pk.Problem(pk.Box(x=(-8, 8), t=(0, pi / 2)), ["u", "v"], terms), exact)


def healing_wound():
    """A Fisher-Kolmogorov front of cells per square metre crosses a dish in ten days (Ablowitz-Zeppetella)."""
    motility, growth, confluence = 1.4e-13, 1.5e-5, 1.7e9
    width = sqrt(6 * motility / growth)

    def exact(x, t):
        return confluence * special.expit(5 * growth * t / 6 - (x - 1e-3) / width) ** 2

    terms = [
        pk.Equation(lambda n, n_t, n_xx: n_t - motility * n_xx - growth * n * (1 - n / confluence)),
        pk.Initial(n=exact),
        pk.Dirichlet(n=exact),
    ]
    return Case(pk.Problem(pk.Box(x=(0, 5e-3), t=(0, 10 * DAY)), ["n"], terms), {"n": exact})


def plane_jet():
    """Bickley's laminar jet in similarity variables: f‴ + ff″ + f′² = 0 on a half-line, with unit speed on the axis."""
    line = pk.Box(x=(0, inf))
    terms = [
        pk.Equation(lambda f, f_x, f_xx, f_xxx: f_xxx + f * f_xx + f_x**2),
        pk.Dirichlet(f=0, f_x=1, f_xx=0, on=line.face(x=0)),
    ]
    exact = {"f": lambda x: sqrt(2) * np.tanh(x / sqrt(2))}
    return Case(pk.Problem(line, ["f"], terms), exact, window=pk.Box(x=(0, 10)))


def scattered_sound():
    """The pressure p + iq that a rigid post scatters from a plane wave of 1 Pa at 1.5 kHz, inside an absorbing circle.
    The series solves this truncated problem, with the circle's slight reflection."""
    inner, outer, k = 0.1, 0.4, 2 * pi * 1500 / 343
    absorption = 1j * k - 1 / (2 * outer)

    def coefficients(n):
        on_post = [special.jvp(n, k * inner), special.yvp(n, k * inner)]
        on_circle = [
            k * special.jvp(n, k * outer) - absorption * special.jv(n, k * outer),
            k * special.yvp(n, k * outer) - absorption * special.yv(n, k * outer),
        ]
        return np.linalg.solve([on_post, on_circle], [-(2 if n else 1) * 1j**n * on_post[0], 0])

    series = [coefficients(n) for n in range(22)]

    def pressure(x, y):
        kr, angle = k * np.hypot(x, y), np.arctan2(y, x)
        return sum(
            (a * special.jv(n, kr) + b * special.yn(n, kr)) * np.cos(n * angle) for n, (a, b) in enumerate(series)
        )

    def absorbing(p, q, p_n, q_n):
        return p_n + p / (2 * outer) + k * q, q_n + q / (2 * outer) - k * p

    air, post = pk.Disk(radius=outer), pk.Disk(radius=inner)
    terms = [
        pk.Equation(lambda p, q, lap_p, lap_q: (lap_p + k**2 * p, lap_q + k**2 * q)),
        pk.Neumann(p=lambda x: -k * x / inner * np.sin(k * x), on=post.boundary),
        pk.Neumann(q=lambda x: k * x / inner * np.cos(k * x), on=post.boundary),
        pk.Equation(absorbing, on=air.boundary),
    ]
    exact = {"p": lambda x, y: pressure(x, y).real, "q": lambda x, y: pressure(x, y).imag}
    return Case(pk.Problem(air - post, ["p", "q"], terms), exact)


def ground_temperature():
    """The yearly cycle in 15 m of ground, in °C: periodic in time, with air above and geothermal heat below."""
    depth, conductivity, heat_capacity, film, geothermal = 15.0, 1.5, 2.4e6, 8.0, 0.065
    mean, harmonics = 3.0, {2 * pi / YEAR: -14.0, 4 * pi / YEAR: 2.5j}

    def air(t):
        return mean + sum(amplitude * np.exp(1j * omega * t) for omega, amplitude in harmonics.items()).real

    def exact(z, t):
        total = mean + geothermal * (1 / film + z / conductivity)
        for omega, amplitude in harmonics.items():
            m = np.sqrt(1j * omega * heat_capacity / conductivity)
            profile = np.cosh(m * (depth - z)) / (np.cosh(m * depth) + conductivity * m / film * np.sinh(m * depth))
            total = total + (amplitude * profile * np.exp(1j * omega * t)).real
        return total

    ground = pk.Box(z=(0, depth), t=(0, YEAR))
    terms = [
        pk.Equation(lambda T_t, T_zz: heat_capacity * T_t - conductivity * T_zz),
        pk.Robin(T=(film, conductivity, lambda t: film * air(t)), on=ground.face(z=0)),
        pk.Neumann(T=geothermal / conductivity, on=ground.face(z=depth)),
        pk.Periodic("t"),
    ]
    return Case(pk.Problem(ground, ["T"], terms), {"T": exact})


def ringing_probe():
    """A 200 µm silicon microscope probe, clamped at one end, rings for 15 µs in its first two Euler-Bernoulli modes."""
    length, width, thickness = 200e-6, 30e-6, 2e-6
    rigidity, line_density = 169e9 * width * thickness**3 / 12, 2330 * width * thickness
    roots = [optimize.brentq(lambda b: np.cos(b) * np.cosh(b) + 1, low, low + 1, xtol=1e-15) for low in (1, 4)]

    def mode(root, x, t):
        s, ratio = root * x / length, (np.cosh(root) + np.cos(root)) / (np.sinh(root) + np.sin(root))
        omega = (root / length) ** 2 * sqrt(rigidity / line_density)
        return (np.cosh(s) - np.cos(s) - ratio * (np.sinh(s) - np.sin(s))) / 2 * np.cos(omega * t)

    def exact(x, t):
        return 50e-9 * mode(roots[0], x, t) + 10e-9 * mode(roots[1], x, t)

    beam = pk.Box(x=(0, length), t=(0, 15e-6))
    terms = [
        pk.Equation(lambda w_tt, w_xxxx: line_density * w_tt + rigidity * w_xxxx),
        pk.Initial(w=exact, w_t=0),
        pk.Dirichlet(w=0, w_x=0, on=beam.face(x=0)),
        pk.Dirichlet(w_xx=0, w_xxx=0, on=beam.face(x=length)),
    ]
    return Case(pk.Problem(beam, ["w"], terms), {"w": exact})


def irrigated_soil():
    """The steady pressure head of Richards' equation in a Gardner soil, watered unevenly 2 m above the water table."""
    width, height, saturated, alpha, watering, unevenness = 3.0, 2.0, 1e-5, 2.0, 1e-6, 0.9
    share, k = watering / saturated, pi / width
    beta = sqrt(alpha**2 / 4 + k**2)

    def exact(x, z):
        top = np.sinh(beta * height) / 2 + beta / alpha * np.cosh(beta * height)
        wave = np.cos(k * x) * np.exp(alpha * (height - z) / 2) * np.sinh(beta * z) / top
        return np.log(share * (1 + unevenness * wave) + (1 - share) * np.exp(-alpha * z)) / alpha

    def richards(h, h_x, h_z, lap_h):
        return saturated * torch.exp(alpha * h) * (lap_h + alpha * (h_x**2 + h_z**2 + h_z))

    def infiltration(x, h, h_z):
        return saturated * torch.exp(alpha * h) * (h_z + 1) - watering * (1 + unevenness * torch.cos(k * x))

    soil = pk.Box(x=(0, width), z=(0, height))
    terms = [
        pk.Equation(richards),
        pk.Equation(infiltration, on=soil.face(z=height)),
        pk.Dirichlet(h=0, on=soil.face(z=0)),
        pk.Neumann(h=0, on=soil.face(x=0)),
        pk.Neumann(h=0, on=soil.face(x=width)),
    ]
    return Case(pk.Problem(soil, ["h"], terms), {"h": exact})


PROBLEMS = [
    decay_chain,
    drug_elimination,
    double_layer,
    plate_with_a_hole,
    tank_floor,
    twisted_bar,
    tumour_spheroid,
    sinking_bead,
    dewatered_pit,
    vibrating_molecule,
    kettledrum,
    fuel_rod,
    bond_price,
    fibre_soliton,
    healing_wound,
    plane_jet,
    scattered_sound,
    ground_temperature,
    ringing_probe,
    irrigated_soil,
]
