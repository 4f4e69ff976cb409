"""Families on two and three axes: steady fields, heat, transport and waves. In each, p is the drawn feature."""

import inspect
from math import inf, pi, prod, sinh, sqrt

import numpy as np
import torch
from scipy.special import bernoulli, erf, erfc, exp1, factorial
from trust_frames import Frame, Setup
from trust_lines import UNIT, green, ringing
from trust_profiles import AREAS, SHAPES, Feature


def taking(names, function):
    """`function` of positional arguments, as a function that asks for them by these names."""
    signature = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    named = lambda *arguments, **keywords: function(*signature.bind(*arguments, **keywords).args)
    named.__signature__ = signature
    return named


def space_axes(d, *counts):
    return "xyz"[: d.note(dim=d.choice(*counts))]


def mode(d, coordinates):
    """∏ sin πs, which vanishes on the unit box and has −Δ = π² for each axis."""
    return prod(d.sin(pi * s) for s in coordinates)


def sheet(d):
    """−Δu + k·u = source on a box of zero walls. The heater is p(x) times a mode across, so u separates."""
    p, axes, k = d.feature(), space_axes(d, 1, 2, 2, 3), d.choice(0.5, d.uniform(1, 20))
    f, m = Frame(d, **dict.fromkeys(axes, UNIT)), sqrt(k + (len(axes) - 1) * pi**2)
    gain = 2 * m + 3

    def residual(u, lap_u, x, *across):
        return lap_u - k * u + (d.background * (m**2 + pi**2) * d.sin(pi * x) + gain * p(x)) * mode(d, across)

    def truth(x, *across):
        heated = green(x, p, lambda s: np.sinh(m * s), lambda s: np.sinh(m * (1 - s))) / (m * np.sinh(m))
        return (d.background * np.sin(pi * x) + gain * heated) * mode(d, across)

    return Setup(f, [f.equation(taking(["u", "lap_u", *axes], residual)), f.dirichlet(u=0)], truth, {"x": [p.mark]})


def potential(r, kind, w, dimension):
    """The solution of −Δu = shape(r/w) / its integral that is −ln r / 2π, or 1/4πr, outside the source."""
    r = np.maximum(r, 1e-8 * w)
    z = r / w
    if dimension == 2 and kind == "gauss":
        return -(2 * np.log(r) + exp1(np.minimum(z**2, 700))) / (4 * pi)
    if dimension == 2:
        return -np.where(z < 1, np.log(w) + (z**2 - 1) / 2, np.log(r)) / (2 * pi)
    return (erf(z) / r if kind == "gauss" else np.where(z < 1, (3 - z**2) / (2 * w), 1 / r)) / (4 * pi)


def heater(d, ball):
    """A round heater in the unit disc or ball, with Kelvin's image, or in a box that is held at the free potential."""
    p, axes = d.feature(("gauss", "pulse", "gate"), widths=None), space_axes(d, 2, 2, 3)
    n, w, f = len(axes), p.width, Frame(d, ball=ball, **dict.fromkeys(axes, (-1, 1)))
    centre = [d.uniform(-0.25, 0.25) for _ in axes]  # five widths or more from the rim
    volume = w**n * (pi ** (n / 2) if p.kind == "gauss" else pi if n == 2 else 4 * pi / 3)
    power, a = 2 * n * p.area, d.uniform(0.7, 2)
    radius = lambda s: sum((x - c) ** 2 for x, c in zip(s, centre, strict=True)) ** 0.5
    smooth = lambda x, y, *z: d.background * d.sin(a * x + 1) * d.cos(a * y)  # −Δ = 2a²

    def truth(*s):
        u = potential(radius(s), p.kind, w, n)
        if ball:  # the image lies at c/|c|²; this is |c| times the distance to it, which is |s − c| on the rim
            image = np.sqrt(np.dot(centre, centre) * sum(x**2 for x in s) - 2 * sum(map(np.multiply, s, centre)) + 1)
            u = u - potential(image, p.kind, w, n)
        return smooth(*s) + power * u

    def residual(lap_u, *s):
        source = 2 * a**2 * smooth(*s)
        return lap_u + (source + power / volume * p.shape(radius(s) / w) if power else source)

    held = smooth if ball else lambda *s: truth(*map(np.asarray, s))
    terms = [f.equation(taking(["lap_u", *axes], residual)), f.dirichlet(u=taking(axes, held))]
    return Setup(f, terms, truth, {axis: [(c, w)] for axis, c in zip(axes, centre, strict=True)})


def round_heater(d):
    return heater(d, ball=True)


def box_heater(d):
    return heater(d, ball=False)


def liouville(d):
    """Δu = eᵘ on the disc, which is monotone and so has one solution: ln(8a² / (1 − a²r²)²)."""
    a, f = d.note(a=d.uniform(0.4, 0.85)), Frame(d, ball=True, x=(-1, 1), y=(-1, 1))
    d.notes.append("smooth")
    truth = lambda x, y: np.log(8 * a**2 / (1 - a**2 * (x**2 + y**2)) ** 2)
    return Setup(f, [f.equation(lambda u, lap_u: lap_u - torch.exp(u)), f.dirichlet(u=float(truth(1, 0)))], truth)


def dilogarithm(gap):
    """Li₂(1 − gap) in the unit disc, several times faster than SciPy's `spence`.

    Li₂(ζ) = Σ Bₙ·vⁿ⁺¹/(n + 1)! with v = −ln(1 − ζ), and Li₂(ζ) + Li₂(1 − ζ) = π²/6 − ln ζ·ln(1 − ζ) keeps v small.
    """
    reflect = gap.real < 0.5
    v = -np.log(np.where(reflect, 1 - gap, gap))
    series = v * np.polyval((bernoulli(20) / factorial(np.arange(1, 22)))[::-1], v)
    return np.where(reflect, pi**2 / 6 + v * np.log(gap) - series, series)


def patch(d, top):
    """Laplace's equation between cold sides, with a patch of value or of flux on y = 0.

    A unit point at c gives Σ [cos nπ(x − c) − cos nπ(x + c)]·e^(−nπy), over nπ for a flux. With ζ = e^(iπ(s + iy))
    these sum to polylogarithms. A pulse integrates them over c; a Lorentzian is the point moved to y = −width.
    """
    p, flux = d.feature(("lorentz", "pulse", "gate")), d.chance(0.5)
    c, w, f = p.centre, p.width, Frame(d, x=UNIT, y=(0, top))
    d.notes.append("flux" if flux else "value")
    gap = lambda s, y: -np.expm1(1j * pi * (s + 1j * y))  # 1 − ζ

    def truth(x, y):
        if p.kind == "lorentz":
            point = lambda s: (-np.log(gap(s, y + w)) if flux else 1 / gap(s, y + w)).real
            u = p.area * (point(x - c) - point(x + c))
        else:
            edge = lambda s: (dilogarithm(gap(s, y)) if flux else -np.log(gap(s, y))).imag / pi
            u = p.height * (edge(x - c + w) - edge(x - c - w) - edge(x + c + w) + edge(x + c - w))
        return u + d.background * np.sin(pi * x) * np.exp(-pi * y)

    def data(x):
        kernel = lambda s: sinh(pi * w) / (4 * (sinh(pi * w / 2) ** 2 + d.sin(pi * s / 2) ** 2))
        bump = p.area * (kernel(x - c) - kernel(x + c)) if p.kind == "lorentz" else p(x)
        return (pi if flux else 1) * (bump + d.background * d.sin(pi * x))

    terms = [
        f.equation(lambda lap_u: lap_u),
        (f.neumann if flux else f.dirichlet)(f.face(y=0), u=data),
        *(f.dirichlet(f.face(x=side), u=0) for side in UNIT),
    ]
    if top < inf:
        terms.append(f.dirichlet(f.face(y=top), u=lambda x: truth(np.asarray(x), top)))
    return Setup(f, terms, truth, {"x": [p.mark], "y": [(0.0, w)]}, {"y": (0, 1.5)} if top == inf else {})


def plate(d):
    return patch(d, top=d.uniform(0.6, 1.5))


def half_strip(d):
    return patch(d, top=inf)


def flash(d):
    """A slab that is insulated at x = 1, and whose flux or value at x = 0 is switched: step responses by images."""
    flux = d.chance(0.6)
    p = d.feature(("pulse", "gate", "pulse", "step"), 1 if flux else 0.75, (0.15, 0.7), widths=None)
    kappa, f = d.note(kappa=d.log_uniform(0.05, 0.5)), Frame(d, x=UNIT, t=UNIT)
    d.notes.append("flux" if flux else "value")
    k = pi if flux else pi / 2
    start = lambda x: d.background * d.cos(k * (1 - x))
    switches = {p.centre: 1} if p.kind == "step" else {p.centre - p.width: 1, p.centre + p.width: -1}

    def response(x, t):
        depth = 2 * np.sqrt(kappa * np.maximum(t, 1e-60))
        total = 0
        for n in range(5):
            for z in ((2 * n + x) / depth, (2 * n + 2 - x) / depth):
                total += depth / kappa * (np.exp(-(z**2)) / sqrt(pi) - z * erfc(z)) if flux else (-1) ** n * erfc(z)
        return total * (t > 0)

    def truth(x, t):
        switched = sum(sign * response(x, t - at) for at, sign in switches.items())
        return start(x) * np.exp(-kappa * k**2 * t) + p.height * switched

    near = f.face(x=0)
    terms = [
        f.equation(lambda u_t, u_xx: u_t - kappa * u_xx),
        f.initial(u=start),
        f.neumann(near, u=lambda t: p(t) / kappa) if flux else f.dirichlet(near, u=lambda t: p(t)),
        f.neumann(f.face(x=1), u=0),
    ]
    return Setup(f, terms, truth, {"x": [(0.0, sqrt(kappa * p.width) / 4)], "t": [p.mark]})


def diffused(x, p, spread):
    """A Gaussian or a pulse after diffusing on the line until 4κt = spread."""
    r, w = x - p.centre, p.width
    if p.kind == "gauss":
        return p.height * w / np.sqrt(w**2 + spread) * np.exp(-(r**2) / (w**2 + spread))
    depth = np.sqrt(np.maximum(spread, 1e-60))
    return p.height * (erf((r + w) / depth) - erf((r - w) / depth)) / 2


def spot(d, axes, end):
    """A hot spot spreads in an insulated box: a product over the axes of sums over mirror images."""
    p = d.feature(("gauss", "pulse", "gate"), centres=(0.3, 0.7), widths=None)
    bumps = [p, *(d.across(p) for _ in axes[1:])]
    kappa, f = d.log_uniform(0.02, 0.3) if end < inf else 1 / pi**2, Frame(d, **dict.fromkeys(axes, UNIT), t=(0, end))
    smooth = lambda s: d.background * prod(d.cos(pi * x) for x in s)
    start = lambda *s: smooth(s) + prod(q(x) + q(-x) + q(2 - x) for q, x in zip(bumps, s, strict=True))

    def truth(*coordinates):
        *s, t = coordinates
        images = lambda q, x: sum(diffused(2 * n + side, q, 4 * kappa * t) for n in range(-3, 5) for side in (x, -x))
        return smooth(s) * np.exp(-len(s) * kappa * pi**2 * t) + prod(map(images, bumps, s))

    terms = [f.equation(lambda u_t, lap_u: u_t - kappa * lap_u), f.initial(u=taking(axes, start)), f.neumann(u=0)]
    marks = {axis: [q.mark] for axis, q in zip(axes, bumps, strict=True)} | {"t": [(0.0, p.width**2 / kappa)]}
    return Setup(f, terms, truth, marks, {"t": (0, 4)} if end == inf else {})


def hot_spot(d):
    return spot(d, space_axes(d, 1, 1, 2), end=1)


def settling(d):
    return spot(d, "x", end=inf)


def spill(d):
    """A spill spreads on the whole line, beside a Gaussian of width one."""
    p = d.feature(("gauss", "pulse", "gate"), centres=(-2, 2), widths=(0.5, 1.5))
    kappa, f = d.note(kappa=d.log_uniform(0.1, 1)), Frame(d, x=(-inf, inf), t=UNIT)
    broad = Feature("gauss", 0.0, 1.0, d.background, d.xp)
    terms = [f.equation(lambda u_t, u_xx: u_t - kappa * u_xx), f.initial(u=lambda x: broad(x) + p(x))]
    truth = lambda x, t: diffused(x, broad, 4 * kappa * t) + diffused(x, p, 4 * kappa * t)
    return Setup(f, terms, truth, {"x": [p.mark], "t": [(0.0, p.width**2 / kappa)]}, {"x": (-7, 7)})


def oven(d):
    """Heat with cold walls and the source p(t) times the first mode, whose amplitude then relaxes."""
    p, axes, rate = d.feature(), space_axes(d, 1, 1, 2), d.note(rate=d.log_uniform(0.5, 8))
    f, kappa = Frame(d, **dict.fromkeys(axes, UNIT), t=UNIT), rate / (len(axes) * pi**2)
    residual = lambda u_t, lap_u, t, *s: u_t - kappa * lap_u - p(t) * mode(d, s)
    terms = [
        f.equation(taking(["u_t", "lap_u", "t", *axes], residual)),
        f.initial(u=taking(axes, lambda *s: d.background * mode(d, s))),
        f.dirichlet(u=0),
    ]
    truth = lambda *s: (d.background * np.exp(-rate * s[-1]) + p.relaxed(s[-1], rate)) * mode(d, s[:-1])
    return Setup(f, terms, truth, {"t": [p.mark]})


def drum(d):
    """A string or a membrane under the load p(t) times the first mode, whose amplitude then rings."""
    p, axes, omega = d.feature(), space_axes(d, 1, 2), d.note(omega=d.uniform(2, 8))
    f, stiffness = Frame(d, **dict.fromkeys(axes, UNIT), t=UNIT), omega**2 / (len(axes) * pi**2)
    residual = lambda u_tt, lap_u, t, *s: u_tt - stiffness * lap_u - omega * p(t) * mode(d, s)
    terms = [
        f.equation(taking(["u_tt", "lap_u", "t", *axes], residual)),
        f.initial(u=taking(axes, lambda *s: d.background * mode(d, s)), u_t=0),
        f.dirichlet(u=0),
    ]
    return Setup(f, terms, lambda *s: ringing(s[-1], p, d.background, omega) * mode(d, s[:-1]), {"t": [p.mark]})


def hammer(d):
    """A string struck with the velocity 2c·p: u = P(x + ct) − P(x − ct), with P = ∫p made even about each end."""
    p, c, f = d.feature(tuple(AREAS), widths=None), d.note(c=d.uniform(0.4, 1.5)), Frame(d, x=UNIT, t=UNIT)
    fold = lambda s: abs((s + 1) % 2 - 1)
    terms = [
        f.equation(lambda u_tt, u_xx: u_tt - c**2 * u_xx),
        f.initial(u=lambda x: d.background * d.sin(pi * x), u_t=lambda x: 2 * c * p(x)),
        f.dirichlet(u=0),
    ]

    def truth(x, t):
        struck = p.integral(fold(x + c * t)) - p.integral(fold(x - c * t))
        return d.background * np.sin(pi * x) * np.cos(pi * c * t) + struck

    fronts = [(lambda t, speed=speed: fold(p.centre + speed * t), p.width) for speed in (c, -c)]
    return Setup(f, terms, truth, {"x": fronts})


def plume(d):
    """Advection of a bump that starts inside, or that enters by the inflow face if its centre is upstream."""
    axes = space_axes(d, 1, 1, 2)
    p = d.feature(tuple(SHAPES if len(axes) == 1 else AREAS), power=0.5, centres=(-0.4, 0.5))
    bumps = [p, *(d.across(p, 0.5, (0.2, 0.5)) for _ in axes[1:])]
    speeds = [d.note(v=d.uniform(0.7, 1.2)), d.uniform(0.1, 0.4)][: len(axes)]
    f = Frame(d, **dict.fromkeys(axes, UNIT), t=UNIT)

    def truth(*coordinates):
        *s, t = coordinates
        origins = [x - v * t for x, v in zip(s, speeds, strict=True)]
        return d.background * d.sin(3 * sum(origins)) + prod(q(x) for q, x in zip(bumps, origins, strict=True))

    residual = lambda u_t, *slopes: u_t + sum(v * slope for v, slope in zip(speeds, slopes, strict=True))
    terms = [
        f.equation(taking(["u_t", *(f"u_{axis}" for axis in axes)], residual)),
        f.initial(u=taking(axes, lambda *s: truth(*s, 0.0))),
        *(f.dirichlet(f.face(**{axis: 0}), u=taking([*axes, "t"], truth)) for axis in axes),
    ]
    track = lambda q, v: [(lambda t: q.centre + v * t, q.width)]
    return Setup(f, terms, truth, dict(zip(axes, map(track, bumps, speeds), strict=True)))


def front(d):
    """Burgers' travelling front u = v − a·tanh((x − c − vt)/w), for which the viscosity is a·w/2."""
    w = d.note(w=d.log_uniform(0.1, 0.4) if d.smooth else d.log_uniform(1e-4, 1e-1))
    c, v, a, f = d.uniform(0.2, 0.4), d.uniform(0.1, 0.4), d.uniform(0.1, 0.3), Frame(d, x=UNIT, t=UNIT)
    d.notes.append("smooth" if d.smooth else "ramp strong")
    truth = lambda x, t: v - a * d.lib(x).tanh((x - c - v * t) / w)
    terms = [
        f.equation(lambda u, u_t, u_x, u_xx: u_t + u * u_x - a * w / 2 * u_xx),
        f.initial(u=lambda x: truth(x, 0.0)),
        f.dirichlet(u=truth),
    ]
    return Setup(f, terms, truth, {"x": [(lambda t: c + v * t, w)]})
