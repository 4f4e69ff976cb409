import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline

import pinnkit as pk
from pinnkit.nn.splines import Splines, continued


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_parameter_counts():
    mlp, kan = pk.nn.MLP([1, 20, 20, 1]), pk.nn.KAN([1, 30, 30, 1])
    assert (count(mlp), count(kan), count(pk.nn.HPKM(mlp=mlp, kan=kan, xi=0.3))) == (481, 9600, 10_081)
    assert (count(pk.nn.MLP([2, 20, 20, 20, 1])), count(pk.nn.KAN([2, 5, 5, 1]))) == (921, 400)
    assert count(pk.nn.KANLayer(3, 4, grid=7, degree=2)) == 3 * 4 * (7 + 2 + 2)


@pytest.mark.parametrize(("grid", "degree"), [(1, 0), (3, 1), (4, 2), (5, 3), (7, 5), (200, 3), (3, 9)])
def test_splines_and_their_derivatives_match_scipy_inside_and_beyond_the_grid(grid, degree):
    x, order = np.random.default_rng(grid).uniform(-12, 12, 400), min(degree, 4)
    basis = torch.stack(Splines.uniform(1, grid, degree, -1, 2)(torch.tensor(x)[:, None], order))[:, :, 0]
    # SciPy's spline on a longer grid, with the outer coefficients repeated, is one that levels off.
    extra, coefficients = 5 * grid + degree, np.random.default_rng(0).standard_normal(grid + degree)
    knots = -1 + 3 / grid * np.arange(-degree - extra, grid + degree + extra + 1)
    spline = BSpline(knots, np.pad(coefficients, extra, "edge"), degree)
    for n in range(order + 1):
        np.testing.assert_allclose(basis[n, :, :-1].numpy() @ coefficients, spline(x, n), atol=1e-11 * grid**n)


@pytest.mark.parametrize("degree", [0, 1, 3, 5, 7])
def test_splines_on_uneven_knots_match_scipy(degree):
    rng, order = np.random.default_rng(degree), min(degree, 4)
    knots, x = rng.uniform(0.1, 1, (2, 7 + 2 * degree)).cumsum(axis=1), rng.uniform(-3, 16, (400, 2))
    basis, coefficients = Splines(knots, degree)(torch.tensor(x), order), rng.standard_normal(6 + degree)
    for column in range(2):
        spline = BSpline(continued(knots[column], 200), np.pad(coefficients, 200, "edge"), degree)
        for n in range(order + 1):
            found = basis[n][:, column, :-1].numpy() @ coefficients
            np.testing.assert_allclose(found, spline(x[:, column], n), atol=1e-12 * 10**n)


def test_an_edge_is_silu_plus_a_spline():
    layer, x = pk.nn.KANLayer(1, 1, grid=4, degree=3).double(), np.linspace(-1, 1, 17)
    with torch.no_grad():
        layer.spline_weight.fill_(0.7)
        spline = BSpline(np.arange(-3, 8) / 2 - 1, layer.coefficients[0, 0], 3)
        expected = float(layer.base_weight) * x / (1 + np.exp(-x)) + 0.7 * spline(x)
        np.testing.assert_allclose(layer(torch.tensor(x)[:, None])[:, 0], expected, atol=1e-14)


@pytest.mark.parametrize("xi", [0, 0.3, 1])
def test_the_hybrid_mixes_its_branches(xi):
    mlp, kan, x = pk.nn.MLP([2, 4, 1]), pk.nn.KAN([2, 3, 1]), torch.rand(3, 5, 2)
    torch.testing.assert_close(pk.nn.HPKM(mlp=mlp, kan=kan, xi=xi)(x), xi * kan(x) + (1 - xi) * mlp(x))


def test_a_dual_network_joins_outputs_in_order():
    u, k, x = pk.nn.MLP([2, 4, 1]), torch.nn.Linear(2, 1), torch.rand(5, 2)
    torch.testing.assert_close(pk.nn.DualNetwork(u=u, k=k)(x), torch.cat([u(x), k(x)], dim=1))


def test_a_wider_network_absorbs_a_narrower_one():
    small, large, x = pk.nn.MLP([2, 4, 3, 2], "sine"), pk.nn.MLP([2, 7, 6, 2], "sine"), torch.rand(9, 2)
    large.absorb(small)
    torch.testing.assert_close(large(x), small(x))


def test_a_generator_leaves_the_global_random_state_alone():
    state = torch.get_rng_state()
    pk.nn.MLP([2, 4, 1], generator=torch.Generator())
    pk.nn.KAN([2, 4, 1], generator=torch.Generator())
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pk.nn.MLP([2]), "widths"),
        (lambda: pk.nn.MLP([2, 0, 1]), "widths"),
        (lambda: pk.nn.MLP([2, 3, 1], "relu"), "Choose from tanh"),
        (lambda: pk.nn.KAN([2, 1], grid=0), "grid"),
        (lambda: pk.nn.HPKM(pk.nn.MLP([1, 1]), pk.nn.KAN([1, 1]), xi=1.5), r"\[0, 1\]"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
