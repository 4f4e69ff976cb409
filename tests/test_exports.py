"""What is exported reads back with the values of predict."""

import csv
import math
from urllib.parse import unquote
from xml.etree import ElementTree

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

pytestmark = pytest.mark.usefixtures("small_networks")

# torch's own, from its exporter and its forward mode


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
    assert np.isnan(u[~inside]).all()
    np.testing.assert_allclose(u[inside], plate.predict(x=x[inside], y=y[inside])["u"], rtol=1e-12)
    np.testing.assert_allclose(slope[inside], plate.evaluate("u_y", x=x[inside], y=y[inside]), rtol=1e-12)


def test_a_line_or_listed_points_go_to_csv(plate, tmp_path):
    plate.export(path := tmp_path / "u.csv", x=np.array([0.1, 1.0, 1.9]), y=0.5)
    table = pd.DataFrame(np.genfromtxt(path, delimiter=",", names=True))
    assert table.to_dict("list") == {"x": [0.1, 1.9], "y": [0.5] * 2, "u": [*plate.predict(x=[0.1, 1.9], y=0.5)["u"]]}
    for points in (table, table[["x", "y"]].to_numpy(), {"x": [0.1, 1.9], "y": 0.5}):
        plate.export(listed := tmp_path / "listed.csv", points)
        assert listed.read_bytes() == path.read_bytes()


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


NAMES = ["flux, W/m2", "-k u_x", "=1+1", "u<0", "heat flux", "θ", 'a "b" & c', "5%20", "file", "allow_pickle", "a;=b"]
NAMED = {name: lambda x, factor=factor: factor * x for factor, name in enumerate(NAMES)}


@pytest.mark.parametrize("suffix", ["csv", "npz", "vtu", "vtk"])
def test_names_stay_text(plate, suffix, tmp_path):
    plate.export(path := tmp_path / f"u.{suffix}", fields=NAMED, x=[0.25, 0.5], y=0.1)
    if suffix == "csv":
        headings, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        assert not any(heading.startswith(tuple("=+-@")) for heading in headings)
        found = {h.removeprefix("'"): column for h, column in zip(headings, np.array(rows, float).T, strict=True)}
    elif suffix == "npz":
        with np.load(path) as file:
            found = dict(file)
    elif suffix == "vtu":
        assert [array.get("Name") for array in ElementTree.parse(path).find(".//PointData")] == ["x", "y", *NAMES]
        assert path.read_bytes().isascii()
        found = meshio.read(path).point_data
    else:
        found = {unquote(name): column for name, column in meshio.read(path).point_data.items()}
    expected = {"x": [0.25, 0.5], "y": [0.1, 0.1]} | {name: [0.25 * i, 0.5 * i] for i, name in enumerate(NAMES)}
    assert {name: column.ravel().tolist() for name, column in found.items()} == expected


def test_no_name_overwrites_another_column(plate, tmp_path):
    for fields in ({"x": "u"}, {"g": "grad_u", "g[0]": "u"}):
        with pytest.raises(ValueError, match="is taken"):
            plate.export(tmp_path / "u.csv", fields=fields, y=0.1)
    with pytest.raises(ValueError, match="one line"):
        plate.export(tmp_path / "u.csv", fields={"a\nb": "u"}, y=0.1)
    plate.export(tmp_path / "u.csv", fields={"x": "x", "pair": lambda u, x: (u, 2 * x)}, x=[0.1, 0.2, 0.3], y=0.1)
    table = pd.read_csv(tmp_path / "u.csv")
    assert list(table) == ["x", "y", "pair[0]", "pair[1]"] and list(table["pair[1]"]) == pytest.approx([0.2, 0.4, 0.6])


def test_listed_points_outside_give_nan_and_one_warning(plate, tmp_path):
    with pytest.warns(UserWarning, match="1 of 2 points") as caught:
        plate.export(tmp_path / "u.csv", {"x": [0.1, 1], "y": 0.5}, fields=["u", "u_x"])
    assert len(caught) == 1 and pd.read_csv(tmp_path / "u.csv").isna().sum().tolist() == [0, 0, 1, 1]


def test_exports_wrap_round_a_periodic_axis(tmp_path):
    terms = [pk.Equation(lambda u, u_xx, v_x: (u_xx - u, v_x - u)), pk.Periodic("x", fields=["u"])]
    ring = pk.solve(pk.Problem(pk.Box(x=(0.1, 0.8)), ["u", "v"], terms), MLP([1, 3, 2]), pk.Adam(1), progress=False)
    x = np.array([0.1, 0.8, 0.9, -1.1])
    u, v = ring.model(torch.tensor([[0.1], [0.8], [0.2], [0.3]], dtype=torch.float64)).detach().numpy().T
    ring.export(tmp_path / "u.npz", x=x)
    with np.load(tmp_path / "u.npz") as file:
        np.testing.assert_allclose([file["u"], file["v"]], [u, [*v[:2], np.nan, np.nan]], atol=1e-13)
    ring.export_model(tmp_path / "u.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "u.onnx").run(["fields"], {"points": x[:, None]})
    np.testing.assert_allclose(found.T, [u, ring.model(torch.tensor(x[:, None])).detach()[:, 1]], atol=1e-13)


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
