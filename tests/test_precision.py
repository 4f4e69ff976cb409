"""Numbers that a function turns into tensors keep double precision."""

import numpy as np
import pytest
import scipy.special
import sympy
import torch

import pinnkit as pk
from pinnkit.optim.compiled import Compiler

pytestmark = pytest.mark.usefixtures("small_networks")

# torch warns of its own internals when it first loads forward mode or the compiler.

LINE, X = pk.Box(x=(-1, 1)), np.array([-0.5, 0.25])


def filled(x):
    k = torch.zeros(len(x))
    k[x > 0] = 1.38
    return k


STEPS = [
    lambda x: torch.where(x > 0, 1.38, 0.0),
    lambda x: torch.where(x > 0, 1.38, other=0),
    lambda x: 1.38 * (x > 0),
    lambda x: (x > 0).float() * 1.38,
    lambda x: torch.where(x > 0, 138, 0) / 100,
    lambda x: torch.tensor([0, 1.38])[(x > 0).long()],
    lambda x: torch.full(x.shape, 1.38) * (x > 0),
    lambda x: np.float64(1.38) * (x > 0),
    lambda x: torch.stack([x > 0, x > 2], dim=1).to(x.dtype) @ torch.tensor([1.38, 1]),
]


def residual_of(*terms):
    """With u = 1."""
    network = torch.nn.Linear(1, 1).double()
    network.load_state_dict({"weight": torch.zeros(1, 1), "bias": torch.ones(1)})
    return pk.Objective(pk.Problem(LINE, ["u"], terms), network, scaling=False).residual().detach()


@pytest.mark.parametrize("step", [*STEPS, filled])
def test_in_a_residual_and_in_a_function_of_the_coordinates(step):
    equation = pk.Equation(lambda u, x: u - step(x), points=X, weight=2)
    condition = pk.Dirichlet(u=lambda x: step(torch.as_tensor(x)), points=[-1, 1], weight=2)
    np.testing.assert_allclose(residual_of(equation, condition), [1, -0.38, 1, -0.38], rtol=1e-14)
    assert torch.get_default_dtype() == torch.float32


def test_an_ordinary_residual_is_called_directly():
    residual = lambda u, x: u - torch.where(x > 0, x, 1.38)
    (constraint,) = pk.Problem(LINE, ["u"], [pk.Equation(residual)]).constraints
    assert constraint.parts[0].expressions[0].function is residual


def test_a_float32_network_can_be_called_inside_a_function():
    inner = torch.nn.Linear(2, 1).requires_grad_(False)
    source = lambda x: inner(torch.stack([x.float(), torch.ones(len(x))], dim=1))[:, 0]
    found = residual_of(pk.Equation(lambda u, x: u - source(x), points=X, weight=2))
    np.testing.assert_allclose(found, 1 - source(torch.tensor(X)), rtol=1e-6)


def test_a_compiled_step_keeps_the_precision_and_follows_special_functions():
    bessel = pk.symbolic.function(sympy.besselj(0, sympy.Symbol("z")))
    residual = lambda u, x: bessel(u) - torch.where(x > 0, 400.0, 1.38) + 1.38 * (x > 0)
    problem = pk.Problem(LINE, ["u"], [pk.Equation(residual, points=X, weight=2)])
    network, compiler = torch.nn.Linear(1, 1).double(), Compiler()
    objective = pk.Objective(problem, network, scaling=False)
    for _ in range(2):
        found, gradient = objective.differentiate(compiler)
        u = network(torch.tensor(X)[:, None])[:, 0].detach().numpy()
        expected = scipy.special.j0(u) - [1.38, 398.62]
        np.testing.assert_allclose(found, expected, rtol=1e-14)
        np.testing.assert_allclose(gradient, -2 * expected * scipy.special.j1(u) @ np.c_[X, [1, 1]], rtol=1e-12)
        network.bias.data += 0.5
    assert compiler.is_in_use


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda x: 1.38 * (x > 0), [0, 1.38]),
        (lambda x: torch.where(x == 0.25, 1.38, 0), [0, 1.38]),
        (lambda x: np.where(x != 0.25, 1.38, 0), [1.38, 0]),
        (lambda x: np.equal(0.25, x) / 3 + 1.38 * torch.ne(x, 0.25), [1.38, 1 / 3]),
    ],
)
def test_comparisons_in_a_transform_hold_before_and_after_saving(step, expected, tmp_path):
    field = pk.Field("u", transform=lambda u, x: step(x) + (x + 0.5) * (x - 0.25) * u)
    problem = pk.Problem(LINE, [field], [pk.Equation(lambda u_xx: u_xx)])
    solution = pk.solve(problem, stages=pk.Adam(0), progress=False)
    solution.save(tmp_path / "a.pinn")
    for own in (solution, pk.load(tmp_path / "a.pinn")):
        np.testing.assert_allclose(own.predict(x=X)["u"], expected, rtol=1e-15)
