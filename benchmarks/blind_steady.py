"""Twenty hard steady problems with known solutions, as a blind test.

The problems are model-written: a language model stated them from the user manual alone, and none was solved while
writing them. Each truth is a closed form or a series. Three take their coefficients from a least-squares fit to the
boundary conditions. All were checked against their equations and every condition by numerical differentiation. Several
give their own values to a part of the boundary. Quantities are dimensionless unless a docstring names units.
"""

from math import atan, cos, exp, log, pi, radians, sin, sqrt, tan

import numpy as np
import torch
from scipy import optimize, special

import pinnkit as pk
from pinnkit.problems import Case


def _complex(x, y):
    """Return x + iy as a NumPy array."""
    return np.asarray(x, dtype=float) + 1j * np.asarray(y, dtype=float)


def _turns(count):
    """Return evenly spaced points of the unit circle."""
    return np.exp(2j * pi * np.arange(count) / count)


def _fit(matrix, values):
    """Return the least-squares coefficients, with the columns scaled alike."""
    sizes = np.linalg.norm(matrix, axis=0)
    return np.linalg.lstsq(matrix / sizes, values, rcond=1e-15)[0] / sizes


def _plane_elasticity(lame, shear):
    """Return the balance of forces, and the stresses xx, yy and xy as a function of the displacement's slopes."""

    def balance(u_xx, u_xy, v_xy, v_yy, lap_u, lap_v):
        return shear * lap_u + (lame + shear) * (u_xx + v_xy), shear * lap_v + (lame + shear) * (u_xy + v_yy)

    def stress(u_x, u_y, v_x, v_y):
        swelling = lame * (u_x + v_y)
        return swelling + 2 * shear * u_x, swelling + 2 * shear * v_y, shear * (u_y + v_x)

    return balance, stress


def double_layers():
    """The potential in salt water between charged walls 1 µm apart, with layers of 3 nm, in SI units (Gouy-Chapman)."""
    gap, left, right = 1e-6, 0.15, -0.08
    thermal, charge, permittivity = 0.025693, 10 * 96485.33, 78.4 * 8.8541878e-12
    debye = sqrt(permittivity * thermal / (2 * charge))

    def layer(wall, distance):
        return 4 * thermal * np.arctanh(np.tanh(wall / (4 * thermal)) * np.exp(-distance / debye))

    slit = pk.Box(x=(0, gap))
    terms = [
        pk.Equation(lambda V, V_xx: permittivity * V_xx - 2 * charge * torch.sinh(V / thermal)),
        pk.Dirichlet(V=left, on=slit.face(x=0)),
        pk.Dirichlet(V=right, on=slit.face(x=gap)),
    ]
    return Case(pk.Problem(slit, ["V"], terms), {"V": lambda x: layer(left, x) + layer(right, gap - x)})


def conical_horn():
    """Forty-six waves of sound p + iq in a cone with a piston at its throat and an absorbing mouth, in SI units."""
    throat, mouth, frequency = 0.02, 2.0, 2 * pi * 8000
    k, push = frequency / 343, frequency * 1.2 * 0.01
    rates = np.array([1j * k, -1j * k])
    rows = [
        (rates - 1 / throat) * np.exp(rates * throat) / throat,
        (rates - 1 / mouth - 1j * k) * np.exp(rates * mouth),
    ]
    outgoing, returning = np.linalg.solve(rows, [1j * push, 0])

    def sound(x):
        return (outgoing * np.exp(1j * k * x) + returning * np.exp(-1j * k * x)) / x

    def webster(p, q, p_x, q_x, p_xx, q_xx, x):
        return p_xx + 2 * p_x / x + k**2 * p, q_xx + 2 * q_x / x + k**2 * q

    horn = pk.Box(x=(throat, mouth))
    terms = [
        pk.Equation(webster),
        pk.Neumann(p=0, q=-push, on=horn.face(x=throat)),
        pk.Equation(lambda p, q, p_x, q_x: (p_x + k * q, q_x - k * p), on=horn.face(x=mouth)),
    ]
    return Case(pk.Problem(horn, ["p", "q"], terms), {"p": lambda x: sound(x).real, "q": lambda x: sound(x).imag})


def seepage_under_dam():
    """The head, in metres, in a closed layer of soil under a flat dam, with a singularity at its heel and its toe."""
    reach, depth, base, upstream, downstream = 30.0, 10.0, 6.0, 14.0, 2.0
    m = optimize.brentq(lambda m: special.ellipk(1 - m) / special.ellipk(m) - depth / reach, 0.5, 1 - 1e-9, xtol=1e-16)
    scale = special.ellipk(m) / reach
    toe = special.ellipj(scale * base, m)[0]

    def exact(x, y):
        s, c, d, _ = special.ellipj(scale * np.clip(x, 1e-12 - reach, reach - 1e-12), m)
        s1, c1, d1, _ = special.ellipj(scale * np.clip(y, 1e-12 - depth, -1e-14), 1 - m)
        half_plane = (s * d1 + 1j * c * d * s1 * c1) / (c1**2 + m * (s * s1) ** 2)
        flow_net = half_plane / toe * special.elliprf(1 - (half_plane / toe) ** 2, 1 - half_plane**2, 1)
        return (upstream + downstream) / 2 - (upstream - downstream) / 2 * flow_net.real / special.ellipk(toe**2)

    soil = pk.Box(x=(-reach, reach), y=(-depth, 0))
    ground = soil.face(y=0)
    terms = [
        pk.Equation(lambda lap_h: 2e-5 * lap_h),
        pk.Dirichlet(h=upstream, on=ground.where(lambda x: x <= -base)),
        pk.Dirichlet(h=downstream, on=ground.where(lambda x: x >= base)),
        pk.Neumann(h=0, on=ground.where(lambda x: abs(x) < base)),
        pk.Neumann(h=0, on=soil.boundary.where(lambda y: y < 0)),
    ]
    return Case(pk.Problem(soil, ["h"], terms), {"h": exact})


def notched_shaft():
    """Prandtl's stress function in a twisted round shaft with a 40° notch that reaches its axis."""
    angle = radians(320)

    def exact(x, y):
        r, theta = np.hypot(x, y), np.arctan2(y, x)
        total = r**2 / 2 * (np.cos(2 * theta) / cos(angle) - 1)
        for n in range(1, 3000, 2):
            power = n * pi / angle
            total = total - 8 * (-1) ** (n // 2) / (n * pi * (power**2 - 4)) * r**power * np.cos(power * theta)
        return total

    opening = 2 * tan(pi - angle / 2)
    section = pk.Disk(center=(0, 0), radius=1) - pk.Polygon([(0, 0), (-2, opening), (-2, -opening)])
    terms = [pk.Equation(lambda lap_phi: lap_phi + 2), pk.Dirichlet(phi=0)]
    return Case(pk.Problem(section, ["phi"], terms), {"phi": exact})


def cooled_strut():
    """A round strut in hot gas, with eighteen cooling channels and convection on every wall, in SI units."""
    radius, conductivity, gas_film, gas, channel_film = 0.05, 22.0, 900.0, 1500.0, 6000.0
    index = np.arange(18)
    centres = 0.039 * np.sqrt((index + 0.5) / 18) * np.exp(1j * pi * (3 - sqrt(5)) * index)
    radii, coolants = 0.003 + 0.001 * np.sin(2.3 * index), 600 + 80 * np.cos(1.7 * index)

    def multipoles(z):
        """Yield analytic functions and their derivatives."""
        for n in range(1, 81):
            yield (z / radius) ** n, n / radius * (z / radius) ** (n - 1)
        for centre, size in zip(centres, radii, strict=True):
            for n in range(1, 17):
                value = (size / (z - centre)) ** n
                yield value, -n * value / (z - centre)

    def harmonics(z):
        """Yield functions whose real parts span the temperature, and their derivatives."""
        yield 1 + 0 * z, 0 * z
        for centre in centres:
            yield np.log((z - centre) / radius), 1 / (z - centre)
        for value, slope in multipoles(z):
            yield value, slope
            yield 1j * value, 1j * slope

    rim, ring = _turns(320), _turns(64)
    wall = np.concatenate([radius * rim, (centres[:, None] + radii[:, None] * ring).ravel()])
    outward = np.concatenate([rim, np.tile(-ring, 18)])
    film = np.concatenate([np.full(320, gas_film), np.full(18 * 64, channel_film)])
    fluid = np.concatenate([np.full(320, gas), np.repeat(coolants, 64)])
    columns = [(value + conductivity / film * slope * outward).real for value, slope in harmonics(wall)]
    weights = _fit(np.transpose(columns), fluid)

    def exact(x, y):
        return sum(weight * value.real for weight, (value, _) in zip(weights, harmonics(_complex(x, y)), strict=True))

    strut = metal = pk.Disk(center=(0, 0), radius=radius)
    terms = [
        pk.Equation(lambda lap_T: conductivity * lap_T),
        pk.Robin(T=(gas_film, conductivity, gas_film * gas), on=strut.boundary),
    ]
    for centre, size, coolant in zip(centres.tolist(), radii.tolist(), coolants.tolist(), strict=True):
        channel = pk.Disk(center=(centre.real, centre.imag), radius=size)
        metal = metal - channel
        terms.append(pk.Robin(T=(channel_film, conductivity, channel_film * coolant), on=channel.boundary))
    return Case(pk.Problem(metal, ["T"], terms), {"T": exact})


def rigid_scatterer():
    """A plane wave p + iq round a rigid cylinder, in an absorbing circle that is thirteen wavelengths across."""
    k, inner, outer = 68.0, 0.15, 0.6
    orders = np.arange(45)
    near_j, near_y = special.jvp(orders, k * inner), special.yvp(orders, k * inner)
    far_j = special.jvp(orders, k * outer) - 1j * special.jv(orders, k * outer)
    far_y = special.yvp(orders, k * outer) - 1j * special.yv(orders, k * outer)
    weights = -np.where(orders == 0, 1, 2) * 1j**orders * near_j / (near_j * far_y - near_y * far_j)

    def sound(x, y):
        r, theta = np.hypot(x, y), np.arctan2(y, x)
        total = np.exp(1j * k * x)
        for n in orders:
            radial = far_y[n] * special.jv(n, k * r) - far_j[n] * special.yn(n, k * r)
            total = total + weights[n] * radial * np.cos(n * theta)
        return total

    def absorbing(p, q, p_n, q_n, x):
        incoming = k * (x / outer - 1)
        return p_n + k * q + incoming * torch.sin(k * x), q_n - k * p - incoming * torch.cos(k * x)

    air, cylinder = pk.Disk(center=(0, 0), radius=outer), pk.Disk(center=(0, 0), radius=inner)
    terms = [
        pk.Equation(lambda p, q, lap_p, lap_q: (lap_p + k**2 * p, lap_q + k**2 * q)),
        pk.Neumann(p=0, q=0, on=cylinder.boundary),
        pk.Equation(absorbing, on=air.boundary),
    ]
    exact = {"p": lambda x, y: sound(x, y).real, "q": lambda x, y: sound(x, y).imag}
    return Case(pk.Problem(air - cylinder, ["p", "q"], terms), exact)


def liquid_metal_duct():
    """The speed and the induced field in an insulating square duct at a Hartmann number of 300 (Shercliff)."""
    hartmann = 300.0

    def combined(x, y):
        total = (1 - x**2) / 2
        for n in range(800):
            wave = (n + 0.5) * pi
            fast = (hartmann + sqrt(hartmann**2 + 4 * wave**2)) / 2
            slow = wave**2 / fast
            top = (1 - exp(-2 * fast)) * np.exp(slow * (y - 1))
            bottom = (1 - exp(-2 * slow)) * np.exp(-fast * (y + 1))
            total = total - 2 * (-1) ** n / wave**3 * np.cos(wave * x) * (top + bottom) / (1 - exp(-2 * (fast + slow)))
        return total

    terms = [
        pk.Equation(lambda u_y, b_y, lap_u, lap_b: (lap_u + hartmann * b_y + 1, lap_b + hartmann * u_y)),
        pk.Dirichlet(u=0, b=0),
    ]
    exact = {
        "u": lambda x, y: (combined(x, y) + combined(x, -y)) / 2,
        "b": lambda x, y: (combined(x, y) - combined(x, -y)) / 2,
    }
    return Case(pk.Problem(pk.Box(x=(-1, 1), y=(-1, 1)), ["u", "b"], terms), exact)


def laser_on_wafer():
    """A 100 mm silicon wafer with a cooled rim, heated off centre by a beam of radius 0.3 mm, in SI units."""
    radius, conductance, power, beam, x0, y0, rim = 0.05, 148 * 5e-4, 12.0, 3e-4, 0.021, -0.013, 293.0

    def exact(x, y):
        z, spot = _complex(x, y), complex(x0, y0)
        near = np.maximum(np.abs(z - spot) ** 2 / beam**2, 1e-30)
        image = np.abs(radius**2 - z * spot.conjugate()) ** 2 / (radius * beam) ** 2
        return rim + power / (4 * pi * conductance) * (np.log(image / near) - special.exp1(near))

    def heat(lap_T, x, y):
        return conductance * lap_T + power / (pi * beam**2) * torch.exp(-((x - x0) ** 2 + (y - y0) ** 2) / beam**2)

    terms = [pk.Equation(heat), pk.Dirichlet(T=rim)]
    return Case(pk.Problem(pk.Disk(center=(0, 0), radius=radius), ["T"], terms), {"T": exact})


def checkerboard():
    """Four squares of alternating conductivity that meet at a point, where the solution goes as r^0.43 (Kellogg)."""
    contrast = 8.0
    power = 4 / pi * atan(1 / sqrt(contrast))

    def quadrant(index):
        def exact(x, y):
            mode = (_complex(x, y) * np.exp(-1j * pi * (2 * index + 1) / 4)) ** power
            return (-1) ** (index // 2) * (-sqrt(contrast) * mode.imag if index % 2 else mode.real)

        return exact

    def outside(across, up):
        return board.boundary.where(lambda x, y: (across * x >= 0) & (up * y >= 0))

    board = pk.Box(x=(-1, 1), y=(-1, 1))
    exact = {f"u{index + 1}": quadrant(index) for index in range(4)}
    terms = [
        pk.Equation(lambda lap_u1: lap_u1, on=pk.Box(x=(0, 1), y=(0, 1))),
        pk.Equation(lambda lap_u2: lap_u2, on=pk.Box(x=(-1, 0), y=(0, 1))),
        pk.Equation(lambda lap_u3: lap_u3, on=pk.Box(x=(-1, 0), y=(-1, 0))),
        pk.Equation(lambda lap_u4: lap_u4, on=pk.Box(x=(0, 1), y=(-1, 0))),
        pk.Interface("u1", "u2", flux=(contrast, 1)),
        pk.Interface("u2", "u3", flux=(1, contrast)),
        pk.Interface("u3", "u4", flux=(contrast, 1)),
        pk.Interface("u4", "u1", flux=(1, contrast)),
        pk.Dirichlet(u1=exact["u1"], on=outside(1, 1)),
        pk.Dirichlet(u2=exact["u2"], on=outside(-1, 1)),
        pk.Dirichlet(u3=exact["u3"], on=outside(-1, -1)),
        pk.Dirichlet(u4=exact["u4"], on=outside(1, -1)),
    ]
    return Case(pk.Problem(board, list(exact), terms), exact)


def magnetic_shield():
    """The magnetic potential inside, in and round an iron tube of permeability 2000 in a field, in SI units."""
    inner, outer, permeability, field, tilt = 0.046, 0.05, 2000.0, 40.0, 0.4
    uniform, dipole = (permeability + 1) / (2 * permeability), (permeability - 1) / (2 * permeability) * inner**2
    value, flux = uniform + dipole / outer**2, permeability * (uniform - dipole / outer**2)
    shielded = 2 * field / (value + flux)

    def potential(uniform, dipole):
        def exact(x, y):
            strength = uniform + dipole / (x**2 + y**2) if dipole else uniform
            return -strength * (x * cos(tilt) + y * sin(tilt))

        return exact

    exact = {
        "V1": potential(shielded, 0),
        "V2": potential(shielded * uniform, shielded * dipole),
        "V3": potential(field, (shielded * value - field) * outer**2),
    }
    room = pk.Box(x=(-0.15, 0.15), y=(-0.12, 0.12))
    bore, tube = pk.Disk(center=(0, 0), radius=inner), pk.Disk(center=(0, 0), radius=outer)
    terms = [
        pk.Equation(lambda lap_V1: lap_V1, on=bore),
        pk.Equation(lambda lap_V2: lap_V2, on=tube - bore),
        pk.Equation(lambda lap_V3: lap_V3, on=room - tube),
        pk.Interface("V1", "V2", flux=(1, permeability)),
        pk.Interface("V2", "V3", flux=(permeability, 1)),
        pk.Dirichlet(V3=exact["V3"], on=room.boundary),
    ]
    return Case(pk.Problem(room, list(exact), terms), exact)


def curved_spring():
    """A slender quarter ring of steel, held at one end and sheared at the other, in plane stress and SI units."""
    inner, outer, young, poisson, force = 0.094, 0.1, 2.1e11, 0.3, 4e3
    norm = inner**2 - outer**2 + (inner**2 + outer**2) * log(outer / inner)
    A, B, D = force / (2 * norm), -force * (inner * outer) ** 2 / (2 * norm), -force * (inner**2 + outer**2) / norm

    def stretch(r):
        return D * (1 - poisson) * np.log(r) + A * (1 - 3 * poisson) * r**2 + B * (1 + poisson) / r**2

    def displacement(x, y):
        r, theta, lift = np.hypot(x, y), np.arctan2(y, x), stretch((inner + outer) / 2)
        turn = D * (1 - poisson) * np.log(r) + D * (1 + poisson) - A * (5 + poisson) * r**2 - B * (1 + poisson) / r**2
        radial = D * (pi - 2 * theta) * np.cos(theta) + (stretch(r) - lift) * np.sin(theta)
        hoop = D * (2 * theta - pi) * np.sin(theta) + (turn - lift) * np.cos(theta)
        return (radial + 1j * hoop) * np.exp(1j * theta) / young

    balance, stress = _plane_elasticity(young * poisson / (1 - poisson**2), young / (2 * (1 + poisson)))

    def free(u_x, u_y, v_x, v_y, normal):
        xx, yy, xy = stress(u_x, u_y, v_x, v_y)
        return xx * normal[:, 0] + xy * normal[:, 1], xy * normal[:, 0] + yy * normal[:, 1]

    def loaded(u_x, u_y, v_x, v_y, x):
        _, yy, xy = stress(u_x, u_y, v_x, v_y)
        return yy, xy + 2 * A * x - 2 * B / x**3 + D / x

    exact = {"u": lambda x, y: displacement(x, y).real, "v": lambda x, y: displacement(x, y).imag}
    outside, inside = pk.Disk(center=(0, 0), radius=outer), pk.Disk(center=(0, 0), radius=inner)
    quarter = pk.Box(x=(0, 0.12), y=(0, 0.12))
    terms = [
        pk.Equation(balance),
        pk.Equation(free, on=outside.boundary),
        pk.Equation(free, on=inside.boundary),
        pk.Equation(loaded, on=quarter.face(y=0)),
        pk.Dirichlet(u=0, v=exact["v"], on=quarter.face(x=0)),
    ]
    return Case(pk.Problem((outside - inside) & quarter, ["u", "v"], terms), exact)


def griffith_crack():
    """A quarter of an aluminium block with a 20 mm crack under biaxial tension, in plane strain and SI units."""
    tip, width, height, shear, poisson, tension = 0.01, 0.03, 0.025, 2.6e10, 0.33, 8e7

    def displacement(x, y):
        z = _complex(x, np.maximum(y, 1e-300))
        root = np.sqrt(z - tip) * np.sqrt(z + tip)
        slope = z.imag * z / root
        along, across = (1 - 2 * poisson) * root.real - slope.imag, 2 * (1 - poisson) * root.imag - slope.real
        return tension / (2 * shear) * (along + 1j * across)

    balance, stress = _plane_elasticity(2 * shear * poisson / (1 - 2 * poisson), shear)
    exact = {"u": lambda x, y: displacement(x, y).real, "v": lambda x, y: displacement(x, y).imag}
    block = pk.Box(x=(0, width), y=(0, height))
    crack, ligament = block.face(y=0).where(lambda x: x < tip), block.face(y=0).where(lambda x: x >= tip)
    terms = [
        pk.Equation(balance),
        pk.Equation(lambda u_x, u_y, v_x, v_y: stress(u_x, u_y, v_x, v_y)[1:], on=crack),
        pk.Dirichlet(v=0, on=ligament),
        pk.Equation(lambda u_y, v_x: shear * (u_y + v_x), on=ligament),
        pk.Dirichlet(u=0, on=block.face(x=0)),
        pk.Equation(lambda u_y, v_x: shear * (u_y + v_x), on=block.face(x=0)),
        pk.Dirichlet(**exact, on=block.face(x=width)),
        pk.Dirichlet(**exact, on=block.face(y=height)),
    ]
    return Case(pk.Problem(block, ["u", "v"], terms), exact)


def journal_bearing():
    """The Stokes flow of oil round an eccentric shaft, in a gap that narrows to 1 mm, in SI units (Wannier)."""
    housing, journal, offset, spin, viscosity = 0.025, 0.021, 0.003, 10.0, 0.8
    middle = (housing**2 + offset**2 - journal**2) / (2 * offset * housing)
    near, far = middle - sqrt(middle**2 - 1), middle + sqrt(middle**2 - 1)

    def flows(z):
        """Return u − iv and the pressure of Stokes flows that are singular at the circles' two limit points."""
        velocities, pressures = [1j + 0 * z, 2j * z.conj()], [0 * z, 0 * z]
        for pole in (near, far):
            q = 1 / (z - pole)
            velocities += [
                1j * (z.conj() * q - 2 * np.log(abs(q))),
                1j * (q.conj() - z.conj() * q**2),
                1j * q,
                1j * q**2,
            ]
            pressures += [4j * q, -4j * q**2, 0 * z, 0 * z]
        return np.stack(velocities, axis=-1), np.stack(pressures, axis=-1).real * viscosity / housing

    ring = _turns(64)
    columns = flows(np.concatenate([ring, (offset + journal * ring) / housing]))[0]
    walls = np.concatenate([0 * ring, (1j * spin * journal * ring).conj()])
    weights = _fit(np.vstack([columns.real, columns.imag]), np.concatenate([walls.real, walls.imag]))

    def stokes(u_x, v_y, p_x, p_y, lap_u, lap_v):
        return viscosity * lap_u - p_x, viscosity * lap_v - p_y, u_x + v_y

    bore, shaft = pk.Disk(center=(0, 0), radius=housing), pk.Disk(center=(offset, 0), radius=journal)
    terms = [
        pk.Equation(stokes),
        pk.Dirichlet(u=0, v=0, on=bore.boundary),
        pk.Dirichlet(u=lambda y: -spin * y, v=lambda x: spin * (x - offset), on=shaft.boundary),
        pk.Mean("p", 0),
    ]
    exact = {
        "u": lambda x, y: (flows(_complex(x, y) / housing)[0] @ weights).real,
        "v": lambda x, y: -(flows(_complex(x, y) / housing)[0] @ weights).imag,
        "p": lambda x, y: flows(_complex(x, y) / housing)[1] @ weights,
    }
    return Case(pk.Problem(bore - shaft, ["u", "v", "p"], terms), exact)


def converging_nozzle():
    """The Navier-Stokes flow between converging walls, with a Reynolds number near 500 (Jeffery-Hamel)."""
    viscosity, half_angle, outlet, inlet, m = 2e-3, 0.3, 0.5, 2.0, 0.9999

    def profile(theta, rate):
        _, cn, dn, _ = special.ellipj(rate * theta, m)
        return 2 * viscosity * ((1 + m) * rate**2 - 1 - 3 * m * rate**2 * (cn / dn) ** 2)

    rate = optimize.brentq(lambda rate: profile(half_angle, rate), 5, special.ellipk(m) / half_angle, xtol=1e-14)
    crest = 2 * viscosity * ((1 + m) * rate**2 - 1)
    suction = 6 * m * viscosity**2 * rate**4 - 2 * viscosity * crest - crest**2 / 2
    exact = {
        "u": lambda x, y: x * profile(np.arctan2(y, x), rate) / (x**2 + y**2),
        "v": lambda x, y: y * profile(np.arctan2(y, x), rate) / (x**2 + y**2),
        "p": lambda x, y: (2 * viscosity * profile(np.arctan2(y, x), rate) + suction) / (x**2 + y**2),
    }

    def flow(u, v, u_x, u_y, v_x, v_y, p_x, p_y, lap_u, lap_v):
        return u * u_x + v * u_y + p_x - viscosity * lap_u, u * v_x + v * v_y + p_y - viscosity * lap_v, u_x + v_y

    narrow, wide = outlet * tan(half_angle), inlet * tan(half_angle)
    nozzle = pk.Polygon([(outlet, -narrow), (inlet, -wide), (inlet, wide), (outlet, narrow)])
    terms = [
        pk.Equation(flow),
        pk.Dirichlet(u=exact["u"], v=exact["v"]),
        pk.Dirichlet(p=float(exact["p"](1.5, 0.0)), on=nozzle.face(x=1.5, y=0)),
    ]
    return Case(pk.Problem(nozzle, ["u", "v", "p"], terms), exact)


def balcony_plate():
    """An evenly loaded steel plate with one edge clamped, one free and two simply supported, in SI units (Lévy)."""
    span, depth, poisson, load = 3.0, 1.2, 0.3, 5e3
    rigidity = 2.1e11 * 0.015**3 / (12 * (1 - poisson**2))

    def shapes(s, end, order):
        """Return a derivative of the four solutions that decay from the clamped and the free edge."""
        near, far = (-1) ** order * np.exp(-s), np.exp(s - end)
        return np.stack([near, (s - order) * near, far, (end - s - order) * far], axis=-1)

    def exact(x, y):
        total = x * (span**3 - 2 * span * x**2 + x**3) / 24
        for n in range(1, 400, 2):
            wave = n * pi / span
            end = wave * depth
            moment = shapes(end, end, 2) - poisson * shapes(end, end, 0)
            shear = shapes(end, end, 3) - (2 - poisson) * shapes(end, end, 1)
            weights = np.linalg.solve([shapes(0, end, 0), shapes(0, end, 1), moment, shear], [-1, 0, poisson, 0])
            total = total + 4 / (n * pi * wave**4) * (shapes(wave * y, end, 0) @ weights) * np.sin(wave * x)
        return load / rigidity * total

    def free(w_xx, w_yy, w_xxy, w_yyy):
        return w_yy + poisson * w_xx, w_yyy + (2 - poisson) * w_xxy

    plate = pk.Box(x=(0, span), y=(0, depth))
    terms = [
        pk.Equation(lambda w_xxxx, w_xxyy, w_yyyy: rigidity * (w_xxxx + 2 * w_xxyy + w_yyyy) - load),
        pk.Dirichlet(w=0, w_xx=0, on=plate.face(x=0)),
        pk.Dirichlet(w=0, w_xx=0, on=plate.face(x=span)),
        pk.Dirichlet(w=0, w_y=0, on=plate.face(y=0)),
        pk.Equation(free, on=plate.face(y=depth)),
    ]
    return Case(pk.Problem(plate, ["w"], terms), {"w": exact})


def dry_soil():
    """The pressure head of water that soaks from above into dry soil, by Richards' equation in SI units (Tracy)."""
    width, height, sorption, dry, saturated = 10.0, 12.0, 0.4, -10.0, 1e-5
    floor, decay = exp(sorption * dry), sqrt(sorption**2 / 4 + (pi / width) ** 2)

    def exact(x, y):
        fading = np.exp(sorption * (height - y) / 2) * np.sinh(decay * y) / np.sinh(decay * height)
        return np.log(floor + (1 - floor) * np.sin(pi * x / width) * fading) / sorption

    def richards(h, h_x, h_y, lap_h):
        return saturated * torch.exp(sorption * h) * (lap_h + sorption * (h_x**2 + h_y**2 + h_y))

    soil = pk.Box(x=(0, width), y=(0, height))
    terms = [
        pk.Equation(richards),
        pk.Dirichlet(h=exact, on=soil.face(y=height)),
        pk.Dirichlet(h=dry, on=soil.boundary.where(lambda y: y < height)),
    ]
    return Case(pk.Problem(soil, ["h"], terms), {"h": exact})


def dissolving_wall():
    """The thin layer of solute that grows from the edge of a soluble wall in a plug flow, in SI units."""
    speed, diffusivity, saturation, length = 4e-4, 1e-9, 15.0, 5e-3

    def similarity(x, y):
        return sqrt(speed / diffusivity) * np.abs(np.sqrt(_complex(x, y)).imag)

    def outflow(x, y):
        eta = similarity(x, y)
        return saturation / sqrt(pi) * eta * np.exp(-(eta**2)) / np.abs(_complex(x, y))

    channel = pk.Box(x=(-1e-3, length), y=(0, 1.5e-3))
    terms = [
        pk.Equation(lambda c_x, lap_c: speed * c_x - diffusivity * lap_c),
        pk.Dirichlet(c=0, on=channel.face(x=-1e-3)),
        pk.Dirichlet(c=saturation, on=channel.face(y=0).where(lambda x: x >= 0)),
        pk.Neumann(c=0, on=channel.face(y=0).where(lambda x: x < 0)),
        pk.Neumann(c=0, on=channel.face(y=1.5e-3)),
        pk.Neumann(c=outflow, on=channel.face(x=length)),
    ]
    return Case(pk.Problem(channel, ["c"], terms), {"c": lambda x, y: saturation * special.erfc(similarity(x, y))})


def cryogenic_jacket():
    """A square jacket round a square cold finger, whose conductivity is proportional to T, in SI units."""
    outer, inner, cold, warm = 0.05, 0.02, 20.0, 80.0
    tip, crowded = -((inner / outer) ** 4), np.exp(-3.5 * (sqrt(70) - np.sqrt(np.arange(1, 71))))

    def harmonics(x, y):
        """Return harmonic functions with the square's symmetry, and poles that crowd towards the inner corners."""
        w = (_complex(x, y)[..., None] / outer) ** 4 / 4
        poles = tip * crowded / (w - tip * (1 - crowded))
        series = [np.log(w), w ** np.arange(45), (tip / (4 * w)) ** np.arange(2, 16), poles]
        return np.concatenate(series, axis=-1).real

    along = np.concatenate([np.linspace(0, 1, 300), 1 - np.geomspace(1e-13, 0.1, 700)])
    rows = np.vstack([harmonics(inner, inner * along), harmonics(outer, outer * along[:300])])
    weights = _fit(rows, np.repeat([cold**2, warm**2], [1000, 300]))

    jacket = pk.Box(x=(-outer, outer), y=(-outer, outer))
    finger = pk.Box(x=(-inner, inner), y=(-inner, inner))
    terms = [
        pk.Equation(lambda T, T_x, T_y, lap_T: 0.1 * (T * lap_T + T_x**2 + T_y**2)),
        pk.Dirichlet(T=cold, on=finger.boundary),
        pk.Dirichlet(T=warm, on=jacket.boundary),
    ]
    return Case(pk.Problem(jacket - finger, ["T"], terms), {"T": lambda x, y: np.sqrt(harmonics(x, y) @ weights)})


def grooved_block():
    """The potential in a block with an insulated 60° groove, whose singular edge varies in strength along z."""
    power, height = 0.6, 1.5

    def exact(x, y, z):
        r, theta, wave = np.hypot(x, y), np.arctan2(y, x), pi / height
        return (r**power + 0.7 * special.iv(power, wave * r) * np.cos(wave * z)) * np.sin(power * theta)

    opening = 2 * tan(pi / 6)
    square, groove = pk.Box(x=(-1, 1), y=(-1, 1)), pk.Polygon([(0, 0), (-2, opening), (-2, -opening)])
    block = (square - groove) * pk.Box(z=(0, height))
    terms = [
        pk.Equation(lambda lap_V: lap_V),
        pk.Dirichlet(V=exact, on=square.boundary),
        pk.Neumann(V=0, on=groove.boundary),
        pk.Neumann(V=0, on=block.face(z=0)),
        pk.Neumann(V=0, on=block.face(z=height)),
    ]
    return Case(pk.Problem(block, ["V"], terms), {"V": exact})


def casting_pore():
    """An octant of steel round a spherical pore, pulled along z, in SI units (Southwell and Gough)."""
    radius, side, young, poisson, tension = 1e-3, 2.5e-3, 2e11, 0.3, 1.5e8
    shear = young / (2 * (1 + poisson))
    lame = 2 * shear * poisson / (1 - 2 * poisson)

    def strains(x, y, z):
        """Return the factor on the position, and the further factor on z."""
        square = x**2 + y**2 + z**2
        near, polar = radius**2 / square, z**2 / square
        decay = near**1.5 / (7 - 5 * poisson)
        radial = decay * (5 * poisson - 6 + 3 * near + 15 * polar * (1 - near)) - 2 * poisson / (1 + poisson)
        axial = 2 + decay * (10 * (1 - 2 * poisson) + 6 * near)
        return tension / (4 * shear) * radial, tension / (4 * shear) * axial

    def balance(lap_u, lap_v, lap_w, u_xx, u_xy, u_xz, v_xy, v_yy, v_yz, w_xz, w_yz, w_zz):
        return (
            shear * lap_u + (lame + shear) * (u_xx + v_xy + w_xz),
            shear * lap_v + (lame + shear) * (u_xy + v_yy + w_yz),
            shear * lap_w + (lame + shear) * (u_xz + v_yz + w_zz),
        )

    def free(grad_u, grad_v, grad_w, normal):
        slopes = torch.stack([grad_u, grad_v, grad_w], dim=1)
        swelling = lame * (grad_u[:, 0] + grad_v[:, 1] + grad_w[:, 2])
        traction = swelling[:, None] * normal + shear * ((slopes + slopes.mT) * normal[:, None]).sum(dim=2)
        return traction[:, 0], traction[:, 1], traction[:, 2]

    exact = {
        "u": lambda x, y, z: x * strains(x, y, z)[0],
        "v": lambda x, y, z: y * strains(x, y, z)[0],
        "w": lambda x, y, z: z * sum(strains(x, y, z)),
    }
    cube, pore = pk.Box(x=(0, side), y=(0, side), z=(0, side)), pk.Ball(center=(0, 0, 0), radius=radius)
    terms = [
        pk.Equation(balance),
        pk.Equation(free, on=pore.boundary),
        pk.Dirichlet(u=0, v_x=0, w_x=0, on=cube.face(x=0)),
        pk.Dirichlet(v=0, u_y=0, w_y=0, on=cube.face(y=0)),
        pk.Dirichlet(w=0, u_z=0, v_z=0, on=cube.face(z=0)),
        *(pk.Dirichlet(**exact, on=cube.face(**{axis: side})) for axis in "xyz"),
    ]
    return Case(pk.Problem(cube - pore, ["u", "v", "w"], terms), exact)


PROBLEMS = [
    double_layers,
    conical_horn,
    seepage_under_dam,
    notched_shaft,
    cooled_strut,
    rigid_scatterer,
    liquid_metal_duct,
    laser_on_wafer,
    checkerboard,
    magnetic_shield,
    curved_spring,
    griffith_crack,
    journal_bearing,
    converging_nozzle,
    balcony_plate,
    dry_soil,
    dissolving_wall,
    cryogenic_jacket,
    grooved_block,
    casting_pore,
]
