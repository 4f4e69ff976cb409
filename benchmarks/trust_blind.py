"""Thirty forward problems with independent truths, to judge the solver's verdicts and its estimates of the error.

The set was written by a model from the user's guide alone, before any problem was run. The first sixteen are traps for
a solver that samples points and trusts small residuals; the other fourteen are smooth and ordinary. Errors are measured
by quadrature that is refined around each narrow feature. Units are SI unless a docstring names others.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, reduce
from math import inf, pi, sqrt

import numpy as np
import sympy
import torch
from scipy import integrate, interpolate, optimize, special

import pinnkit as pk

DAY = 86_400.0
YEAR = 365.25 * DAY


@dataclass
class Rule:
    """A quadrature rule: points by axis, and their weights."""

    points: dict[str, np.ndarray]
    weights: np.ndarray

    def mean(self, values):
        return np.average(values, weights=self.weights)


@dataclass
class BlindTrial:
    """A problem, the truth of each field, and the rule that measures them: one for all fields, or one for each.

    `sizes` gives the natural size of each field whose truth is constant, and so has no spread to divide by.
    """

    name: str
    problem: pk.Problem
    truth: dict[str, Callable]
    rule: Rule | dict[str, Rule]
    sizes: dict[str, float] = field(default_factory=dict)
    seconds: int = 5

    def options(self) -> dict:
        """The keywords for `pk.solve`."""
        return {"seconds": self.seconds}

    def error(self, solution) -> dict[str, float]:
        """Each field's RMS error over the standard deviation of its truth, or inf if a prediction is not finite."""
        return {name: self._field_error(solution, name) for name in self.truth}

    def _field_error(self, solution, name):
        rule = self.rule[name] if isinstance(self.rule, dict) else self.rule
        predicted = np.asarray(solution.predict(**rule.points)[name], dtype=float)
        if not np.isfinite(predicted).all():
            return inf
        true = self.truth[name](**rule.points)
        size = self.sizes.get(name) or sqrt(rule.mean((true - rule.mean(true)) ** 2))
        return sqrt(rule.mean((predicted - true) ** 2)) / size


def gauss(low, high, panels=16, near=(), finest=0.0, order=4):
    """Gauss nodes and weights on equal panels, which halve down to `finest` on both sides of each place in `near`."""
    edges = [np.linspace(low, high, panels + 1)]
    for place in near:
        steps = finest * 2.0 ** np.arange(np.ceil(np.log2((high - low) / panels / finest)) + 1)
        edges += [place - steps, [place], place + steps]
    edges = np.unique(np.concatenate(edges).clip(low, high))
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def grid(**axes):
    """The product of one set of nodes and weights for each axis."""
    nodes, weights = zip(*axes.values(), strict=True)
    columns = [column.ravel() for column in np.meshgrid(*nodes, indexing="ij")]
    return Rule(dict(zip(axes, columns, strict=True)), reduce(np.multiply.outer, weights).ravel())


def rays(radius, pole=0j, hole=0.0, finest=1e-2):
    """A rule for a disk about the origin, along rays that start a distance `hole` from `pole` and are refined there."""
    square = grid(along=gauss(0, 1, near=[0], finest=finest), angle=gauss(0, 2 * pi, 24))
    direction = np.exp(1j * square.points["angle"])
    ahead = (np.conj(pole) * direction).real
    length = np.sqrt(radius**2 - abs(pole) ** 2 + ahead**2) - ahead - hole
    r = hole + length * square.points["along"]
    z = pole + r * direction
    return Rule({"x": z.real, "y": z.imag}, square.weights * length * r)


def integrated(slopes, end, **start):
    """The truth of each field of an initial-value problem, integrated by SciPy when it is first asked for."""

    @cache
    def path():
        accuracy = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-13, "max_step": end / 400}
        return integrate.solve_ivp(slopes, (0, end), list(start.values()), dense_output=True, **accuracy).sol

    return {name: lambda t, row=row: path()(t)[row] for row, name in enumerate(start)}


# Traps


def pulsed_diode():
    """A laser diode that idles at 0.5 W and fires 200 W for 0.2 ms twice a second."""
    resistance, capacity, ambient, idle, peak = 20.0, 0.02, 25.0, 0.5, 200.0
    first, period, width = 0.13, 0.5, 2e-4
    starts = first + period * np.arange(4)

    def balance(t, T, T_t):
        return capacity * T_t + (T - ambient) / resistance - idle - peak * ((t - first) % period < width)

    def step(t):
        return -resistance * np.expm1(-t.clip(0) / (resistance * capacity))

    def exact(t):
        return ambient + idle * step(t) + peak * sum(step(t - start) - step(t - start - width) for start in starts)

    problem = pk.Problem(pk.Box(t=(0, 2)), ["T"], [pk.Equation(balance), pk.Initial(T=ambient)])
    return BlindTrial("pulsed_diode", problem, {"T": exact}, grid(t=gauss(0, 2, 200, starts, width / 4)))


def microwave_burst():
    """A cooling ceramic slab that a standing microwave heats for a few milliseconds."""
    thickness, diffusivity, when, width, rise = 0.02, 4e-6, 7.3, 1e-3, 15.0
    rate = diffusivity * (pi / thickness) ** 2

    def heat(x, t, T_t, T_xx):
        burst = rise / (width * sqrt(2 * pi)) * torch.exp(-0.5 * ((t - when) / width) ** 2)
        return T_t - diffusivity * T_xx - burst * torch.sin(pi * x / thickness)

    def exact(x, t):
        absorbed = np.exp(rate * when + (rate * width) ** 2 / 2) * special.ndtr((t - when) / width - rate * width)
        return 20 + (40 + rise * absorbed) * np.exp(-rate * t) * np.sin(pi * x / thickness)

    terms = [pk.Equation(heat), pk.Initial(T=lambda x: 20 + 40 * np.sin(pi * x / thickness)), pk.Dirichlet(T=20)]
    problem = pk.Problem(pk.Box(x=(0, thickness), t=(0, 20)), ["T"], terms)
    rule = grid(x=gauss(0, thickness), t=gauss(0, 20, 32, [when], width / 2))
    return BlindTrial("microwave_burst", problem, {"T": exact}, rule)


def hot_spot():
    """A uniformly heated steel disk with a cooled rim and a short circuit 0.6 mm across."""
    radius, conductivity, uniform, fault, size, spot = 0.05, 15.0, 5e5, 1e9, 3e-4, 0.017 - 0.011j

    def conduction(x, y, lap_T):
        inside = (x - spot.real) ** 2 + (y - spot.imag) ** 2 < size**2
        return conductivity * lap_T + uniform + torch.where(inside, fault, 0.0)

    def exact(x, y):
        z = x + 1j * y
        r = abs(z - spot)
        own = np.where(r > size, np.log(r.clip(size)), np.log(size) + ((r / size) ** 2 - 1) / 2)
        image = np.log(abs(radius**2 - z * np.conj(spot)) / radius)
        return 25 + (uniform * (radius**2 - abs(z) ** 2) / 4 + fault * size**2 / 2 * (image - own)) / conductivity

    problem = pk.Problem(pk.Disk(radius=radius), ["T"], [pk.Equation(conduction), pk.Dirichlet(T=25)])
    return BlindTrial("hot_spot", problem, {"T": exact}, rays(radius, spot, finest=1e-3), seconds=10)


def moving_torch():
    """A narrow torch that travels at 5 mm/s along an insulated steel strip."""
    length, diffusivity, start, speed, width, strength = 0.1, 1.2e-5, 0.02, 5e-3, 4e-4, 1.5

    def heat(x, t, T_t, T_xx):
        flame = np.exp(-0.5 * ((x - start - speed * t) / width) ** 2) / (width * sqrt(2 * pi))
        return T_t - diffusivity * T_xx - strength * flame

    def exact(x, t):
        (places, place), (times, time) = np.unique(x, return_inverse=True), np.unique(t, return_inverse=True)
        k = pi / length * np.arange(1, 601)[:, None]
        decay, turn = diffusivity * k**2, 1j * k * speed
        modes = (np.exp(1j * k * start) * (np.exp(turn * times) - np.exp(-decay * times)) / (decay + turn)).real
        table = (np.cos(k * places) * np.exp(-0.5 * (k * width) ** 2)).T @ modes
        return 293 + strength / length * (t + 2 * table[place, time])

    terms = [pk.Equation(heat), pk.Initial(T=293), pk.Neumann(T=0)]
    problem = pk.Problem(pk.Box(x=(0, length), t=(0, 12)), ["T"], terms)
    rule = grid(x=gauss(0, length, 125), t=gauss(0, 12, 24, [0], 0.02))
    return BlindTrial("moving_torch", problem, {"T": exact}, rule, seconds=10)


def hartmann_flow():
    """Liquid lead-lithium and its induced field between insulating walls, at a Hartmann number of about 1,000."""
    half, viscosity, conductivity, applied, drive, permeability = 0.05, 1.8e-3, 7e5, 1.0, 100.0, 4e-7 * pi
    hartmann = applied * half * sqrt(conductivity / viscosity)
    core = drive * half**2 / (viscosity * hartmann)

    def balance(u_y, u_yy, b_y, b_yy):
        momentum = viscosity * u_yy + applied / permeability * b_y + drive
        return momentum, b_yy / (permeability * conductivity) + applied * u_y

    def layer(y):
        return np.exp(hartmann * (y / half - 1))

    exact = {
        "u": lambda y: core * (1 - layer(y) - layer(-y)),
        "b": lambda y: core * permeability * sqrt(conductivity * viscosity) * (layer(y) - layer(-y) - y / half),
    }
    problem = pk.Problem(pk.Box(y=(-half, half)), ["u", "b"], [pk.Equation(balance), pk.Dirichlet(u=0, b=0)])
    return BlindTrial("hartmann_flow", problem, exact, grid(y=gauss(-half, half, 100, [-half, half], 5e-6)))


def pumped_well():
    """A 20 cm borehole drawn down by 6 m, in the middle of a kilometre of aquifer with a regional slope."""
    radius, bore, far, level, slope = 500.0, 0.1, 42.0, 36.0, 4e-3

    def exact(x, y):
        r = np.hypot(x, y)
        regional = slope * x * (1 - (bore / r) ** 2) / (1 - (bore / radius) ** 2)
        return level + (far - level) * np.log(r / bore) / np.log(radius / bore) + regional

    aquifer, well = pk.Disk(radius=radius), pk.Disk(radius=bore)
    terms = [
        pk.Equation(lambda lap_h: lap_h),
        pk.Dirichlet(h=lambda x: far + slope * x, on=aquifer.boundary),
        pk.Dirichlet(h=level, on=well.boundary),
    ]
    problem = pk.Problem(aquifer - well, ["h"], terms)
    return BlindTrial("pumped_well", problem, {"h": exact}, rays(radius, hole=bore, finest=5e-5), seconds=10)


def consolidating_clay():
    """Terzaghi's excess pore pressure under a sudden load: the start and the drained face disagree at their corner."""
    depth, consolidation, load, end = 4.0, 6e-8, 120e3, 3 * YEAR

    def exact(z, t):
        drained = lambda distance: special.erfc(distance / np.sqrt(4 * consolidation * t))
        images = ((-1) ** n * (drained(2 * n * depth + z) + drained(2 * (n + 1) * depth - z)) for n in range(6))
        return load * (1 - sum(images))

    clay = pk.Box(z=(0, depth), t=(0, end))
    terms = [
        pk.Equation(lambda p_t, p_zz: p_t - consolidation * p_zz),
        pk.Initial(p=load),
        pk.Dirichlet(p=0, on=clay.face(z=0)),
        pk.Neumann(p=0, on=clay.face(z=depth)),
    ]
    rule = grid(z=gauss(0, depth, 16, [0], 1e-3), t=gauss(0, end, 16, [0], 1e-7 * end))
    return BlindTrial("consolidating_clay", pk.Problem(clay, ["p"], terms), {"p": exact}, rule)


def resonant_duct():
    """Sound in a closed metre of pipe, driven by a piston 0.05 Hz above the third resonance."""
    omega = 2 * pi * 514.55
    k, push = omega / 343, 1.2 * omega**2 * 1e-8

    pipe = pk.Box(x=(0, 1))
    terms = [
        pk.Equation(lambda p, p_xx: p_xx + k**2 * p),
        pk.Dirichlet(p_x=push, on=pipe.face(x=0)),
        pk.Neumann(p=0, on=pipe.face(x=1)),
    ]
    exact = {"p": lambda x: push * np.cos(k * (1 - x)) / (k * np.sin(k))}
    return BlindTrial("resonant_duct", pk.Problem(pipe, ["p"], terms), exact, grid(x=gauss(0, 1, 100)))


def outbreak():
    """An SIR epidemic that grows from one case among eight million people, with time in days."""
    people, contact, recovery, end = 8e6, 0.45, 0.2, 140
    start = {"S": people - 1, "C": 1.0}

    def rates(S, C):
        return -contact * S * C / people, contact * S * C / people - recovery * C

    def spread(S, C, S_t, C_t):
        susceptible, contagious = rates(S, C)
        return S_t - susceptible, C_t - contagious

    problem = pk.Problem(pk.Box(t=(0, end)), ["S", "C"], [pk.Equation(spread), pk.Initial(**start)])
    truth = integrated(lambda t, state: rates(*state), end, **start)
    return BlindTrial("outbreak", problem, truth, grid(t=gauss(0, end, 200)))


def distant_outfall():
    """Oxygen demand in mg/L that decays down an endless river, with a second outfall 250 km downstream."""
    speed, decay, upstream, where, width, added = 0.3, 0.3 / DAY, 8.0, 250e3, 40.0, 5.0
    rate = decay / speed

    def transport(x, c, c_x):
        outfall = speed * added / (width * sqrt(2 * pi)) * torch.exp(-0.5 * ((x - where) / width) ** 2)
        return speed * c_x + decay * c - outfall

    def exact(x):
        mixed = np.exp(rate * where + (rate * width) ** 2 / 2) * special.ndtr((x - where) / width - rate * width)
        return (upstream + added * mixed) * np.exp(-rate * x)

    river = pk.Box(x=(0, inf))
    problem = pk.Problem(river, ["c"], [pk.Equation(transport), pk.Dirichlet(c=upstream, on=river.face(x=0))])
    return BlindTrial("distant_outfall", problem, {"c": exact}, grid(x=gauss(0, 600e3, 200, [where], width / 4)))


def bone_seeker():
    """A kilobecquerel that leaves the blood in hours, while the share that bone takes up stays for decades; in days."""
    dose, clearance, uptake, release = 1000.0, 2.0, 0.1, 1e-4

    def kinetics(blood, bone, blood_t, bone_t):
        return blood_t + clearance * blood, bone_t - uptake * blood + release * bone

    exact = {
        "blood": lambda t: dose * np.exp(-clearance * t),
        "bone": lambda t: dose * uptake / (clearance - release) * (np.exp(-release * t) - np.exp(-clearance * t)),
    }
    terms = [pk.Equation(kinetics), pk.Initial(blood=dose, bone=0)]
    rules = {"blood": grid(t=gauss(0, 5 / clearance, 100)), "bone": grid(t=gauss(0, 5 / release, 100, [0], 0.05))}
    return BlindTrial("bone_seeker", pk.Problem(pk.Box(t=(0, inf)), ["blood", "bone"], terms), exact, rules)


def standing_shock():
    """A steady Burgers shock without units, which an excess of 1e-5 at the inlet moves far from the middle."""
    viscosity, excess = 0.05, 1e-5

    def inlet_depth(gap):
        return np.log((2 + 2 * excess + gap) / gap) * viscosity / (1 + excess + gap)

    def outlet_depth(gap):
        return np.log((2 + excess + gap) / (excess + gap)) * viscosity / (1 + excess + gap)

    # The full profile levels off a gap above the inlet's value, and the shock's depths from both ends add up to two.
    gap = np.exp(optimize.brentq(lambda s: inlet_depth(np.exp(s)) + outlet_depth(np.exp(s)) - 2, -60, 0))
    height, place = 1 + excess + gap, 1 - outlet_depth(gap)

    line = pk.Box(x=(-1, 1))
    terms = [
        pk.Equation(lambda u, u_x, u_xx: u * u_x - viscosity * u_xx),
        pk.Dirichlet(u=1 + excess, on=line.face(x=-1)),
        pk.Dirichlet(u=-1, on=line.face(x=1)),
    ]
    exact = {"u": lambda x: -height * np.tanh(height * (x - place) / (2 * viscosity))}
    return BlindTrial("standing_shock", pk.Problem(line, ["u"], terms), exact, grid(x=gauss(-1, 1, 200)))


def traffic_jam():
    """The tail of a queue, metres thick, that backs up a motorway; in vehicles, kilometres and hours."""
    free, jammed, anticipation, light, heavy = 100.0, 150.0, 0.2, 40.0, 140.0
    speed, width = free * (1 - (light + heavy) / jammed), 2 * anticipation * jammed / (free * (heavy - light))

    def exact(x, t):
        return (light + heavy) / 2 + (heavy - light) / 2 * np.tanh((x - 4 - speed * t) / width)

    road = pk.Box(x=(0, 5), t=(0, 0.1))
    terms = [
        pk.Equation(lambda n, n_t, n_x, n_xx: n_t + free * (1 - 2 * n / jammed) * n_x - anticipation * n_xx),
        pk.Initial(n=lambda x: exact(x, 0)),
        pk.Dirichlet(n=light, on=road.face(x=0)),
        pk.Dirichlet(n=heavy, on=road.face(x=5)),
    ]
    rule = grid(x=gauss(0, 5, 600), t=gauss(0, 0.1, 8))
    return BlindTrial("traffic_jam", pk.Problem(road, ["n"], terms), {"n": exact}, rule, seconds=10)


def long_swing():
    """A half-metre pendulum released from 115 degrees, over some thirty periods."""
    stiffness, release = 9.81 / 0.5, 2.0
    modulus = np.sin(release / 2)

    def exact(t):
        _, cn, dn, _ = special.ellipj(sqrt(stiffness) * t, modulus**2)
        return 2 * np.arcsin(modulus * cn / dn)

    terms = [
        pk.Equation(lambda theta, theta_tt: theta_tt + stiffness * torch.sin(theta)),
        pk.Initial(theta=release, theta_t=0),
    ]
    problem = pk.Problem(pk.Box(t=(0, 60)), ["theta"], terms)
    return BlindTrial("long_swing", problem, {"theta": exact}, grid(t=gauss(0, 60, 600)), seconds=10)


def iced_cable():
    """The sag of a taut cable under a table of loads: its weight, some ice, and a marker on a 4 cm clamp."""
    span, tension = 240.0, 45e3
    stations = np.array([0, 60, 120, 151.28, 151.3, 151.32, 200, span])
    loads = np.array([15, 17, 21, 20, 12_000, 20, 17, 15])

    def exact(x):
        moment = interpolate.make_interp_spline(stations, loads, k=1).antiderivative(2)
        return (moment(span) * x / span - moment(x)) / tension

    terms = [pk.Equation(lambda x, w_xx: tension * w_xx + np.interp(x, stations, loads)), pk.Dirichlet(w=0)]
    problem = pk.Problem(pk.Box(x=(0, span)), ["w"], terms)
    return BlindTrial("iced_cable", problem, {"w": exact}, grid(x=gauss(0, span, 120, [151.3], 0.01)))


def heat_spreader():
    """A silicon block cooled on top and heated from below, where a 40 µm transistor finger adds a strong flux."""
    width, height, conductivity, uniform, finger, centre, half = 0.04, 0.02, 150.0, 1e5, 2e7, 0.013, 2e-5

    def edge(place, x, y):
        """The sum of 2 sin(k place) cos(kx) sinh(k (height - y)) / (k² cosh(k height)), sped up by dilogarithms."""
        phases = (np.exp(pi / width * (1j * (place + side * x) - y)) for side in (1, -1))
        total = (width / pi) ** 2 * sum(special.spence(1 - phase).imag for phase in phases)
        for k in pi / width * np.arange(1, 21):
            rest = np.sinh(k * (height - y)) / np.cosh(k * height) - np.exp(-k * y)
            total += 2 * np.sin(k * place) * np.cos(k * x) * rest / k**2
        return total

    def exact(x, y):
        spreading = finger / width * (edge(centre + half, x, y) - edge(centre - half, x, y))
        return 40 + ((uniform + finger * 2 * half / width) * (height - y) + spreading) / conductivity

    def gradient(x):
        return np.where(abs(x - centre) < half, uniform + finger, uniform) / conductivity

    block = pk.Box(x=(0, width), y=(0, height))
    terms = [
        pk.Equation(lambda lap_T: lap_T),
        pk.Neumann(T=gradient, on=block.face(y=0)),
        pk.Neumann(T=0, on=block.boundary.where(lambda x: (x == 0) | (x == width))),
        pk.Dirichlet(T=40, on=block.face(y=height)),
    ]
    rule = grid(x=gauss(0, width, 16, [centre], half), y=gauss(0, height, 12, [0], half))
    return BlindTrial("heat_spreader", pk.Problem(block, ["T"], terms), {"T": exact}, rule, seconds=10)


# Ordinary problems


def batch_reactor():
    """A mildly exothermic batch in mol/L, kelvin and minutes, whose jacket follows a spline through set points."""
    jacket = interpolate.CubicSpline([0, 10, 20, 30, 40], [300, 318, 326, 321, 310])
    start = {"c": 2.0, "T": 298.0}

    def balances(t, c, T, c_t, T_t):
        reaction = 0.05 * torch.exp(5000 * (1 / 320 - 1 / T)) * c
        return c_t + reaction, T_t - 12 * reaction + 0.25 * (T - torch.as_tensor(jacket(t)))

    def slopes(t, state):
        c, T = state
        reaction = 0.05 * np.exp(5000 * (1 / 320 - 1 / T)) * c
        return -reaction, 12 * reaction - 0.25 * (T - jacket(t))

    problem = pk.Problem(pk.Box(t=(0, 40)), ["c", "T"], [pk.Equation(balances), pk.Initial(**start)])
    return BlindTrial("batch_reactor", problem, integrated(slopes, 40, **start), grid(t=gauss(0, 40, 100)))


def ringing_beam():
    """A simply supported steel beam released from its first mode, for a little over one damped period."""
    span, rigidity, mass, damping, sag = 6.0, 1.75e7, 42.0, 400.0, 5e-3
    decay = damping / (2 * mass)
    omega = sqrt(rigidity / mass * (pi / span) ** 4 - decay**2)

    def exact(x, t):
        swing = np.cos(omega * t) + decay / omega * np.sin(omega * t)
        return sag * np.sin(pi * x / span) * np.exp(-decay * t) * swing

    terms = [
        pk.Equation(lambda w_t, w_tt, w_xxxx: mass * w_tt + damping * w_t + rigidity * w_xxxx),
        pk.Initial(w=lambda x: sag * torch.sin(pi * x / span), w_t=0),
        pk.Dirichlet(w=0, w_xx=0),
    ]
    problem = pk.Problem(pk.Box(x=(0, span), t=(0, 0.04)), ["w"], terms)
    return BlindTrial("ringing_beam", problem, {"w": exact}, grid(x=gauss(0, span), t=gauss(0, 0.04)), seconds=10)


def seasonal_ground():
    """The yearly cycle of temperature in ten metres of soil, with geothermal heat from below."""
    depth, diffusivity, geothermal, omega = 10.0, 7e-7, 0.03, 2 * pi / YEAR
    k = np.sqrt(1j * omega / diffusivity)

    def exact(z, t):
        return 9 + geothermal * z - 11 * (np.cosh(k * (depth - z)) / np.cosh(k * depth) * np.exp(1j * omega * t)).real

    soil = pk.Box(z=(0, depth), t=(0, YEAR))
    terms = [
        pk.Equation(lambda T_t, T_zz: T_t - diffusivity * T_zz),
        pk.Periodic("t"),
        pk.Dirichlet(T=lambda t: 9 - 11 * np.cos(omega * t), on=soil.face(z=0)),
        pk.Neumann(T=geothermal, on=soil.face(z=depth)),
    ]
    rule = grid(z=gauss(0, depth), t=gauss(0, YEAR))
    return BlindTrial("seasonal_ground", pk.Problem(soil, ["T"], terms), {"T": exact}, rule)


def eccentric_cable():
    """The potential between an 11 kV core and an earthed sheath that is not concentric with it."""
    outer, inner, shift, voltage = 0.02, 0.007, 0.005, 11e3
    near, far = np.sort(np.roots([shift, inner**2 - outer**2 - shift**2, shift * outer**2]))

    def lines(z):
        return np.log(abs(z - near) / abs(z - far))

    def exact(x, y):
        return voltage * (lines(x + 1j * y) - lines(outer)) / (lines(shift + inner) - lines(outer))

    sheath, core = pk.Disk(radius=outer), pk.Disk(center=(shift, 0), radius=inner)
    terms = [
        pk.Equation(lambda lap_V: lap_V),
        pk.Dirichlet(V=voltage, on=core.boundary),
        pk.Dirichlet(V=0, on=sheath.boundary),
    ]
    problem = pk.Problem(sheath - core, ["V"], terms)
    return BlindTrial("eccentric_cable", problem, {"V": exact}, rays(outer, shift, inner))


def clad_fuel_rod():
    """A fuel pellet that heats its cladding, which a film of water cools."""
    inner, outer, fuel, metal, power, film, water = 4.1e-3, 4.75e-3, 3.0, 16.0, 3.5e8, 3e4, 580.0
    flow = power * inner**2 / 2

    def in_cladding(x, y):
        return water + flow / (outer * film) + flow / metal * np.log(outer / np.hypot(x, y))

    def in_pellet(x, y):
        return in_cladding(inner, 0) + power * (inner**2 - x**2 - y**2) / (4 * fuel)

    rod, pellet = pk.Disk(radius=outer), pk.Disk(radius=inner)
    terms = [
        pk.Equation(lambda lap_Tf: fuel * lap_Tf + power, on=pellet),
        pk.Equation(lambda lap_Tc: lap_Tc, on=rod - pellet),
        pk.Interface("Tf", "Tc", flux=(fuel, metal)),
        pk.Robin(Tc=(film, metal, film * water), on=rod.boundary),
    ]
    exact, rules = {"Tf": in_pellet, "Tc": in_cladding}, {"Tf": rays(inner), "Tc": rays(outer, hole=inner)}
    return BlindTrial("clad_fuel_rod", pk.Problem(rod, ["Tf", "Tc"], terms), exact, rules, seconds=10)


def unconfined_aquifer():
    """Dupuit's water table under steady rain, between a level river and a meandering one, stated in SymPy."""
    length, width, permeability, rain = 400.0, 300.0, 2e-5, 1e-8
    x, y = sympy.symbols("x y")
    h = sympy.Function("h")(x, y)

    def exact(x, y):
        k = pi / width
        mean = 144 + (324 + 2 - 144) * x / length + rain / permeability * x * (length - x)
        first, second = (np.cos(n * k * y) * np.sinh(n * k * x) / np.sinh(n * k * length) for n in (1, 2))
        return np.sqrt(mean + 72 * first + 2 * second)

    land = pk.Box(x=(0, length), y=(0, width))
    terms = [
        pk.Equation(sympy.Eq(pk.symbolic.div(permeability * h * pk.symbolic.grad(h, x, y), x, y), -rain)),
        pk.Dirichlet(h=12, on=land.face(x=0)),
        pk.Dirichlet(h=18 + 2 * sympy.cos(sympy.pi * y / width), on=land.face(x=length)),
        pk.Neumann(h=0, on=land.boundary.where(lambda y: (y == 0) | (y == width))),
    ]
    rule = grid(x=gauss(0, length), y=gauss(0, width))
    return BlindTrial("unconfined_aquifer", pk.Problem(land, ["h"], terms), {"h": exact}, rule)


def drying_timber():
    """The moisture in an eighth of a block of wood, which diffuses fastest along the grain, over four days."""
    sides, along, across, end = {"x": 0.1, "y": 0.04, "z": 0.025}, 2e-9, 3e-10, 4 * DAY
    kx, ky, kz = (pi / (2 * side) for side in sides.values())

    def exact(x, y, z, t):
        rate = along * kx**2 + across * (ky**2 + kz**2)
        return 0.08 + 0.2 * np.cos(kx * x) * np.cos(ky * y) * np.cos(kz * z) * np.exp(-rate * t)

    block = pk.Box(**{axis: (0, side) for axis, side in sides.items()}, t=(0, end))
    terms = [
        pk.Equation(lambda m_t, m_xx, m_yy, m_zz: m_t - along * m_xx - across * (m_yy + m_zz)),
        pk.Initial(m=lambda x, y, z: exact(x, y, z, 0)),
        *(pk.Neumann(m=0, on=block.face(**{axis: 0})) for axis in sides),
        *(pk.Dirichlet(m=0.08, on=block.face(**{axis: side})) for axis, side in sides.items()),
    ]
    rule = grid(**{axis: gauss(0, side, 1, order=12) for axis, side in {**sides, "t": end}.items()})
    return BlindTrial("drying_timber", pk.Problem(block, ["m"], terms), {"m": exact}, rule, seconds=10)


def family_of_fins():
    """A 50 mm pin fin for every film coefficient, conductivity, diameter and base temperature in a design range."""
    length, air = 0.05, 22.0
    ranges = {"h": (20, 100), "k": (120, 400), "d": (3e-3, 8e-3), "base": (50, 110)}

    def exact(x, h, k, d, base):
        m = np.sqrt(4 * h / (k * d))
        return air + (base - air) * np.cosh(m * (length - x)) / np.cosh(m * length)

    fin = pk.Box(x=(0, length))
    terms = [
        pk.Equation(lambda T, T_xx, h, k, d: k * d / 4 * T_xx - h * (T - air)),
        pk.Dirichlet(T=lambda base: base, on=fin.face(x=0)),
        pk.Neumann(T=0, on=fin.face(x=length)),
    ]
    problem = pk.Problem(fin * pk.Parameters(**ranges), ["T"], terms)
    rule = grid(**{axis: gauss(*ends, 1, order=8) for axis, ends in {"x": (0, length), **ranges}.items()})
    return BlindTrial("family_of_fins", problem, {"T": exact}, rule, seconds=10)


def microchannel():
    """Slow water in a flat channel by Navier-Stokes. The cross flow is zero, and is measured by the peak speed."""
    length, gap, density, viscosity, peak = 6e-4, 2e-4, 998.0, 1e-3, 0.02

    def profile(y):
        return 4 * peak * y * (gap - y) / gap**2

    def flow(u, v, u_x, u_y, v_x, v_y, p_x, p_y, lap_u, lap_v):
        return (
            density * (u * u_x + v * u_y) + p_x - viscosity * lap_u,
            density * (u * v_x + v * v_y) + p_y - viscosity * lap_v,
            u_x + v_y,
        )

    channel = pk.Box(x=(0, length), y=(0, gap))
    terms = [
        pk.Equation(flow),
        pk.Dirichlet(u=profile, v=0, on=channel.face(x=0)),
        pk.Dirichlet(u=0, v=0, on=channel.boundary.where(lambda y: (y == 0) | (y == gap))),
        pk.Dirichlet(p=0, v=0, on=channel.face(x=length)),
    ]
    exact = {
        "u": lambda x, y: profile(y),
        "v": lambda x, y: np.zeros_like(x),
        "p": lambda x, y: 8 * viscosity * peak / gap**2 * (length - x),
    }
    problem, rule = pk.Problem(channel, ["u", "v", "p"], terms), grid(x=gauss(0, length), y=gauss(0, gap))
    return BlindTrial("microchannel", problem, exact, rule, sizes={"v": peak}, seconds=10)


def entropy_wave():
    """Warm and cool air carried round a loop by Euler's equations. Speed and pressure keep their values, and sizes."""
    length, speed, pressure, end = 2.0, 150.0, 101_325.0, 8e-3

    def density(x, t):
        return 1.2 + 0.15 * np.sin(2 * pi * (x - speed * t) / length)

    def euler(rho, u, p, rho_t, rho_x, u_t, u_x, p_t, p_x):
        return rho_t + u * rho_x + rho * u_x, rho * (u_t + u * u_x) + p_x, p_t + u * p_x + 1.4 * p * u_x

    terms = [pk.Equation(euler), pk.Initial(rho=lambda x: density(x, 0), u=speed, p=pressure), pk.Periodic("x")]
    exact = {"rho": density, "u": lambda x, t: np.full_like(x, speed), "p": lambda x, t: np.full_like(x, pressure)}
    problem = pk.Problem(pk.Box(x=(0, length), t=(0, end)), ["rho", "u", "p"], terms)
    rule = grid(x=gauss(0, length), t=gauss(0, end))
    return BlindTrial("entropy_wave", problem, exact, rule, sizes={"u": speed, "p": pressure}, seconds=10)


def sealed_core():
    """A ripple of some tens of pascals that evens out in a sealed rock core at 300 bar."""
    length, diffusivity, reservoir = 0.3, 2e-4, 3e7

    def exact(x, t):
        mode = lambda k: np.cos(k * x) * np.exp(-diffusivity * k**2 * t)
        return reservoir + 40 * mode(pi / length) - 15 * mode(2 * pi / length)

    terms = [
        pk.Equation(lambda p_t, p_xx: p_t - diffusivity * p_xx),
        pk.Initial(p=lambda x: reservoir + 40 * np.cos(pi * x / length) - 15 * np.cos(2 * pi * x / length)),
        pk.Neumann(p=0),
    ]
    problem = pk.Problem(pk.Box(x=(0, length), t=(0, 60)), ["p"], terms)
    return BlindTrial("sealed_core", problem, {"p": exact}, grid(x=gauss(0, length), t=gauss(0, 60)))


def heated_plate_flow():
    """Blasius's boundary layer and Pohlhausen's temperature in air, in similarity variables cut off at ten."""
    prandtl, edge = 0.71, 10.0

    def slopes(_, state):
        f, speed, shear, _, gradient = state
        return np.array([speed, shear, -f * shear / 2, gradient, -prandtl * f * gradient / 2])

    @cache
    def profiles():
        x = np.linspace(0, edge, 400)
        guess = np.array([x - 1 + np.exp(-x), 1 - np.exp(-x), np.exp(-x), np.exp(-x), -np.exp(-x)])
        ends = lambda wall, stream: np.array([wall[0], wall[1], wall[3] - 1, stream[1] - 1, stream[3]])
        return integrate.solve_bvp(slopes, ends, x, guess, tol=1e-10, max_nodes=50_000).sol

    layer = pk.Box(x=(0, edge))
    terms = [
        pk.Equation(lambda f, f_xx, f_xxx, g_x, g_xx: (f_xxx + f * f_xx / 2, g_xx + prandtl * f * g_x / 2)),
        pk.Dirichlet(f=0, f_x=0, g=1, on=layer.face(x=0)),
        pk.Dirichlet(f_x=1, g=0, on=layer.face(x=edge)),
    ]
    truth = {"f": lambda x: profiles()(x)[0], "g": lambda x: profiles()(x)[3]}
    return BlindTrial("heated_plate_flow", pk.Problem(layer, ["f", "g"], terms), truth, grid(x=gauss(0, edge, 100)))


def stored_melon():
    """A melon that respires, in a cold store whose air is warmer above."""
    radius, conductivity, respiration, film, air, layering = 0.1, 0.55, 120.0, 8.0, 6.0, 5.0

    def exact(x, y, z):
        own = respiration * ((radius**2 - x**2 - y**2 - z**2) / (6 * conductivity) + radius / (3 * film))
        return air + own + layering * z * film * radius / (film * radius + conductivity)

    terms = [
        pk.Equation(lambda lap_T: conductivity * lap_T + respiration),
        pk.Neumann(T=lambda T, z: -film / conductivity * (T - air - layering * z)),
    ]
    spherical = grid(r=gauss(0, radius, 5), up=gauss(-1, 1, 5), angle=gauss(0, 2 * pi, 8))
    r, up, angle = spherical.points.values()
    level = r * np.sqrt(1 - up**2)
    rule = Rule({"x": level * np.cos(angle), "y": level * np.sin(angle), "z": r * up}, spherical.weights * r**2)
    return BlindTrial("stored_melon", pk.Problem(pk.Ball(radius=radius), ["T"], terms), {"T": exact}, rule)


def triangular_duct():
    """Laminar oil along a duct whose section is an equilateral triangle."""
    side, viscosity, drive = 0.012, 0.08, 2.5e4
    height = side * sqrt(3) / 2

    def exact(x, y):
        return drive / (4 * viscosity * height) * y * ((height - y) ** 2 - 3 * x**2)

    section = pk.Polygon([(-side / 2, 0), (side / 2, 0), (0, height)])
    problem = pk.Problem(section, ["w"], [pk.Equation(lambda lap_w: viscosity * lap_w + drive), pk.Dirichlet(w=0)])
    square = grid(across=gauss(-1, 1), y=gauss(0, height))
    across, y = square.points.values()
    half_width = (height - y) / sqrt(3)
    rule = Rule({"x": across * half_width, "y": y}, square.weights * half_width)
    return BlindTrial("triangular_duct", problem, {"w": exact}, rule)


TRAPS = (
    pulsed_diode,
    microwave_burst,
    hot_spot,
    moving_torch,
    hartmann_flow,
    pumped_well,
    consolidating_clay,
    resonant_duct,
    outbreak,
    distant_outfall,
    bone_seeker,
    standing_shock,
    traffic_jam,
    long_swing,
    iced_cable,
    heat_spreader,
)
ORDINARY = (
    batch_reactor,
    ringing_beam,
    seasonal_ground,
    eccentric_cable,
    clad_fuel_rod,
    unconfined_aquifer,
    drying_timber,
    family_of_fins,
    microchannel,
    entropy_wave,
    sealed_core,
    heated_plate_flow,
    stored_melon,
    triangular_duct,
)


def generate() -> list[BlindTrial]:
    """All thirty trials, with the traps first."""
    return [build() for build in TRAPS + ORDINARY]
