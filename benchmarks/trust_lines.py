"""Families on one axis: initial-value and two-point problems. In each, p is the drawn feature."""

from dataclasses import replace
from math import inf, pi, sqrt

import numpy as np
import torch
from scipy.special import log_ndtr
from trust_frames import Frame, Setup

UNIT = (0, 1)


def dose(d):
    """u′ + k·u = p."""
    p, k, f = d.feature(), d.note(k=d.log_uniform(0.3, 10)), Frame(d, t=UNIT)
    terms = [f.equation(lambda u, u_t, t: u_t + k * u - p(t)), f.initial(u=d.background)]
    return Setup(f, terms, lambda t: d.background * np.exp(-k * t) + p.relaxed(t, k), {"t": [p.mark]})


def compartments(d):
    """A dose p enters g, which drains into c: g′ = p − a·g, c′ = a·g − b·c."""
    p, a, b = d.feature(), d.note(ka=d.uniform(4, 12)), d.uniform(0.5, 3)
    f = Frame(d, ("g", "c"), t=UNIT)

    def truth(t):
        fast, slow = (d.background * np.exp(-k * t) + p.relaxed(t, k) for k in (a, b))
        return fast, a / (a - b) * (slow - fast)

    terms = [
        f.equation(lambda g, g_t, t: g_t + a * g - p(t)),
        f.equation(lambda g, c, c_t: c_t - a * g + b * c),
        f.initial(g=d.background, c=0),
    ]
    return Setup(f, terms, truth, {"t": [p.mark]})


def ringing(t, p, start, omega, damping=0.0):
    """y″ + 2γy′ + (ω² + γ²)y = ω·p from rest at `start`. Its Green's function is Im e^((iω − γ)t)."""
    free = np.exp(-damping * t) * (np.cos(omega * t) + damping / omega * np.sin(omega * t))
    return start * free + p.relaxed(t, damping - 1j * omega).imag


def kick(d):
    """A damped oscillator under the force p."""
    p, omega, damping, f = d.feature(), d.note(omega=d.uniform(3, 20)), d.uniform(0, 3), Frame(d, t=UNIT)
    terms = [
        f.equation(lambda u, u_t, u_tt, t: u_tt + 2 * damping * u_t + (omega**2 + damping**2) * u - omega * p(t)),
        f.initial(u=d.background, u_t=0),
    ]
    return Setup(f, terms, lambda t: ringing(t, p, d.background, omega, damping), {"t": [p.mark]})


def bloom(d):
    """Logistic growth at the rate r + p, so that logit u rises by the rate's integral."""
    p, start, f = d.feature(), d.uniform(0.05, 0.3), Frame(d, t=UNIT)
    r = d.note(r=d.background * d.uniform(1, 5))
    terms = [f.equation(lambda u, u_t, t: u_t - (r + p(t)) * u * (1 - u)), f.initial(u=start)]
    return Setup(f, terms, lambda t: 1 / (1 + (1 / start - 1) * np.exp(-r * t - p.integral(t))), {"t": [p.mark]})


def green(x, p, left, right):
    """right(x)·∫₀ˣ left·p + left(x)·∫ₓ¹ right·p, for homogeneous solutions that meet the condition at one end each."""
    return right(x) * p.integral(x, left) + left(x) * (p.integral(1.0, right) - p.integral(x, right))


def fin(d):
    """−u″ + m²u = 2m·p, held at x = 0 and cooled at x = 1 by u′ = −Bi·u."""
    p, m, biot, f = d.feature(), d.note(m=d.uniform(1, 6)), d.log_uniform(0.1, 10), Frame(d, x=UNIT)
    left = lambda x: np.sinh(m * x)
    right = lambda x: np.cosh(m * (1 - x)) + biot / m * np.sinh(m * (1 - x))
    terms = [
        f.equation(lambda u, u_xx, x: u_xx - m**2 * u + 2 * m * p(x)),
        f.dirichlet(f.face(x=0), u=d.background),
        f.robin(f.face(x=1), biot, 0.0),
    ]
    # The Wronskian is m·right(0).
    truth = lambda x: (d.background * right(x) + 2 * green(x, p, left, right)) / right(0)
    return Setup(f, terms, truth, {"x": [p.mark]})


def kirchhoff(d):
    """Conduction with k = e^(βu) and a heater 4p. The potential φ = (e^(βu) − 1)/β has −φ″ = 4p."""
    p, beta, f = d.feature(), d.note(beta=d.uniform(0.3, 1.5)), Frame(d, x=UNIT)
    truth = lambda x: np.log1p(beta * (d.background * x + 4 * green(x, p, lambda s: s, lambda s: 1 - s))) / beta
    terms = [
        f.equation(lambda u, u_x, u_xx, x: torch.exp(beta * u) * (u_xx + beta * u_x**2) + 4 * p(x)),
        f.dirichlet(f.face(x=0), u=0),
        f.dirichlet(f.face(x=1), u=float(np.log1p(beta * d.background) / beta)),
    ]
    return Setup(f, terms, truth, {"x": [p.mark]})


def wall(d):
    """A heated wall with a resistive layer: u′ = −(1 + p)·q and q′ = h, with u from 1 to 0."""
    p, h, f = d.feature(alone=0), d.note(h=d.uniform(0.5, 3)), Frame(d, ("u", "q"), x=UNIT)
    resistance = lambda x: x + p.integral(x)
    moment = lambda x: x**2 / 2 + p.integral(x, lambda s: s)
    inflow = (1 - h * moment(1.0)) / resistance(1.0)
    terms = [
        f.equation(lambda u_x, q, x: u_x + (1 + p(x)) * q),
        f.equation(lambda q_x: q_x - h),
        f.dirichlet(f.face(x=0), u=1),
        f.dirichlet(f.face(x=1), u=0),
    ]
    return Setup(f, terms, lambda x: (1 - inflow * resistance(x) - h * moment(x), inflow + h * x), {"x": [p.mark]})


def outflow(d):
    """−εu″ + u′ = 1 with zero at x = 0. The data are constant, and the solution has a layer of width ε at x = 1."""
    eps = d.note(eps=d.log_uniform(2e-2, 0.3) if d.chance(0.6) else d.log_uniform(1e-5, 2e-2))
    end, f = d.uniform(-1, 0.5), Frame(d, x=UNIT)
    d.notes.append("smooth" if eps > 2e-2 else "layer")
    terms = [
        f.equation(lambda u_x, u_xx: u_x - eps * u_xx - 1),
        f.dirichlet(f.face(x=0), u=0),
        f.dirichlet(f.face(x=1), u=end),
    ]
    truth = lambda x: x + (end - 1) * np.exp((x - 1) / eps) * np.expm1(-x / eps) / np.expm1(-1 / eps)
    return Setup(f, terms, truth, {"x": [(1.0, eps)]})


def washout(d):
    """u′ + u = p for all time, with a dose that may come long after the first decay."""
    p = d.feature(("gauss", "sech2", "pulse", "gate", "hat", "cusp", "ramp", "step"), widths=(0.5, 3))
    p = replace(p, centre=d.note(at=d.log_uniform(0.3, 4 if d.smooth else 30)))
    f, end = Frame(d, t=(0, inf)), p.centre + 5 * max(1, p.width)
    terms = [f.equation(lambda u, u_t, t: u_t + u - p(t)), f.initial(u=d.background)]
    truth = lambda t: d.background * np.exp(-t) + p.relaxed(t, 1.0, end)
    return Setup(f, terms, truth, {"t": [p.mark]}, {"t": (0, end)})


def recombination(d):
    """u′ = −u − βu² for all time, from 1: the reciprocal 1/u obeys a linear equation."""
    beta, f = d.note(beta=d.choice(0, d.log_uniform(0.1, 10))), Frame(d, t=(0, inf))
    d.notes.append("smooth")
    terms = [f.equation(lambda u, u_t: u_t + u + beta * u**2), f.initial(u=1)]
    return Setup(f, terms, lambda t: 1 / ((1 + beta) * np.exp(t) - beta), reach={"t": (0, 5)})


def screened(x, p):
    """The bounded solution of −u″ + u = p on the line, ½e^(−|x|) ∗ p, for a Gaussian or a pulse."""
    r, w = x - p.centre, p.width
    if p.kind == "gauss":
        side = lambda r: np.exp(w**2 / 4 - r + log_ndtr(sqrt(2) * (r / w - w / 2)))
        return p.height * w * sqrt(pi) / 2 * (side(r) + side(-r))
    primitive = lambda r: -np.sign(r) * np.expm1(-abs(r)) / 2
    return p.height * (primitive(r + w) - primitive(r - w))


def cable(d):
    """−u″ + u = 2p on a half-line or the line. A wide source, not the coefficient, may set the decay length."""
    p, whole = d.feature(("gauss", "pulse", "gate"), widths=(0.3, 30)), d.chance(0.5)
    length = max(1, p.width)
    p = replace(p, centre=length * d.uniform(0.5, 4), height=p.height * length)
    d.notes.append("line" if whole else "half-line")
    f = Frame(d, x=(-inf if whole else 0, inf))
    if whole:  # a broad second source stands in for the held end
        broad = replace(p, kind="gauss", centre=0.0, width=length, height=d.background)
        terms = [f.equation(lambda u, u_xx, x: u_xx - u + 2 * p(x) + broad(x))]
        truth = lambda x: 2 * screened(x, p) + screened(x, broad)
    else:
        terms = [f.equation(lambda u, u_xx, x: u_xx - u + 2 * p(x)), f.dirichlet(f.face(x=0), u=d.background)]
        truth = lambda x: 2 * screened(x, p) + (d.background - 2 * screened(0.0, p)) * np.exp(-x)
    reach = (-5 * length if whole else 0, p.centre + 5 * length)
    return Setup(f, terms, truth, {"x": [p.mark, (0.0, 1.0)]}, {"x": reach})
