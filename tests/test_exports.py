"""What is exported reads back with the values of predict."""

import math

import meshio
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from torch.nn import functional

import pinnkit as pk
from pinnkit.io.portable import Portable
from pinnkit.nn import HPKM, KAN, MLP

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # torch's own, from its exporter


def solved(domain, model=None):
    problem = pk.Problem(domain, "u", [pk.Equation(lambda lap_u: lap_u + 1), pk.Dirichlet(u=0)])
    return pk.solve(problem, model or MLP([domain.axes.width, 4, 1]), pk.Adam(1), progress=False)


@pytest.fixture(scope="module")
def plate():
    return solved(pk.Box(x=(0, 2), y=(0, 1)) - pk.Disk((1, 0.5), 0.3))


@pytest.fixture(scope="module")
def marched():
    """A hybrid with a refined grid, in time windows, with a transform and a periodic axis."""
    initial = pk.Initial(u=lambda x: 0.3 * torch.sin(2 * math.pi * x), exact=True)
    terms = [pk.Equation(lambda u_t, u_x: u_t + u_x, points=50), initial, pk.Periodic("x", exact=True)]
    problem, model = pk.Problem(pk.Box(x=(0, 1), t=(0, 0.2)), "u", terms), HPKM(MLP([3, 3, 1]), KAN([3, 1], 2, 1), 0.3)
    return pk.solve(problem, model, [pk.RefineGrid(3), pk.Adam(2)], windows=2, progress=False)


def test_a_grid_goes_to_numpy_with_nan_in_its_holes(plate, tmp_path):
    plate.export(tmp_path / "u.npz", fields=["u", "grad_u"], resolution=21, x=(0.5, 1.5))
    with np.load(tmp_path / "u.npz") as file:
        x, y, u, slope = (file[name] for name in ("x", "y", "u", "grad_u[1]"))
    np.testing.assert_allclose(x[:, 0], np.linspace(0.5, 1.5, 21))
    inside = np.hypot(x - 1, y - 0.5) > 0.3 - 1e-9
    np.testing.assert_allclose(u, np.where(inside, plate.predict(x=x, y=y)["u"], np.nan), rtol=1e-12)
    np.testing.assert_allclose(slope[inside], plate.evaluate("u_y", x=x, y=y)[inside], rtol=1e-12)


def test_a_line_or_listed_points_go_to_csv(plate, tmp_path):
    plate.export(path := tmp_path / "u.csv", x=np.array([0.1, 1.0, 1.9]), y=0.5)
    table = pd.read_csv(path, float_precision="round_trip")
    assert table.to_dict("list") == {"x": [0.1, 1.9], "y": [0.5] * 2, "u": [*plate.predict(x=[0.1, 1.9], y=0.5)["u"]]}
    for points in (table, table[["x", "y"]].to_numpy(), {"x": [0.1, 1.9], "y": 0.5}):
        plate.export(path, points)
        assert pd.read_csv(path, float_precision="round_trip").equals(table)


@pytest.mark.parametrize("suffix", ["vtu", "vtk"])
def test_a_surface_reads_back_from_vtk_without_its_hole(plate, suffix, tmp_path):
    plate.export(tmp_path / f"u.{suffix}", resolution=81)
    mesh = meshio.read(tmp_path / f"u.{suffix}")
    found = plate.predict(x=mesh.points[:, 0], y=mesh.points[:, 1])["u"]
    np.testing.assert_allclose(mesh.point_data["u"].ravel(), found, rtol=0, atol=1e-15)
    x, y, _ = mesh.points[mesh.cells_dict["quad"]].T
    areas = (x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0)).sum(axis=0) / 2
    assert areas.min() > 0 and 0 < 2 - math.pi * 0.09 - areas.sum() < 0.04


def test_a_volume_has_hexahedra_that_are_not_inside_out(tmp_path):
    solution = solved(pk.Box(x=(0, 1), y=(0, 2), z=(0, 3)) * pk.Parameters(p=(0, 1)))
    with pytest.raises(ValueError, match="Hold the others"):
        solution.export(tmp_path / "u.vtu", resolution=3)
    solution.export(tmp_path / "u.vtu", resolution=3, p=0.5)
    mesh = meshio.read(tmp_path / "u.vtu")
    corners = mesh.points[mesh.cells_dict["hexahedron"]]
    assert np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]) == pytest.approx([0.75] * 8)
    assert [path.name for path in tmp_path.iterdir()] == ["u.vtu"]


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("u.txt", {}, r"\.npz, \.csv"),
        ("u.csv", {"z": 0}, "axis"),
        ("u.csv", {"x": 5}, "No point"),
        ("u.csv", {"resolution": 10**5}, "lower resolution"),
        ("u.csv", {"points": np.zeros((4, 3))}, r"\(N, 2\)"),
    ],
)
def test_a_mistaken_export_names_its_remedy(plate, name, options, complaint, tmp_path):
    with pytest.raises(ValueError, match=complaint):
        plate.export(tmp_path / name, **options)


def assert_matches(run, solution):
    for count in (1, 300):
        points = solution.problem.sample(count, np.random.default_rng(5)).coordinates
        expected = solution.predict(**solution.problem.axes.split(points))["u"]
        np.testing.assert_allclose(np.asarray(run(points))[:, 0], expected, rtol=0, atol=1e-13)


def test_onnx_matches_predict_to_rounding(marched, tmp_path):
    for solution in (marched, solved(pk.Box(x=(0, math.inf)), HPKM(MLP([1, 3, 1], "gelu"), KAN([1, 1]), 1e-6))):
        solution.export_model(tmp_path / "u.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "u.onnx")
        assert_matches(lambda points, session=session: session.run(["fields"], {"points": points})[0], solution)
        assert session.get_modelmeta().custom_metadata_map["columns"] == ",".join(solution.problem.axes)


def test_torch_export_matches_predict(marched, tmp_path):
    marched.export_model(tmp_path / "u.pt2")
    module = torch.export.load(tmp_path / "u.pt2").module()
    assert_matches(lambda points: module(torch.from_numpy(points)), marched)


def test_the_portable_operations_equal_those_of_torch():
    def everything(x):
        names = ["arctan", "asin", "acos", "tan", "sinh", "cosh", "asinh", "atanh", "sinc", "erf", "erfc"]
        unary = [getattr(torch, name)(x) for name in names] + [f(x + 2) for f in (torch.acosh, torch.log2, torch.log10)]
        wide = [f(30 * x) for f in (torch.atan, torch.erf, functional.softplus, functional.mish, functional.elu)]
        binary = [f(x, (5 * x).cos()) for f in (torch.atan2, torch.hypot, torch.logaddexp)]
        return torch.stack([*unary, *wide, *binary, *(functional.gelu(4 * x, approximate=a) for a in ("none", "tanh"))])

    x = torch.linspace(-0.99, 0.99, 199, dtype=torch.float64)
    torch.testing.assert_close(Portable(everything)(x), everything(x), rtol=1e-13, atol=1e-14)
