"""Sixteen problems with smooth, known solutions, as a blind test of default training.

The set was written by a language model from the user manual alone, and no problem was solved while writing it. Each
truth is a closed form or a SciPy solution. All were checked against their equations and conditions by finite
differences, and the SciPy solutions also against a second method, to 1e-9. One problem is manufactured, and several
give their own values to the boundary. Quantities are dimensionless unless a docstring names units.
"""

from math import cos, cosh, log, pi, sin, sqrt

import numpy as np
import torch
from scipy import integrate, special

import pinnkit as pk
from pinnkit.problems import Case

GRAVITY = 9.81


def _trajectory(rates, start, end):
    """Return a function of time for each entry of `start`, integrated from 0 to `end`."""
    path = integrate.solve_ivp(
        lambda t, state: rates(*state),
        (0, end),
        list(start.values()),
        "DOP853",
        rtol=1e-13,
        atol=1e-15,
        max_step=end / 2000,
        dense_output=True,
    ).sol
    component = lambda row: lambda t: path(np.asarray(t))[row]
    return {name: component(row) for row, name in enumerate(start)}


def _profile(slopes, ends, length, guess):
    """Return the solution of a first-order boundary-value problem on (0, `length`), as a function of position."""
    mesh = np.linspace(0, length, 400)
    result = integrate.solve_bvp(slopes, ends, mesh, np.array(guess(mesh)), tol=1e-10, max_nodes=100_000)
    if not result.success:
        raise RuntimeError(result.message)
    return lambda x: result.sol(np.asarray(x))


def opposed_jets():
    """The thin interior layer of temperature where a cold and a hot stream meet."""
    diffusivity, meeting = 6e-4, 0.3

    def step(x):
        return special.erf((x - meeting) / sqrt(2 * diffusivity))

    def exact(x):
        return 1 + 2 * (step(x) - step(-1)) / (step(1) - step(-1))

    gap = pk.Box(x=(-1, 1))
    terms = [
        pk.Equation(lambda T_x, T_xx, x: diffusivity * T_xx + (x - meeting) * T_x),
        pk.Dirichlet(T=1, on=gap.face(x=-1)),
        pk.Dirichlet(T=3, on=gap.face(x=1)),
    ]
    return Case(pk.Problem(gap, ["T"], terms), {"T": exact})


def reflected_radio_wave():
    """Fourteen shortening waves below the height at which a linear plasma layer reflects them (Airy)."""
    scale = 26.0

    def exact(x):
        return special.airy(-scale * x)[0]

    layer = pk.Box(x=(-0.1, 1))
    terms = [
        pk.Equation(lambda E, E_xx, x: E_xx + scale**3 * x * E),
        pk.Dirichlet(E=float(exact(-0.1)), on=layer.face(x=-0.1)),
        pk.Dirichlet(E=float(exact(1)), on=layer.face(x=1)),
    ]
    return Case(pk.Problem(layer, ["E"], terms), {"E": exact})


def radiating_fin():
    """A 20 cm fin with an insulated tip that radiates to space from a root at 500 K, in SI units."""
    length, root = 0.2, 500.0
    loss = 2 * 0.85 * 5.670374419e-8 / (160 * 1e-3)
    number = loss * length**2 * root**3
    scaled = _profile(
        lambda x, y: [y[1], number * y[0] ** 4], lambda a, b: [a[0] - 1, b[1]], 1, lambda x: [1 - 0.3 * x, 0 * x]
    )

    fin = pk.Box(x=(0, length))
    terms = [
        pk.Equation(lambda T, T_xx: T_xx - loss * T**4),
        pk.Dirichlet(T=root, on=fin.face(x=0)),
        pk.Neumann(T=0, on=fin.face(x=length)),
    ]
    return Case(pk.Problem(fin, ["T"], terms), {"T": lambda x: root * scaled(x / length)[0]})


def eccentric_cable():
    """The potential between a round core and an earthed sheath whose centres differ."""
    offset, radius = 0.35, 0.3
    middle = (1 + offset**2 - radius**2) / (2 * offset)
    image = middle - sqrt(middle**2 - 1)

    def exact(x, y):
        z, edge = x + 1j * y, offset + radius
        return np.log(np.abs((z - image) / (1 - image * z))) / log((edge - image) / (1 - image * edge))

    sheath, core = pk.Disk(center=(0, 0), radius=1), pk.Disk(center=(offset, 0), radius=radius)
    terms = [
        pk.Equation(lambda lap_V: lap_V),
        pk.Dirichlet(V=1, on=core.boundary),
        pk.Dirichlet(V=0, on=sheath.boundary),
    ]
    return Case(pk.Problem(sheath - core, ["V"], terms), {"V": exact})


def curved_fringes():
    """Screened diffusion with six curved waves across a square, from a manufactured source."""
    wavenumber, screening, x0, y0 = 12 * pi, 25.0, -0.4, 0.2

    def exact(x, y):
        r = np.sqrt((x - x0) ** 2 + (y - y0) ** 2)
        return np.cos(wavenumber * r) / np.sqrt(r)

    def diffusion(u, lap_u, x, y):
        r = torch.sqrt((x - x0) ** 2 + (y - y0) ** 2)
        source = (wavenumber**2 + screening - 0.25 / r**2) * torch.cos(wavenumber * r) / torch.sqrt(r)
        return lap_u - screening * u + source

    terms = [pk.Equation(diffusion), pk.Dirichlet(u=exact)]
    return Case(pk.Problem(pk.Box(x=(0, 1), y=(0, 1)), ["u"], terms), {"u": exact})


def soap_film():
    """Scherk's minimal surface over a rectangular wire frame."""

    def exact(x, y):
        return np.log(np.cos(y) / np.cos(x))

    def curvature(h_x, h_y, h_xx, h_xy, h_yy):
        return (1 + h_y**2) * h_xx - 2 * h_x * h_y * h_xy + (1 + h_x**2) * h_yy

    terms = [pk.Equation(curvature), pk.Dirichlet(h=exact)]
    return Case(pk.Problem(pk.Box(x=(-1.25, 1.1), y=(-0.9, 1.2)), ["h"], terms), {"h": exact})


def stagnation_flow():
    """The Navier-Stokes flow of a stream that meets a wall head on (Hiemenz)."""
    viscosity = 0.04
    thickness = sqrt(viscosity)
    similar = _profile(
        lambda s, f: [f[1], f[2], f[1] ** 2 - f[0] * f[2] - 1],
        lambda a, b: [a[0], a[1], b[1] - 1],
        10,
        lambda s: [s - 1 + np.exp(-s), 1 - np.exp(-s), np.exp(-s)],
    )

    def along(x, y):
        return np.asarray(x) * similar(y / thickness)[1]

    def across(y):
        return -thickness * similar(y / thickness)[0]

    def pressure(x, y):
        f, slope, _ = similar(y / thickness)
        return -(x**2) / 2 - viscosity * (f**2 / 2 + slope)

    def flow(u, v, u_x, u_y, v_x, v_y, p_x, p_y, lap_u, lap_v):
        return u * u_x + v * u_y + p_x - viscosity * lap_u, u * v_x + v * v_y + p_y - viscosity * lap_v, u_x + v_y

    box = pk.Box(x=(-1, 1), y=(0, 1))
    terms = [pk.Equation(flow), pk.Dirichlet(u=along, v=across), pk.Dirichlet(p=0, on=box.face(x=0, y=0))]
    exact = {"u": along, "v": lambda x, y: across(y), "p": pressure}
    return Case(pk.Problem(box, ["u", "v", "p"], terms), exact)


def moving_weld():
    """The temperature rise in a block beside the path of a welding torch, in the torch's frame (Rosenthal)."""
    peclet = 3.0

    def exact(x, y, z):
        r = np.sqrt(x**2 + y**2 + z**2)
        return np.exp(-peclet * (x + r) / 2) / r

    block = pk.Box(x=(-1.5, 0.5), y=(0.35, 1.35), z=(0, 1))
    terms = [
        pk.Equation(lambda T_x, lap_T: lap_T + peclet * T_x),
        pk.Neumann(T=0, on=block.face(z=0)),
        pk.Dirichlet(T=exact, on=block.boundary.where(lambda z: z > 0)),
    ]
    return Case(pk.Problem(block, ["T"], terms), {"T": exact})


def adsorption_front():
    """A self-sharpening front that moves through a column with a Langmuir isotherm."""
    capacity, dispersion, start = 2.0, 0.008, 0.2
    speed = 1 / (1 + capacity / 2)
    steepness = speed * capacity / (2 * dispersion)

    def exact(x, t):
        ratio = np.exp(-steepness * (x - start - speed * t))
        return 2 * ratio / (2 * ratio + 1 + np.sqrt(4 * ratio + 1))

    def transport(c, c_t, c_x, c_xx):
        return (1 + capacity / (1 + c) ** 2) * c_t + c_x - dispersion * c_xx

    terms = [pk.Equation(transport), pk.Initial(c=exact), pk.Dirichlet(c=exact)]
    return Case(pk.Problem(pk.Box(x=(0, 1), t=(0, 1.2)), ["c"], terms), {"c": exact})


def hanging_chain():
    """Ten periods of the second mode of a hanging chain, with x in metres up from its free end and t in seconds."""
    length, amplitude = 2.0, 0.05
    root = float(special.jn_zeros(0, 2)[1])
    frequency = root / 2 * sqrt(GRAVITY / length)

    def shape(x):
        return amplitude * special.j0(root * np.sqrt(x / length))

    chain = pk.Box(x=(0, length), t=(0, 10 * 2 * pi / frequency))
    terms = [
        pk.Equation(lambda w_tt, w_x, w_xx, x: w_tt - GRAVITY * (x * w_xx + w_x)),
        pk.Initial(w=shape, w_t=0),
        pk.Dirichlet(w=0, on=chain.face(x=length)),
        pk.Equation(lambda w, w_x: w_x + frequency**2 / GRAVITY * w, on=chain.face(x=0)),
    ]
    return Case(pk.Problem(chain, ["w"], terms), {"w": lambda x, t: shape(x) * np.cos(frequency * t)})


def trapped_particle():
    """The Fokker-Planck density of a particle released off centre in a harmonic trap."""
    diffusivity, start, spread = 0.5, 1.5, 0.3

    def exact(x, t):
        variance = diffusivity + (spread**2 - diffusivity) * np.exp(-2 * t)
        return np.exp(-((x - start * np.exp(-t)) ** 2) / (2 * variance)) / np.sqrt(2 * pi * variance)

    terms = [
        pk.Equation(lambda p, p_t, p_x, p_xx, x: p_t - p - x * p_x - diffusivity * p_xx),
        pk.Initial(p=exact),
        pk.Dirichlet(p=exact),
    ]
    return Case(pk.Problem(pk.Box(x=(-3, 4), t=(0, 2)), ["p"], terms), {"p": exact})


def junction_breather():
    """About one period of a sine-Gordon breather in a long Josephson junction."""
    frequency = 0.7
    decay = sqrt(1 - frequency**2)

    def exact(x, t):
        return 4 * np.arctan(decay / frequency * np.cos(frequency * t) / np.cosh(decay * x))

    terms = [
        pk.Equation(lambda u, u_tt, u_xx: u_tt - u_xx + torch.sin(u)),
        pk.Initial(u=exact, u_t=0),
        pk.Dirichlet(u=exact),
    ]
    return Case(pk.Problem(pk.Box(x=(-7, 7), t=(0, 9)), ["u"], terms), {"u": exact})


def wide_pendulum():
    """Twenty periods of a 75 cm pendulum released from 1.2 radians, with time in seconds."""
    rate, release = sqrt(GRAVITY / 0.75), 1.2
    modulus = sin(release / 2)
    quarter = float(special.ellipk(modulus**2))

    def exact(t):
        return 2 * np.arcsin(modulus * special.ellipj(quarter - rate * t, modulus**2)[0])

    terms = [
        pk.Equation(lambda angle, angle_tt: angle_tt + rate**2 * torch.sin(angle)),
        pk.Initial(angle=release, angle_t=0),
    ]
    return Case(pk.Problem(pk.Box(t=(0, 20 * 4 * quarter / rate)), ["angle"], terms), {"angle": exact})


def reversible_dimer():
    """A fast, reversible dimerisation that a slow reaction drains, with rates about a hundred times apart."""
    forward, backward, drain, end = 20.0, 15.0, 0.8, 5.0
    start = {"A": 1.0, "B": 0.0, "C": 0.0}

    def rates(A, B, C):
        pairing = forward * A**2 - backward * B
        return -2 * pairing, pairing - drain * B, drain * B

    def kinetics(A, B, C, A_t, B_t, C_t):
        return tuple(slope - rate for slope, rate in zip((A_t, B_t, C_t), rates(A, B, C), strict=True))

    terms = [pk.Equation(kinetics), pk.Initial(**start)]
    return Case(pk.Problem(pk.Box(t=(0, end)), list(start), terms), _trajectory(rates, start, end))


def food_chain():
    """Prey and predators that spiral towards coexistence, with a saturating appetite (Rosenzweig-MacArthur)."""
    capacity, death, end = 2.5, 0.5, 35.0
    start = {"prey": 2.0, "hunters": 0.3}

    def rates(prey, hunters):
        eaten = prey * hunters / (1 + prey)
        return prey * (1 - prey / capacity) - eaten, eaten - death * hunters

    def populations(prey, hunters, prey_t, hunters_t):
        prey_rate, hunters_rate = rates(prey, hunters)
        return prey_t - prey_rate, hunters_t - hunters_rate

    terms = [pk.Equation(populations), pk.Initial(**start)]
    return Case(pk.Problem(pk.Box(t=(0, end)), list(start), terms), _trajectory(rates, start, end))


def bedded_beam():
    """The stiffness of the bed under a pinned, evenly loaded beam, from seven exact deflections (Winkler)."""
    stiffness, load = 60.0, 10.0
    beta = (stiffness / 4) ** 0.25

    def exact(x):
        near, far = beta * x, beta * (2 - x)
        ends = np.cosh(near) * np.cos(far) + np.cos(near) * np.cosh(far)
        return load / stiffness * (1 - ends / (cosh(2 * beta) + cos(2 * beta)))

    gauges = np.array([0.15, 0.4, 0.7, 0.95, 1.25, 1.5, 1.8])
    terms = [
        pk.Equation(lambda w, w_xxxx, k: w_xxxx + k * w - load),
        pk.Dirichlet(w=0, w_xx=0),
        pk.Observations({"x": gauges, "w": exact(gauges)}),
    ]
    problem = pk.Problem(pk.Box(x=(0, 2)), ["w"], terms, {"k": pk.Unknown(10, positive=True)})
    return Case(problem, {"w": exact}, constants={"k": stiffness})


PROBLEMS = [
    opposed_jets,
    reflected_radio_wave,
    radiating_fin,
    eccentric_cable,
    curved_fringes,
    soap_film,
    stagnation_flow,
    moving_weld,
    adsorption_front,
    hanging_chain,
    trapped_particle,
    junction_breather,
    wide_pendulum,
    reversible_dimer,
    food_chain,
    bedded_beam,
]
