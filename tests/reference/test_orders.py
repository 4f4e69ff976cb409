"""Each solver converges at its own order under each kind of condition."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.reference import chebyshev, crank_nicolson, finite_differences

PI = np.pi
KINDS = ["dirichlet", "neumann", "robin", "periodic", "equation", "parts"]


def error(result, exact, field="u"):
    """Relative L2 error between the nodes, so that interpolation is tested too."""
    domain = result.problem.domain
    points = domain.low + (domain.high - domain.low) * np.random.default_rng(1).random((3000, len(domain.low)))
    coordinates = domain.axes.split(points)
    truth = exact(*coordinates.values())
    return np.linalg.norm(result.predict(**coordinates)[field] - truth) / np.linalg.norm(truth)


def assert_second_order(solver, problem, exact, n):
    errors = []
    for size in (n, 2 * n + 1):
        options = {"steps": size + 1} if solver is crank_nicolson else {}
        errors.append(error(solver(problem, size, **options), exact))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)


def assert_spectral(problem, exact, n=20, bound=1e-9):
    coarse, fine = (error(chebyshev(problem, size), exact) for size in (n // 4 + 1, n))
    assert fine < min(bound, 1e-3 * coarse)


def wave(x, s):
    return np.sin(2 * PI * x + 1) * np.exp(-s)


def conditions(kind, box, second):
    """Conditions on both ends of x that `wave` meets. `second` names its other axis."""

    def of(function):
        return (lambda x, y: function(x, y)) if second == "y" else (lambda x, t: function(x, t))

    outward = lambda x, s: (2 * x - 1) * 2 * PI * np.cos(2 * PI * x + 1) * np.exp(-s)
    ends = [box.face(x=0), box.face(x=1)]
    if kind == "periodic":
        return [pk.Periodic("x")]
    if kind == "parts":
        neumann = pk.Neumann(u=of(outward), on=ends[1])
        if second == "t":
            return [pk.Dirichlet(u=of(wave), on=ends[0]), neumann]
        # Either half's data would be wrong on the other half.
        lower = pk.Dirichlet(u=lambda x, y: wave(x, y) + (y > 0.51), on=ends[0].where(lambda y: y < 0.5))
        upper = pk.Dirichlet(u=lambda x, y: wave(x, y) + (y < 0.49), on=ends[0].where(lambda y: y > 0.5))
        return [lower, upper, neumann]
    if kind == "equation":
        law = lambda u, u_x: u_x * np.sin(1) - 2 * PI * np.cos(1) * u
        return [pk.Dirichlet(u=of(wave), on=ends[0]), pk.Equation(law, on=ends[1])]
    term, value = {
        "dirichlet": (pk.Dirichlet, of(wave)),
        "neumann": (pk.Neumann, of(outward)),
        "robin": (pk.Robin, (3, 1, of(lambda x, s: 3 * wave(x, s) + outward(x, s)))),
    }[kind]
    return [term(u=value, on=end) for end in ends]


def steady(kind):
    box = pk.Box(x=(0, 1), y=(0, 1))
    equation = pk.Equation(lambda x, y, lap_u: lap_u - (1 - 4 * PI**2) * wave(x, y))
    others = [pk.Dirichlet(u=lambda x, y: wave(x, y), on=box.face(y=end)) for end in (0, 1)]
    return pk.Problem(box, terms=[equation, *others, *conditions(kind, box, "y")])


def unsteady(kind):
    box = pk.Box(x=(0, 1), t=(0, 1))
    terms = [pk.Equation(lambda u_t, u_xx: u_t - u_xx / (4 * PI**2)), pk.Initial(u=lambda x: wave(x, 0))]
    return pk.Problem(box, terms=terms + conditions(kind, box, "t"))


@pytest.mark.parametrize("kind", KINDS)
def test_finite_differences(kind):
    assert_second_order(finite_differences, steady(kind), wave, 79)


@pytest.mark.parametrize("kind", KINDS)
def test_crank_nicolson(kind):
    assert_second_order(crank_nicolson, unsteady(kind), wave, 79)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("problem", [steady, unsteady])
def test_chebyshev(problem, kind):
    if kind == "periodic":  # three Fourier modes are exact, so only the other axis shows a rate
        errors = [error(chebyshev(problem(kind), n), wave) for n in (3, 14)]
        assert errors[1] < min(1e-12, 1e-6 * errors[0])
    else:
        assert_spectral(problem(kind), wave)


LINE, SQUARE, STRIP = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1)), pk.Box(x=(0, 1), t=(0, 1))
growth = lambda x: np.exp(2 * x)
slope = lambda x: 2 * np.exp(2 * x)
sheet = lambda x, y: np.exp(x + 2 * y)
travelling = lambda x, t: np.sin(3 * (x - t))

STEADY = {
    "first order, both ends": (LINE, growth, [lambda u, u_x: u_x - 2 * u, pk.Dirichlet(u=growth)]),
    "third order": (
        LINE,
        growth,
        [lambda u, u_xxx: u_xxx - 8 * u, pk.Dirichlet(u=growth), pk.Dirichlet(u_x=2, on=LINE.face(x=0))],
    ),
    "fourth order": (LINE, growth, [lambda u, u_xxxx: u_xxxx - 16 * u, pk.Dirichlet(u=growth, u_x=slope)]),
    "two conditions at one end": (
        LINE,
        growth,
        [lambda u, u_xx: u_xx - 4 * u, pk.Dirichlet(u=1, u_x=2, on=LINE.face(x=0))],
    ),
    "a condition between the nodes": (
        LINE,
        growth,
        [lambda u, u_xx: u_xx - 4 * u, *(pk.Dirichlet(u=growth, on=LINE.face(x=x)) for x in (0, 0.7))],
    ),
    "nonlinear": (LINE, growth, [lambda u, u_x, u_xx: u * u_xx - u_x**2, pk.Dirichlet(u=growth)]),
    "mixed derivative": (SQUARE, sheet, [lambda u, lap_u, u_xy: lap_u + u_xy - 7 * u, pk.Dirichlet(u=sheet)]),
    "gradient": (
        SQUARE,
        sheet,
        [lambda u, lap_u, grad_u: u * lap_u - (grad_u**2).sum(dim=1), pk.Dirichlet(u=sheet)],
    ),
    "plate": (
        SQUARE,
        sheet,
        [
            lambda u, u_xxxx, u_xxyy, u_yyyy: u_xxxx + 2 * u_xxyy + u_yyyy - 25 * u,
            pk.Dirichlet(u=sheet),
            pk.Neumann(u=lambda x, y, normal: sheet(x, y) * (normal[:, 0] + 2 * normal[:, 1])),
        ],
    ),
    "pinned Neumann": (
        SQUARE,
        sheet,
        [
            lambda x, y, lap_u: lap_u - 5 * sheet(x, y),
            pk.Neumann(u=lambda x, y, normal: sheet(x, y) * (normal[:, 0] + 2 * normal[:, 1])),
            pk.Dirichlet(u=sheet, on=SQUARE.face(x=0.3, y=0.4)),
        ],
    ),
}
UNSTEADY = {
    "advection, both ends": [lambda u_t, u_x: u_t + u_x, pk.Dirichlet(u=travelling)],
    "advection, inflow": [lambda u_t, u_x: u_t + u_x, pk.Dirichlet(u=travelling, on=STRIP.face(x=0))],
    "wave": [
        lambda u_tt, u_xx: u_tt - u_xx,
        pk.Initial(u_t=lambda x: -3 * np.cos(3 * x)),
        pk.Dirichlet(u=travelling),
    ],
    "nonlinear, varying in time": [
        lambda x, t, u, u_t, u_x, u_xx: u_t + u_x - (1 + t) * (u_xx + 9 * u) + u**3 - travelling(x, t) ** 3,
        pk.Dirichlet(u=travelling),
    ],
    "linear, varying in time": [
        lambda t, u, u_t, u_x, u_xx: u_t + u_x - (1 + t) / 9 * (u_xx + 9 * u),
        pk.Dirichlet(u=travelling),
    ],
}


@pytest.mark.parametrize("name", STEADY)
def test_steady_forms(name):
    box, exact, (equation, *terms) = STEADY[name]
    problem = pk.Problem(box, terms=[pk.Equation(equation), *terms])
    assert_second_order(
        finite_differences, problem, exact, 47 if box is SQUARE else 2047 if problem.order("u") == 1 else 255
    )
    assert_spectral(problem, exact, 14)


@pytest.mark.parametrize("name", UNSTEADY)
def test_unsteady_forms(name):
    equation, *terms = UNSTEADY[name]
    problem = pk.Problem(STRIP, terms=[pk.Equation(equation), pk.Initial(u=travelling), *terms])
    assert_second_order(crank_nicolson, problem, travelling, 63)
    assert_spectral(problem, travelling, 16)


def test_first_order_system():
    terms = [pk.Equation(lambda u, v, u_x, v_x: (u_x - v, v_x - 4 * u)), pk.Dirichlet(u=growth)]
    problem = pk.Problem(LINE, ["u", "v"], terms)
    assert_second_order(finite_differences, problem, growth, 127)
    assert error(chebyshev(problem, 16), slope, "v") < 1e-12


def test_flux_form_with_values_on_some_faces_and_fluxes_on_others():
    def laws(u, p, q, u_x, u_y, p_x, q_y):
        return p - u_x, q - u_y, p_x + q_y - 5 * u

    terms = [pk.Equation(laws), pk.Dirichlet(u=sheet, on=SQUARE.face(y=0))]
    terms += [pk.Dirichlet(p=sheet, on=SQUARE.face(x=end)) for end in (0, 1)]
    terms += [pk.Dirichlet(q=lambda x, y: 2 * sheet(x, y), on=SQUARE.face(y=1))]
    assert error(chebyshev(pk.Problem(SQUARE, ["u", "p", "q"], terms), 12), sheet, "p") < 1e-9


def test_a_field_with_no_time_derivative_follows_the_other():
    terms = [
        pk.Equation(lambda u_t, w, u_xx: (u_t - w / (4 * PI**2), w - u_xx)),
        pk.Initial(u=lambda x: wave(x, 0)),
        pk.Periodic("x"),
    ]
    problem = pk.Problem(STRIP, ["u", "w"], terms)
    assert_second_order(crank_nicolson, problem, wave, 63)
    assert error(crank_nicolson(problem, 127, 64), lambda x, t: -4 * PI**2 * wave(x, t), "w") < 1e-3


def test_three_axes():
    exact = lambda x, y, t: np.sin(x + 1) * np.cos(y) * np.exp(-2 * t)
    terms = [pk.Equation(lambda u_t, lap_u: u_t - lap_u), pk.Initial(u=exact), pk.Dirichlet(u=exact)]
    problem = pk.Problem(pk.Box(x=(0, 2), y=(0, 2), t=(0, 0.5)), terms=terms)
    assert_second_order(crank_nicolson, problem, exact, 19)
    assert error(chebyshev(problem, 8), exact) < 1e-8

    bump = lambda x: np.sin(PI * x).prod(axis=1)
    poisson = pk.Equation(lambda x, lap_u: lap_u + 3 * PI**2 * torch.sin(PI * x).prod(dim=1))
    cube = pk.Problem(pk.Box(x=[(0, 1)] * 3), terms=[poisson, pk.Dirichlet(u=0)])
    nodes = np.full((1, 3), 0.5)
    gaps = [finite_differences(cube, n).predict(x=nodes)["u"] - bump(nodes) for n in (7, 15)]
    assert np.log2(gaps[0] / gaps[1]) == pytest.approx(2, abs=0.1)
