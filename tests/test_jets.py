"""Jets and Jacobians against nested autograd."""

import numpy as np
import pytest
import torch
from torch import nn

import pinnkit as pk
from pinnkit.derivatives import functions
from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import propagate
from pinnkit.derivatives.plan import plan_for

# torch warns of its own internals when it first loads forward mode or the compiler.


class Foreign(nn.Module):
    """A module with no jet rule, and a layer that it uses twice."""

    def __init__(self, inputs=3, outputs=2):
        super().__init__()
        self.first, self.shared, self.last = nn.Linear(inputs, 4), nn.Linear(4, 4), nn.Linear(4, outputs)

    def forward(self, x):
        hidden = torch.sin(self.first(x))
        return self.last(self.shared(torch.tanh(self.shared(hidden))) * hidden)


class Rescaled(pk.nn.MLP):
    def forward(self, x):
        return super().forward(x) * x[:, :1]


class Squeezed(Foreign):
    def forward(self, x):
        return super().forward(x).squeeze()


def shared_layer():
    layer = nn.Linear(4, 4, bias=False)
    return nn.Sequential(nn.Linear(3, 4), nn.SiLU(), layer, nn.Tanh(), layer, nn.Softplus(), nn.Linear(4, 2))


NETWORKS = {
    "tanh": lambda: pk.nn.MLP([3, 5, 4, 2]),
    "mixed": lambda: pk.nn.MLP([3, 4, 4, 4, 4, 2], [torch.sin, "gelu", nn.Softplus, nn.Sigmoid()]),
    "kan": lambda: pk.nn.KAN([3, 3, 2], grid=4, degree=5),
    "narrow kan": lambda: pk.nn.KAN([3, 2, 2], degree=4, grid_range=(-0.5, 0.5)),
    "hpkm": lambda: pk.nn.HPKM(mlp=pk.nn.MLP([3, 4, 2]), kan=pk.nn.KAN([3, 2, 2], degree=4), xi=0.3),
    "dual": lambda: pk.nn.DualNetwork(u=pk.nn.KAN([3, 2, 1], degree=4), v=Foreign(outputs=1)),
    "foreign": Foreign,
    "squeezed": Squeezed,
    "squeezed dual": lambda: pk.nn.DualNetwork(u=Squeezed(outputs=1), v=Squeezed(outputs=1)),
    "subclass": lambda: Rescaled([3, 4, 2]),
    "sequential": shared_layer,
}


def nested(values, points, index):
    for column in index:
        if not values.requires_grad:
            return torch.zeros_like(values)
        values = torch.autograd.grad(values.sum(), points, create_graph=True, materialize_grads=True)[0][:, column]
    return values


@pytest.mark.parametrize("name", NETWORKS)
def test_every_channel_matches_nested_autograd(name):
    network, points = NETWORKS[name]().double(), 2.4 * torch.rand(6, 3, dtype=torch.float64) - 1.2
    plan = plan_for([(0, 0, 0, 0), (0, 1, 1, 2)], laplacian=(2, 0))
    with torch.no_grad():
        channels = propagate(network, Jet.of_points(points, plan)).data[..., 1]
    values = network(points.requires_grad_())[:, 1]
    for index, channel in plan.channel.items():
        torch.testing.assert_close(channels[channel], nested(values, points, index), rtol=1e-10, atol=1e-10)
    laplacian = nested(values, points, (0, 0)) + nested(values, points, (2, 2))
    torch.testing.assert_close(channels[-1], laplacian, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", NETWORKS)
def test_jacobian_and_gradient_match_nested_autograd(name):
    def system(u, v, u_t, lap_v, u_xxyt, grad_u, a, x):
        return u_t + a * v * lap_v, u_xxyt * u - grad_u[:, 1] * x

    points = torch.rand(4, 3, dtype=torch.float64) * torch.tensor([2.0, 1, 0.5])
    terms = [pk.Equation(system, points=points, weight=4)]
    box = pk.Box(x=(0, 2), y=(0, np.inf), t=(0, 0.5))
    problem = pk.Problem(box, ["u", pk.Field("v", positive=True)], terms, {"a": pk.Unknown(2, bounds=(1, 5))})
    objective = pk.Objective(problem, NETWORKS[name]().double())
    residual, jacobian = objective.linearise()

    u, v = objective.model(points.requires_grad_()).T
    lap_v = nested(v, points, (0, 0)) + nested(v, points, (1, 1))
    grad_u = torch.stack([nested(u, points, (column,)) for column in (0, 1)], dim=1)
    derivatives = nested(u, points, (2,)), lap_v, nested(u, points, (0, 0, 1, 2)), grad_u
    expected = torch.cat(system(u, v, *derivatives, objective.model.constants["a"](), points[:, 0]))

    def gradient(value):
        parts = torch.autograd.grad(value, list(objective.parameters()), retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    rows = torch.stack([gradient(row) for row in expected])
    torch.testing.assert_close(residual, expected, rtol=1e-9, atol=1e-10)
    torch.testing.assert_close(jacobian.dense(), rows, rtol=1e-9, atol=1e-11 * float(rows.abs().max()))
    torch.testing.assert_close(gradient(objective.loss()), 2 * rows.T @ expected, rtol=1e-8, atol=1e-8)


def test_jacobian_of_conditions_laws_and_readings_matches_autograd_on_the_residual():
    box = pk.Box(x=(0, 1), y=(0, 1))
    terms = [
        pk.Equation(lambda k, k_x, k_u, lap_k, u_xx, q: k * u_xx + k_x + k_u * lap_k + q, points=3),
        pk.Periodic("x", points=2),
        pk.Robin(u=(2, lambda k: k, lambda x, a: a * x), points=2),
        pk.Observations({"y": [0.2, 0.4], "q": [1, 2]}, sigma=[0.1, 0.3]),
    ]
    fields = ["u", pk.Field("k", ["u"], positive=True), pk.Field("q", ["y"])]
    model = pk.nn.DualNetwork(u=pk.nn.MLP([2, 3, 1]), k=pk.nn.MLP([1, 3, 1]), q=pk.nn.KAN([1, 1])).double()
    objective = pk.Objective(pk.Problem(box, fields, terms, {"a": pk.Unknown(3)}), model)
    parameters = list(objective.parameters())
    rows = [
        torch.cat(
            [g.flatten() for g in torch.autograd.grad(row, parameters, retain_graph=True, materialize_grads=True)]
        )
        for row in objective.residual()
    ]
    torch.testing.assert_close(objective.linearise()[1].dense(), torch.stack(rows), rtol=1e-10, atol=1e-12)


def test_a_law_has_partial_derivatives_in_the_state_and_total_ones_in_space():
    problem = pk.Problem(pk.Box(x=(0, 1)), ["u", pk.Field("k", ["u"])], [pk.Equation(lambda k, u_x: k - u_x)])
    model = pk.nn.DualNetwork(u=pk.nn.MLP([1, 4, 1]), k=pk.nn.MLP([1, 4, 1]))
    solution = pk.solve(problem, model, pk.Adam(0), progress=False)
    x = torch.linspace(0, 1, 5, dtype=torch.float64)[:, None].requires_grad_()
    u, k = solution.model(x).T
    k_xx, k_u = solution.evaluate(lambda k_xx, k_u: (k_xx, k_u), x=x[:, 0])
    np.testing.assert_allclose(k_xx, nested(k, x, (0, 0)).detach(), atol=1e-12)
    np.testing.assert_allclose(k_u, (nested(k, x, (0,)) / nested(u, x, (0,))).detach(), atol=1e-10)
    np.testing.assert_allclose(solution.law("k", u=u), k.detach(), atol=1e-13)


@pytest.mark.parametrize("name", ["tanh", "sine", "exp", "sigmoid", "softplus", "silu", "gaussian", "gelu", "arctan"])
def test_activation_derivatives_to_fifth_order(name):
    function, z = getattr(functions, name), torch.linspace(-4, 4, 20, dtype=torch.float64)[:, None]
    with torch.no_grad():
        derivatives = function(z[:, 0], 5)
    values = function(z.requires_grad_()[:, 0], 0)[0]
    for order, derivative in enumerate(derivatives):
        torch.testing.assert_close(derivative, nested(values, z, (0,) * order), rtol=1e-10, atol=1e-11)


class Standardised(nn.Module):
    """Normalisation over each group, from its definition."""

    def __init__(self, groups, weight=1, bias=0):
        super().__init__()
        self.groups, self.weight, self.bias = groups, weight, bias

    def forward(self, x):
        x = x.unflatten(1, (self.groups, -1))
        variance = (x**2).mean(-1, keepdim=True) - x.mean(-1, keepdim=True) ** 2
        return ((x - x.mean(-1, keepdim=True)) / (variance + 1e-5).sqrt()).flatten(1) * self.weight + self.bias


@pytest.mark.parametrize(
    ("layer", "groups"),
    [
        (nn.LayerNorm(8), 1),
        (nn.GroupNorm(2, 8), 2),
        (nn.Sequential(nn.Unflatten(1, (2, 4)), nn.InstanceNorm1d(2), nn.Flatten()), 2),
    ],
)
def test_normalisation_layers_match_nested_autograd_on_their_definition(layer, groups):
    first, last = nn.Linear(1, 8), nn.Linear(8, 1)
    network = nn.Sequential(first, layer, nn.Tanh(), last).double()
    defined = Standardised(groups, *(nn.init.normal_(parameter) for parameter in layer.parameters()))
    points = torch.rand(5, 1, dtype=torch.float64)
    term = pk.Equation(lambda u_xx, u_xxx: u_xx + u_xxx, points=points, weight=5)
    objective = pk.Objective(pk.Problem(pk.Box(x=(0, 1)), ["u"], [term]), network, scaling=False)
    residual, jacobian = objective.linearise()

    u = last(defined(first(points.requires_grad_())).tanh())[:, 0]
    expected = nested(u, points, (0, 0)) + nested(u, points, (0, 0, 0))
    rows = [torch.autograd.grad(r, [*network.parameters()], None, True, materialize_grads=True) for r in expected]
    torch.testing.assert_close(residual, expected, rtol=1e-9, atol=1e-10)
    torch.testing.assert_close(jacobian.dense(), torch.stack([torch.cat([g.flatten() for g in row]) for row in rows]))


BEAM = pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(lambda u_xx: u_xx - 2), pk.Dirichlet(u=lambda x: x**2)])


def test_rounding_in_a_wide_float32_network_is_not_taken_for_a_kink():
    torch.manual_seed(10)
    assert pk.Objective(BEAM, pk.nn.MLP([1, 460, 460, 1])).loss().isfinite()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("widths", "activation"), [([460, 460], nn.ReLU), ([4], nn.ReLU), ([20], nn.LeakyReLU)])
def test_a_network_with_kinks_is_refused(widths, activation, dtype):
    with pytest.raises(pk.ProblemError, match="not that smooth"):
        pk.Objective(BEAM, pk.nn.MLP([1, *widths, 1], activation).to(dtype))


def test_a_module_that_squeezes_its_output_trains_and_predicts_at_one_point():
    solution = pk.solve(BEAM, Squeezed(1, 1), pk.GaussNewton(25), progress=False)
    assert solution.predict(x=0.5)["u"] == pytest.approx(0.25, abs=1e-3)
    assert solution.evaluate("u_x", x=0.5) == pytest.approx(1, abs=1e-2)
