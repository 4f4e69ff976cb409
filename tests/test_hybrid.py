"""The hybrid's ξ, and the KAN's grids and penalties."""

import numpy as np
import pytest
import torch

import pinnkit as pk

PROBLEM = pk.problems.sine_poisson(waves=1).problem


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def hybrid(xi=0.4, learn_xi=False, **options):
    return pk.nn.HPKM(pk.nn.MLP([1, 6, 1]), pk.nn.KAN([1, 2, 1], degree=4, **options), xi, learn_xi=learn_xi).double()


def solve(problem, model, stages=None, **options):
    return pk.solve(problem, model, stages, progress=False, **options)


def test_the_jacobian_covers_xi_penalties_and_refined_grids():
    model = hybrid(learn_xi=True, sparsity=0.1, smoothness=0.01)
    model.kan.refine(8)
    objective = pk.Objective(PROBLEM, model, rows=20)
    residual, jacobian = objective.linearise()
    rows = objective.residual()
    gradients = [torch.autograd.grad(row, list(objective.parameters()), retain_graph=True) for row in rows]
    torch.testing.assert_close(residual, rows.detach())
    torch.testing.assert_close(jacobian.dense(), torch.stack([torch.cat([g.flatten() for g in r]) for r in gradients]))
    torch.testing.assert_close(sum(objective.terms().values()), objective.loss())
    torch.testing.assert_close(objective.terms()["penalty"], model.kan.penalty())


@pytest.mark.parametrize("stage", [pk.Adam(30, lr=1.0), pk.LBFGS(10), pk.GaussNewton(5)])
def test_every_optimiser_moves_xi_and_keeps_it_in_range(stage):
    solution = solve(PROBLEM, hybrid(learn_xi=True), stage)
    path = solution.history["xi"]
    assert np.ptp(path) > 1e-4 and ((path >= 0) & (path <= 1)).all() and solution.network.xi == path[-1]


@pytest.mark.parametrize(("xi", "branch"), [(0, "mlp"), (1, "kan")])
def test_an_idle_branch_costs_nothing(xi, branch):
    model, stages = hybrid(xi), [pk.Adam(5), pk.LBFGS(3), pk.GaussNewton(3)]
    both, alone = solve(PROBLEM, model, stages), solve(PROBLEM, getattr(model, branch), stages)
    assert both.history[-1]["parameters"] == count(getattr(model, branch))
    np.testing.assert_array_equal(both.history["loss"], alone.history["loss"])


@pytest.mark.parametrize("xi", [0.0, 0.3])
@pytest.mark.parametrize(
    "transform", [None, lambda T, x: 300 + x * (2 - x) * T, lambda T, x: 300 + x * torch.exp(T / 300)]
)
def test_contributions_sum_to_a_field_with_built_in_conditions(transform, xi):
    terms = [pk.Equation(lambda T_xx: T_xx + 40), pk.Dirichlet(T=lambda x: 300 + x, exact=transform is None)]
    problem = pk.Problem(pk.Box(x=(0, 2)), [pk.Field("T", transform=transform)], terms)
    solution, x = solve(problem, hybrid(xi), pk.GaussNewton(3)), np.linspace(0, 2, 7)
    with torch.inference_mode():
        mlp, kan = (share["T"] for share in solution.contributions(x=x).values())
    np.testing.assert_allclose(mlp + kan, solution.predict(x=x)["T"], rtol=1e-13)
    assert kan[0] == pytest.approx(300 * xi) and kan.any() == bool(xi)


def test_contributions_sum_to_the_field():
    problem = pk.Problem(pk.Box(x=(0, 2)), ["T"], [pk.Equation(lambda T_xx: T_xx + 40), pk.Dirichlet(T=300)])
    solution, x = solve(problem, hybrid(), pk.GaussNewton(3)), np.linspace(0, 2, 6).reshape(2, 3)
    shares = solution.contributions(x=x)
    np.testing.assert_allclose(shares["mlp"]["T"] + shares["kan"]["T"], solution.predict(x=x)["T"], rtol=1e-13)
    with pytest.raises(ValueError, match="HPKM"):
        solve(problem, pk.nn.MLP([1, 3, 1]), pk.Adam(1)).contributions(x=x)


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5])
@pytest.mark.parametrize("follows_data", [False, True])
def test_refinement_keeps_the_function_inside_and_beyond_the_grid(degree, follows_data):
    kan, x = pk.nn.KAN([2, 3, 2], grid=3, degree=degree).double(), 3 * torch.randn(500, 2, dtype=torch.float64)
    before = kan(x)
    for grid in (6, 7, 30):
        kan.refine(grid, x[:100] if follows_data else None)
        assert count(kan) == 12 * (grid + degree + 2)
        torch.testing.assert_close(kan(x), before, rtol=0, atol=1e-12)
    assert (kan.layers[0].high > 1).all() == follows_data


def test_adaptation_covers_the_data_and_keeps_the_function_there():
    kan, x = pk.nn.KAN([2, 3, 1], grid=8).double(), 0.4 * torch.randn(2000, 2, dtype=torch.float64) + 0.7
    before = kan(x)
    kan.adapt(x)
    torch.testing.assert_close((kan.layers[0].low, kan.layers[0].high), (x.amin(0), x.amax(0)))
    assert (kan(x) - before).norm() < 1e-2 * before.norm()
    before = kan(x)
    kan.adapt(x, grid=50)
    assert (kan(x) - before).norm() < 1e-4 * before.norm()
    kan.adapt(torch.ones(5, 2), grid=4)
    assert kan(x).isfinite().all() and kan.layers[1].grid == 4


def test_a_refined_state_loads_into_a_new_network():
    kan, fresh, x = pk.nn.KAN([2, 3, 1]), pk.nn.KAN([2, 3, 1]), torch.randn(50, 2)
    kan.refine(12, x)
    fresh.load_state_dict(kan.state_dict())
    assert torch.equal(fresh(x), kan(x))


def test_edges_sum_to_the_layer():
    layer, x = pk.nn.KANLayer(3, 2), torch.randn(7, 3)
    torch.testing.assert_close(layer.edges(x).sum(dim=-1), layer(x))


def test_refining_from_3_to_200_cells_never_jumps():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 1000))
    exact = lambda x, y: np.exp(np.sin(np.pi * x) + y**2)
    problem = pk.Problem(pk.Box(x=(-1, 1), y=(-1, 1)), ["u"], [pk.Observations({"x": x, "y": y, "u": exact(x, y)})])
    solution = solve(problem, pk.nn.KAN([2, 1, 1], grid=3), pk.GaussNewton(40))
    for grid in (5, 10, 20, 50, 100, 200):
        refined = solve(problem, solution.model, [pk.RefineGrid(grid), pk.GaussNewton(0)])
        np.testing.assert_allclose(refined.predict(x=x, y=y)["u"], solution.predict(x=x, y=y)["u"], atol=1e-11)
        solution = solve(problem, refined.model, pk.GaussNewton(8))
    assert solution.network.layers[0].grid == 200
    assert pk.problems.Case(problem, {"u": exact}).error(solution) < 1e-4
    doubled = pk.problems.Case(problem, {"u": lambda x, y, factor=2: factor * exact(x, y)})
    assert doubled.error(solution) == pytest.approx(0.5, abs=1e-4)


def test_a_regrid_without_a_kan_fails_before_training():
    with pytest.raises(ValueError, match="needs a model with a KAN"):
        solve(PROBLEM, pk.nn.MLP([1, 4, 1]), [pk.Adam(10**9), pk.AdaptGrid()])


def test_the_smoothness_penalty_is_the_integral_of_the_squared_curvature():
    layer = pk.nn.KANLayer(1, 1, grid=100, smoothness=0.5).double()
    layer.coefficients.data[:] = torch.sin(3 * torch.linspace(-1.02, 1.02, 103))
    assert layer.penalty().item() == pytest.approx(0.5 * 81 * (1 - np.sin(6) / 6), rel=0.02)


def test_sparsity_switches_off_an_input_that_does_not_matter():
    x, y, noise = np.random.default_rng(0).uniform(-1, 1, (3, 300))
    readings = pk.Observations({"x": x, "y": y, "u": np.sin(3 * x) + 0.1 * noise}, weight=1)
    problem = pk.Problem(pk.Box(x=(-1, 1), y=(-1, 1)), ["u"], [readings])
    sizes = []
    for sparsity in (0, 0.01):
        solution = solve(problem, pk.nn.KANLayer(2, 1, sparsity=sparsity), pk.GaussNewton(60))
        sizes.append(solution.network.edges(solution.network_inputs()).detach().std(dim=0)[0])
    assert sizes[1][0] > 0.9 and sizes[1][1] < 0.05 * sizes[0][1]


@pytest.mark.parametrize("family", ["kan", "hybrid"])
def test_solve_builds_splines_that_suit_a_fourth_order_equation(family):
    terms = [pk.Equation(lambda u_xxxx: u_xxxx - 24), pk.Dirichlet(u=0, u_x=0)]
    solution = solve(pk.Problem(pk.Box(x=(0, 1)), ["u"], terms), family, tolerance=1e-5)
    assert {m.degree for m in solution.network.modules() if isinstance(m, pk.nn.KANLayer)} == {7}
    assert solution.predict(x=0.5)["u"] == pytest.approx(1 / 16, rel=1e-4)


def test_a_degree_below_the_order_is_refused():
    with pytest.raises(pk.ProblemError, match="splines of degree 1"):
        solve(PROBLEM, pk.nn.HPKM(pk.nn.MLP([1, 4, 1]), pk.nn.KAN([1, 2, 1], degree=1), xi=1e-3))
