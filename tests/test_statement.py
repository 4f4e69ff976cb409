"""Binding by name, and the errors for a wrong statement."""

import functools

import numpy as np
import pytest
import scipy.special
import sympy
import torch

import pinnkit as pk

BOX = pk.Box(x=(0, 1), t=(0, 1))
HEAT = pk.Equation(lambda u_t, u_xx: u_t - u_xx)


def untrained(problem, model=None):
    return pk.solve(problem, model, pk.Adam(0), progress=False)


def in_place(u, u_t):
    u += u_t
    return u


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (pk.Equation(lambda uxx: uxx), "Did you mean 'u_xx'.*on offer are: x, t, u"),
        (pk.Equation(lambda u_y: u_y), "Unknown parameter 'u_y'"),
        (pk.Equation(lambda u_xxxxx: u_xxxxx), "limit is 4"),
        (pk.Equation(lambda u, x: u[:, None] - x), r"shape \(N, N\)"),
        (pk.Equation(lambda u: u.mean()), r"must return \(N,\)"),
        (pk.Equation(lambda u: u - u.mean()), "couples points"),
        (pk.Equation(lambda u: u - u.roll(1)), "couples points"),
        (pk.Equation(lambda u: u.detach()), "differentiable"),
        (pk.Equation(lambda u: None), "returned NoneType"),
        (pk.Equation(in_place), "in place"),
        (pk.Equation(lambda u, x: torch.autograd.grad(u.sum(), x)[0]), "parameter named u_x"),
        (
            pk.Equation(lambda u, t: u + torch.autograd.grad(u, t.requires_grad_(), u, materialize_grads=True)[0]),
            "parameter named u_t",
        ),
        (pk.Equation(lambda u_n: u_n), "only on a boundary"),
        (pk.Equation(lambda u, x: u - torch.log(x - 0.5)), "NaN or infinity"),
        (pk.Equation(lambda u: u, points=0), "whole number"),
        (pk.Equation(lambda u: u, points=10**10), "whole number"),
        (pk.Equation(lambda u: u, points=[[2.0, 0.5]]), "outside"),
        (pk.Equation(lambda u: u, sampler={"y": pk.sampling.Sobol()}), "Unknown axis 'y'"),
        (pk.Dirichlet(u=0, on=BOX.face(x=3)), "holds no point"),
        (pk.Dirichlet(u=0, on=BOX.boundary.where(lambda x: x == 0.99)), "holds no point"),
        (pk.Dirichlet(v=0), "Unknown field 'v'"),
        (pk.Dirichlet(u=[1, 2]), "pk.Observations"),
        (pk.Initial(u=lambda x: np.sqrt(x - 0.5)), "NaN or infinity"),
        (pk.Initial(u=np.sin), "no named parameters"),
        (pk.Initial(u=lambda x: x[:, None] * x), r"shape \(N,\)"),
        (pk.Initial(u=lambda x: x / x.max()), "couples points"),
        (pk.Robin(u=(1, 2)), r"\(a, b, g\)"),
        (pk.Neumann(u=0, on=BOX.face(t=0)), "pk.Initial"),
        (pk.Initial(u=lambda x: np.exp(1j * x)), "complex"),
        (pk.Periodic("y"), "Unknown axis 'y'"),
    ],
)
def test_a_mistake_names_its_term_and_remedy_before_training(term, message):
    term.name = "suspect"
    with pytest.raises(pk.ProblemError, match=f"'suspect'.*{message}"):
        untrained(pk.Problem(BOX, ["u"], [HEAT, term]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["u", "v"], [HEAT]), "No term uses 'v'"),
        ((["u"], [HEAT], {"a": pk.Unknown(1)}), "No term uses 'a'"),
        ((["u", "x"], [HEAT]), "taken twice"),
        ((["u", pk.Field("k", ["y"])], [HEAT]), "Unknown axis 'y'"),
        ((["u"], [HEAT.function]), "pk.Equation"),
        ((["u"], [HEAT], {"a": 1.0}), "pk.Unknown"),
    ],
)
def test_mistakes_in_the_problem(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pk.Problem(BOX, *arguments)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pk.nn.MLP([3, 4, 1]), "first width"),
        (pk.nn.KAN([1, 4, 1]), "first width"),
        (pk.nn.MLP([2, 4, 2]), "last width"),
        (pk.nn.DualNetwork(v=pk.nn.MLP([2, 1])), r"one for each of \['u'\]"),
        (torch.nn.Sequential(torch.nn.Linear(2, 9), torch.nn.Dropout(), torch.nn.Linear(9, 1)), "dropout"),
        (torch.nn.Sequential(torch.nn.Linear(2, 9), torch.nn.ReLU(), torch.nn.Linear(9, 1)), "smooth"),
        (pk.nn.KAN([2, 3, 1], degree=1), "degree"),
    ],
)
def test_a_model_that_does_not_fit(model, message):
    with pytest.raises(ValueError, match=message):
        untrained(pk.Problem(BOX, ["u"], [HEAT]), model)


def test_each_kind_of_name_gets_its_value():
    box = pk.Box(r=(1, 2), theta=(0, 3), t=(0, 1))
    solution = untrained(pk.Problem(box, ["u"], [pk.Equation(lambda u: u)]))

    def expression(u_theta_theta, u_rr, lap_u, grad_u, u_r, u_n, normal, u_rt, u_t_r, scale=2):
        return (
            lap_u - u_rr - u_theta_theta,
            grad_u[:, 0] - u_r,
            u_n + u_r,
            normal[:, 0] + scale - 1,
            u_rt - u_t_r,
        )

    np.testing.assert_allclose(solution.evaluate(expression, r=1, theta=[0.5, 1], t=0.3), 0, atol=1e-12)


def test_a_vector_axis_arrives_as_a_matrix():
    problem = pk.Problem(pk.Box(x=[(0, 1)] * 3, t=(0, 1)), ["u"], [pk.Equation(lambda u, x: u - x.sum(dim=1))])
    solution, x = untrained(problem), np.random.default_rng(0).random((4, 5, 3))
    assert solution.predict(x=x, t=0.5)["u"].shape == (4, 5)
    step = np.array([0, 1e-6, 0])
    slope = (solution.predict(x=x + step, t=0.5)["u"] - solution.predict(x=x - step, t=0.5)["u"]) / 2e-6
    np.testing.assert_allclose(solution.evaluate("grad_u", x=x, t=0.5)[..., 1], slope, atol=1e-7)


def loss_of(term):
    torch.manual_seed(0)
    term.weight = 1
    loss = pk.Objective(pk.Problem(BOX, ["u"], [term]), pk.nn.MLP([2, 4, 1]).double(), scaling=False).loss()
    return float(loss.detach())


@pytest.mark.filterwarnings("error")
def test_numpy_and_torch_spell_the_same_terms():
    def with_numpy(u, u_x, x):
        return np.where(x > 0.5, 2.0, 1.0) * u_x + np.sin(u) - scipy.special.erf(x) * np.pi

    def with_torch(u, u_x, x, factor):
        return (1 + (x > 0.5)) * u_x + torch.sin(u) - torch.erf(x) * factor

    expected = loss_of(pk.Equation(functools.partial(with_torch, factor=torch.pi)))
    assert loss_of(pk.Equation(with_numpy)) == pytest.approx(expected, rel=1e-13)
    assert loss_of(pk.Initial(u=lambda x: np.cos(x))) == pytest.approx(loss_of(pk.Initial(u=lambda x: x.cos())))


def test_sympy_spells_the_same_terms():
    x, t = sympy.symbols("x t")
    u = sympy.Function("u")(x, t)
    flux = (sympy.sqrt(2) + sympy.sin(x) * u) * pk.symbolic.grad(u, x)
    symbolic = pk.Equation(sympy.Eq(u.diff(t), pk.symbolic.div(flux, x)))

    def by_hand(x, u, u_t, u_x, u_xx):
        return u_t - (2**0.5 + x.sin() * u) * u_xx - (x.cos() * u + x.sin() * u_x) * u_x

    assert loss_of(symbolic) == pytest.approx(loss_of(pk.Equation(by_hand)), rel=1e-13)
    assert loss_of(pk.Initial(u=sympy.exp(x) / 3)) == pytest.approx(loss_of(pk.Initial(u=lambda x: x.exp() / 3)))


def test_sympy_handles_laws_and_manufactured_sources():
    x = sympy.Symbol("x")
    u = sympy.Function("u")(x)
    k = sympy.Function("k")(u)
    operator = (k * u.diff(x)).diff(x)
    assert pk.symbolic.function(operator)(k=2.0, k_u=3.0, u_x=torch.tensor(5.0), u_x_x=7.0) == 2 * 7 + 3 * 25
    assert sympy.expand(pk.symbolic.manufactured(operator, {k: 1 + u, u: x**2})) == 2 + 6 * x**2
    with pytest.raises(ValueError, match="current point"):
        pk.symbolic.function(u - u.subs(x, 0))
