"""Shapes against known areas and the divergence theorem."""

from math import inf, pi, sqrt

import numpy as np
import pytest

import pinnkit as pk
from pinnkit.checks.conditions import missing_condition
from pinnkit.geometry.clipping import clip
from pinnkit.sampling.drawing import Drawer

SQUARE, HOLE, TIME = pk.Box(x=(0, 1), y=(0, 1)), pk.Disk((0.5, 0.5), 0.25), pk.Box(t=(0, 2))
CUBE = SQUARE * pk.Box(z=(0, 1))
PLANE = pk.Box(x=(-inf, inf), y=(-inf, inf))
ELL = SQUARE - pk.Box(y=(0.5, 1), x=(0.5, 1))
LOWER, UPPER = pk.Box(x=(0, 1), y=(0, 0.1 + 0.2)), pk.Box(x=(0, 1), y=(0.3, 1))
LENS = 2 * pi / 3 - sqrt(3) / 2
# Each domain with its volume and the size of its boundary.
SHAPES = {
    "disk": (pk.Disk((1, 2), 3), 9 * pi, 6 * pi),
    "clockwise closed triangle": (pk.Polygon([(0, 0), (0, 3), (4, 0), (0, 0)]), 6, 12),
    "plate": (SQUARE - HOLE, 1 - pi / 16, 4 + pi / 2),
    "ell": (ELL, 0.75, 4),
    "stack": (LOWER | UPPER, 1, 4),
    "lens": (pk.Disk() & pk.Disk((1, 0)), LENS, 4 * pi / 3),
    "two disks": (pk.Disk() | pk.Disk((0, 1), axes=("y", "x")), 2 * pi - LENS, 8 * pi / 3),
    "tangent": (SQUARE - pk.Disk((0.5, 0.5), 0.5), 1 - pi / 4, 4 + pi),
    "refilled": ((SQUARE - HOLE) | HOLE, 1, 4),
    "thin ring": (pk.Disk() - pk.Disk(radius=0.999), pi * (1 - 0.999**2), 2 * pi * 1.999),
    "micro": (pk.Box(x=(0, 2e-6), y=(0, 2e-6)) - pk.Disk(radius=1e-6), (4 - pi / 4) * 1e-12, (6 + pi / 2) * 1e-6),
    "far": (pk.Disk((1e3, 1e3)) & pk.Box(x=(1e3, 2e3), y=(0, 2e3)), pi / 2, pi + 2),
    "ball": (pk.Ball((1, 0, 0), 2), 32 * pi / 3, 16 * pi),
    "cylinder": (pk.Box(z=(0, 3)) * pk.Disk(), 3 * pi, 8 * pi),
    "drilled": (CUBE - HOLE * pk.Box(z=(0, 1)), 1 - pi / 16, 6 - pi / 8 + pi / 2),
    "notched": (CUBE - pk.Box(x=(0.5, 1), y=(0.5, 1), z=(0.5, 1)), 7 / 8, 6),
    "shell": (pk.Ball() - pk.Ball(radius=0.9), 4 * pi / 3 * (1 - 0.9**3), 4 * pi * 1.81),
    "ten dimensions": (pk.Ball([0] * 10), pi**5 / 120, pi**5 / 12),
}


def sample(place, count=4096):
    width = place.axes.width
    samplers = [pk.sampling.Sobol()] * width
    return place.sample(count, Drawer(samplers, np.zeros(width), np.ones(width), np.random.default_rng(0), 8))


def laplace(domain, *terms):
    return pk.Problem(domain, ["u"], [pk.Equation(lambda lap_u: lap_u), *terms])


def placed(domain, place):
    return sample(laplace(domain, pk.Dirichlet(u=0, on=place)).constraints[1].place, 512)


@pytest.mark.parametrize("name", SHAPES)
def test_boundary_points_and_normals_satisfy_the_divergence_theorem(name):
    domain, volume, area = SHAPES[name]
    inside, rim = sample(domain), sample(domain.boundary)
    assert len(inside) == len(rim) == 4096
    assert domain.contains(inside.coordinates).all() and domain.contains(rim.coordinates).all()
    found, normals = domain.boundary.locate(rim.coordinates)
    assert found.all() and np.isclose(normals, rim.normals, atol=1e-6).all(axis=1).mean() > 0.995
    offsets = rim.coordinates - inside.coordinates.mean(axis=0)
    size = np.abs(offsets).max()
    assert (offsets * rim.normals).sum(axis=1).mean() == pytest.approx(domain.dimension * volume / area, abs=size / 200)
    np.testing.assert_allclose(rim.normals.mean(axis=0), 0, atol=0.01)
    assert not domain.contains(rim.coordinates + 3 * domain.margin.max() * rim.normals).mean() > 0.005


@pytest.mark.parametrize("count", [256, 4096])
def test_every_prefix_is_uniform(count):
    x, y = sample(ELL).coordinates[:count].T
    assert (x > 0.5).mean() == pytest.approx(1 / 3, abs=3 / count + 0.002)
    z = sample(SHAPES["cylinder"][0].boundary).coordinates[:count, 0]
    assert (z == 3).mean() == pytest.approx(1 / 8, abs=3 / count + 0.002)
    x, y = sample(SHAPES["thin ring"][0]).coordinates[:count].T
    assert (np.abs(y) > np.abs(x)).mean() == pytest.approx(0.5, abs=0.03)
    radii = np.linalg.norm(sample(pk.Ball([0] * 10)).coordinates[:count], axis=1)
    assert (radii**10).mean() == pytest.approx(0.5, abs=0.03)


def test_shared_edges_leave_no_phantom_points():
    assert ELL.contains(np.array([[1, 0.75], [1, 1], [1, 0.5], [0.5, 0.5]])).tolist() == [False, False, True, True]
    seam = np.array([[0.5, 0.3]])
    assert (LOWER | UPPER).contains(seam).all() and not (LOWER | UPPER).boundary.contains(seam).any()
    corners = np.array([[1, 1, 0.5], [0.5, 0.5, 0.5], [1, 0.5, 0.5], [1, 1, 0.75]])
    assert SHAPES["notched"][0].boundary.contains(corners).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    "extend", [lambda d: d, lambda d: TIME * d * pk.Parameters(nu=(1, 2))], ids=["steady", "product"]
)
def test_an_operand_gives_its_part_of_the_boundary(extend):
    domain = extend(SQUARE - HOLE)
    space = list(domain.axes.space_columns)
    rim = placed(domain, HOLE.boundary)
    np.testing.assert_allclose(rim.normals[:, space], (0.5 - rim.coordinates[:, space]) / 0.25, atol=1e-12)
    assert placed(extend(ELL), SQUARE.face(x=1)).coordinates[:, space[1]].max() <= 0.5
    bump = pk.Disk((1, 0.5), 0.25)
    assert placed(extend(SQUARE | bump), bump.boundary).coordinates[:, space[0]].min() >= 1
    assert placed(extend(ELL), SQUARE.boundary.where(lambda y: y == 1)).coordinates[:, space[0]].max() <= 0.5


@pytest.mark.parametrize("domain", [SQUARE, (SQUARE - HOLE) | HOLE, SQUARE * TIME])
def test_an_inclusion_and_an_interface_keep_their_normal(domain):
    for place, sign in ((HOLE.boundary, 1), (HOLE.interface(SQUARE - HOLE), 1), ((SQUARE - HOLE).interface(HOLE), -1)):
        rim = placed(domain, place)
        np.testing.assert_allclose(rim.normals[:, :2], sign * (rim.coordinates[:, :2] - 0.5) / 0.25, atol=1e-12)
    seam = placed(domain, UPPER.interface(LOWER))
    assert np.allclose(seam.coordinates[:, 1], 0.3) and (seam.normals[:, 1] == -1).all()


def test_a_boundary_is_clipped_to_a_subdomain():
    for domain in (SQUARE * TIME, (LOWER | UPPER) * TIME, ELL):
        rim = placed(domain, clip(domain.boundary, LOWER))
        assert len(rim) == 512 and rim.coordinates[:, 1].max() <= 0.3 + 1e-6 and rim.normals[:, 1].max() == 0
    rods = pk.Box(x=(0, 1)).interface(pk.Box(x=(1, 2)))
    assert sample(rods).coordinates.tolist() == sample(rods).normals.tolist() == [[1]]


def test_faces_of_shapes():
    step = sample(ELL.face(x=0.5))
    np.testing.assert_array_equal(step.normals[:, 0], step.coordinates[:, 1] > 0.5)
    assert sample(pk.Disk().face(x=0, y=0)).coordinates.tolist() == [[0, 0]]
    assert not len(sample((SQUARE - HOLE).face(x=0.5, y=0.5)))
    for domain in (pk.Ball([0] * 10) * TIME, SQUARE * TIME - HOLE * TIME):
        start = sample(domain.face(t=0), 100).coordinates
        assert len(start) == 100 and not start[:, -1].any() and domain.contains(start).all()


def test_parameters_are_inputs_and_not_space():
    domain = pk.Parameters(nu=(0.01, 0.1)) * pk.Box(x=(0, 1), t=(0, 1))
    assert isinstance(domain, pk.Box) and (domain.axes.parameter_columns, domain.axes.space_columns) == ((0,), (1,))
    assert set(sample(domain.boundary).coordinates[:, 1]) == {0, 1}
    for problem in (laplace(domain, pk.Dirichlet(u=0)), laplace(pk.Disk(), pk.Dirichlet(u=0))):
        with pytest.raises(pk.reference.OutOfReach, match="parameter axes|not a box"):
            pk.reference.finite_differences(problem, n=5)


def test_an_exterior_is_focused_on_its_shape():
    problem = laplace(PLANE - pk.Disk((5e-6, 0), 1e-6), pk.Dirichlet(u=1))
    np.testing.assert_allclose([problem.centre, problem.spread], [[5e-6, 0], [2e-6, 2e-6]])
    radii = np.linalg.norm(problem.sample(1000, np.random.default_rng(0)).coordinates - problem.centre, axis=1) / 1e-6
    assert radii.min() >= 1 and (radii < 2).mean() > 0.3 and radii.max() > 10


@pytest.mark.parametrize(
    ("domain", "terms", "complete"),
    [
        (pk.Disk() * pk.Parameters(a=(1, 2)), [pk.Dirichlet(u=0)], True),
        (PLANE - HOLE, [pk.Dirichlet(u=0)], True),
        (SQUARE - HOLE, [pk.Periodic("x"), pk.Dirichlet(u=0)], True),
        (ELL, [pk.Dirichlet(u=0, on=ELL.boundary.where(lambda x, y: (x % 0.5 == 0) | (y % 0.5 == 0)))], True),
        (SQUARE - pk.Disk((0.5, 0.5), 0.01), [pk.Dirichlet(u=0, on=SQUARE.boundary)], False),
        (PLANE - HOLE - pk.Disk((2, 0)), [pk.Dirichlet(u=0, on=HOLE.boundary)], False),
    ],
)
def test_only_a_bare_piece_of_boundary_is_flagged(domain, terms, complete):
    problem = laplace(domain, *terms)
    model = pk.Objective(problem, pk.nn.MLP([domain.dimension, 4, 1])).model
    assert (missing_condition(problem, model, np.random.default_rng(0)) is None) == complete


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pk.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), r"intersects itself at \(0.5, 0.5\)"),
        (lambda: pk.Polygon([(0, 0), (2, 0), (1, 0), (1, 1)]), "intersects itself"),
        (lambda: pk.Polygon([(0, 0), (1, 1), (2, 2)]), "no area"),
        (lambda: pk.Polygon([(0, 0), (1, 1), (0, 0)]), "three or more"),
        (lambda: pk.Disk(radius=-1), "positive"),
        (lambda: pk.Disk((0, 0, 0)), "pk.Ball"),
        (lambda: pk.Disk(axes=("x", "t")), "t is time"),
        (lambda: HOLE - SQUARE, "is empty"),
        (lambda: pk.Ball() & pk.Ball((1.5, 1.5, 0)), "is empty"),
        (lambda: SQUARE * TIME - HOLE, "different axes"),
        (lambda: SQUARE - HOLE.boundary, "Only domains"),
        (lambda: SQUARE * HOLE, "Both factors"),
        (lambda: HOLE.interface(pk.Disk((5, 5))), "does not touch"),
        (lambda: pk.Parameters(nu=(0, inf)), "finite"),
        (lambda: laplace(pk.Disk(), pk.Periodic("x")), "flat faces"),
        (lambda: laplace(ELL, pk.Periodic("x")), "flat faces"),
        (lambda: laplace(SQUARE - HOLE, pk.Observations({"x": [0.5], "y": [0.5], "u": [1]})), "outside the domain"),
    ],
)
def test_a_mistake_names_its_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
