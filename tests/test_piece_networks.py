"""`pk.nn.Pieces` as a module, its tree, and the points that are laid in it."""

import numpy as np
import pytest
import torch

import pinnkit as pk
from pinnkit.decomposition import spread_over
from pinnkit.derivatives import Jet, plan_for, propagate
from pinnkit.nn import HPKM, KAN, MLP, Partition, Pieces
from pinnkit.nn.sine_layer import _STEP, SineLayer

LOCAL = {
    "sines": lambda: None,
    "mlp": lambda: MLP([2, 4, 2]),
    "hybrid": lambda: HPKM(MLP([2, 3, 2]), KAN([2, 2], 3, 5)),
}


def random_partition(rng, width, splits=6):
    partition = Partition.grid((1,) * width)
    for _ in range(splits):
        pieces = np.flatnonzero(rng.random(len(partition)) < 0.7)
        axes = rng.integers(0, width, len(pieces))
        cuts = partition.cells[pieces, :, axes] @ [0.5, 0.5] + partition.sizes[pieces, axes] * rng.choice([0, 0.2])
        partition = partition.split(pieces, axes, cuts)
    return partition


def randomised(pieces):
    for parameter in pieces.double().parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return pieces


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_tree_finds_the_cells_and_neighbours_that_a_search_of_all_finds(width):
    rng = np.random.default_rng(width)
    partition, points = random_partition(rng, width), rng.uniform(-1, 1, (300, width))
    low, high = partition.cells.transpose(1, 0, 2)
    assert partition.is_sound and partition.sizes.prod(axis=1).sum() == pytest.approx(2**width)
    assert (partition.locate(points) == ((low < points[:, None]) & (points[:, None] < high)).all(2).argmax(1)).all()
    overlaps = np.minimum(high[:, None], high) > np.maximum(low[:, None], low)
    for axis in range(width):
        expected = (high[:, None, axis] == low[:, axis]) & np.delete(overlaps, axis, axis=2).all(axis=2)
        assert sorted(zip(*partition.neighbours(axis), strict=True)) == sorted(zip(*np.nonzero(expected), strict=True))


def test_the_frozen_layer_spans_plain_sine_units():
    x = torch.linspace(-1, 1, 40, dtype=torch.float64)[:, None]
    units = torch.cat([torch.sin(k * _STEP * x + (k + 1) % 2 * torch.pi / 2) for k in range(7)], dim=1)
    layer = SineLayer(1, 6)(x)
    assert torch.linalg.cond(layer) < 5
    assert torch.allclose(layer @ torch.linalg.lstsq(layer, units).solution, units, rtol=0, atol=1e-14)


@pytest.mark.parametrize("kind", LOCAL)
def test_jets_are_those_of_nested_autograd(kind):
    pieces = randomised(Pieces(random_partition(np.random.default_rng(0), 2, 3), LOCAL[kind](), outputs=2, degree=6))
    x, plan = (2 * torch.rand(30, 2, dtype=torch.float64) - 1).requires_grad_(), plan_for([(0, 0, 1, 1)], (0, 1))

    def derivative(index):
        out = pieces(x)[:, 1]
        for column in index:
            out = torch.autograd.grad(out.sum(), x, create_graph=True)[0][:, column]
        return out

    data = propagate(pieces, Jet.of_points(x.detach(), plan)).data[..., 1]
    expected = [*map(derivative, plan.indices), derivative((0, 0)) + derivative((1, 1))]
    assert torch.allclose(data, torch.stack(expected), rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("kind", LOCAL)
def test_the_sparse_jacobian_with_its_seams_is_that_of_autograd(kind):
    box = pk.Box(x=(0, 1), y=(0, 2))
    terms = [
        pk.Equation(lambda a, u, v, lap_u, v_xy, v_x: (lap_u + a * u * v, v_xy - v_x), points=40),
        pk.Periodic("x", points=6),
        pk.Robin(u=(1, "a", 0), on=box.face(y=0), points=6),
        pk.Mean("v", 1),
    ]
    problem = pk.Problem(box, ["u", "v"], terms, {"a": pk.Unknown(2.0)})
    objective = pk.Objective(problem, randomised(Pieces((2, 2), LOCAL[kind](), outputs=2, degree=3)))
    residual, jacobian = objective.linearise()
    weights = torch.randn_like(residual)
    expected = torch.autograd.grad(objective.residual(), list(objective.parameters()), weights)
    assert "seams" in objective.terms() and torch.allclose(residual, objective.residual())
    assert torch.allclose(jacobian.transposed_times(weights), torch.cat([own.flatten() for own in expected]))


def test_finer_pieces_and_more_units_keep_the_function():
    coarse = randomised(Pieces((2, 3), degree=9))
    fine = coarse.on(coarse.partition.split(np.array([0, 4]), 1, coarse.partition.cells[[0, 4], :, 1].mean(1)), 11)
    x = 2 * torch.rand(200, 2, dtype=torch.float64) - 1
    assert len(fine.partition) == 8 and torch.allclose(fine(x), coarse(x), rtol=0, atol=1e-4)


@pytest.mark.parametrize("shape", [pk.Disk((0.1, 0), 0.8), pk.Ball((0.1, 0, 0), 0.8)], ids=["disk", "ball"])
def test_a_tiny_box_on_a_curved_boundary_gets_its_points(shape):
    touch = shape.center + 0.8 * np.array([0.6, 0.8, 0])[: shape.dimension]
    boxes = np.array([[touch - half, touch + half] for half in (0.2, 1e-7)])
    spread = spread_over(shape.boundary, boxes, 8)
    assert 1 <= (spread.boxes == 1).sum() / 8 ** (shape.dimension - 1) < 8
    assert shape.boundary.contains(spread.points.coordinates).all()
    assert (np.abs(spread.points.coordinates - touch)[spread.boxes == 1] < 1.01e-7).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Pieces((2, 0)), "number of pieces along each axis"),
        (lambda: pk.Objective(pk.problems.poisson().problem, torch.nn.Sequential(Pieces((2,)))), "inside another"),
        (lambda: Pieces(4), "number of pieces along each axis"),
        (lambda: Pieces((2,) * 5), "up to 4 axes"),
        (lambda: Pieces((1000, 1000)), "at most"),
        (lambda: Pieces((2, 2), MLP), "must be a torch.nn.Module"),
        (lambda: Pieces((2, 2), degree=0), "degree= needs"),
        (lambda: pk.Objective(pk.problems.helmholtz().problem, Pieces((2,))), "have 1 axes, and need 2"),
        (lambda: pk.Objective(pk.problems.helmholtz().problem, Pieces((2, 2)), scaling=False), "scaling=True"),
    ],
)
def test_a_slip_is_named(make, words):
    with pytest.raises((ValueError, TypeError), match=words):
        make()
