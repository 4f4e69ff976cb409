"""A saved solution comes back the same, and a bad file gives a clear error."""

import io
import json
import math
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import pinnkit as pk
from pinnkit.nn import HPKM, KAN, MLP, DualNetwork

pytestmark = pytest.mark.usefixtures("small_networks")

FORMAT_1 = Path(__file__).parent / "data" / "format_1.pk"
STEPS = pk.Adam(3)


def poisson(domain=None, field="u", **options):
    terms = [pk.Equation(lambda lap_u: lap_u + 1), pk.Dirichlet(u=0, **options)]
    return pk.Problem(domain or pk.Box(x=(0, 1), y=(0, 2)), [field], terms)


def heat(exact=False):
    initial = pk.Initial(u=lambda x: torch.sin(2 * math.pi * x), exact=exact)
    terms = [pk.Equation(lambda u_t, u_xx: u_t - 0.1 * u_xx), initial, pk.Periodic("x", exact=exact)]
    return pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), "u", terms)


def materials():
    fields = [pk.Field("a", on=pk.Box(x=(0, 0.5))), pk.Field("b", on=pk.Box(x=(0.5, 1)))]
    box = pk.Box(x=(0, 1))
    terms = [pk.Equation(lambda a_xx: a_xx, on=fields[0].on), pk.Equation(lambda b_xx: b_xx, on=fields[1].on)]
    terms += [pk.Dirichlet(a=0, on=box.face(x=0)), pk.Dirichlet(b=1, on=box.face(x=1))]
    return pk.Problem(box, fields, [*terms, pk.Interface("a", "b", flux=(1, 3))])


def law():
    terms = [pk.Equation(lambda u_x, k: u_x - k), pk.Observations({"x": [0, 0.5, 1], "u": [1, 2, 4]})]
    return pk.Problem(pk.Box(x=(0, 1)), [pk.Field("k", axes=["u"], positive=True), "u"], terms)


def decay(name="fit"):
    t = np.linspace(0, 2, 30)
    readings = 0.5 + 1.5 * np.exp(-1.3 * t) + 0.01 * np.random.default_rng(0).standard_normal(30)
    terms = [pk.Equation(lambda u, u_t, a, b: u_t + a * (u - b), name=name), pk.Observations({"t": t, "u": readings})]
    return pk.Problem(pk.Box(t=(0, 2)), "u", terms, {"a": pk.Unknown(1.0, positive=True), "b": pk.Unknown(0.3)})


class Fourier(nn.Module):
    def __init__(self, width=4, wave=torch.sin):
        super().__init__()
        self.register_buffer("waves", torch.randn(2, width), persistent=False)
        self.out, self.wave = nn.Linear(width, 1), wave

    def forward(self, x):
        return self.out(self.wave(x @ self.waves))


class Steepening(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.ones(()))

    def forward(self, x):
        return torch.tanh(self.slope * x)


def assert_same_predictions(first, second):
    axes, rng = first.problem.axes, np.random.default_rng(1)
    coordinates = axes.split(first.problem.sample(200, rng).coordinates)
    expected, found = first.predict(**coordinates), second.predict(**coordinates)
    assert list(expected) == list(found)
    for field, values in expected.items():
        assert np.nanstd(values) > 0
        np.testing.assert_array_equal(found[field], values)


HOLED = (pk.Polygon([(0, 0), (3, 0), (0, 3)]) | pk.Disk((2, 2), 1.2)) - (
    pk.Disk((1, 1), 0.3) & pk.Box(x=(0, 1), y=(0, 3))
)
CASES = {
    "mlp": lambda: (poisson(), MLP([2, 5, 4, 1], ["sine", "gelu"]), STEPS, {}),
    "float32 hybrid": lambda: (poisson(), HPKM(MLP([2, 4, 1]), KAN([2, 1]), 0.3), STEPS, {"dtype": torch.float32}),
    "learned xi": lambda: (poisson(), HPKM(MLP([2, 4, 1]), KAN([2, 1]), learn_xi=True), STEPS, {}),
    "idle branch": lambda: (poisson(), HPKM(MLP([2, 4, 1]), KAN([2, 1]), 1), STEPS, {}),
    "refined kan": lambda: (poisson(), KAN([2, 2, 1], 3, smoothness=1e-6), [STEPS, pk.RefineGrid(7), STEPS], {}),
    "torch layers": lambda: (
        poisson(),
        nn.Sequential(nn.Linear(2, 3), nn.Softplus(2), nn.Linear(3, 1, False)),
        STEPS,
        {},
    ),
    "unscaled": lambda: (poisson(), MLP([2, 4, 1]), STEPS, {"scaling": False}),
    "exact": lambda: (poisson(exact=True), MLP([2, 4, 1]), STEPS, {}),
    "transform": lambda: (poisson(field=pk.Field("u", transform=lambda u, x: x * u.tanh())), MLP([2, 4, 1]), STEPS, {}),
    "compound": lambda: (poisson(HOLED), MLP([2, 4, 1]), STEPS, {}),
    "product": lambda: (poisson(pk.Parameters(p=(1, 2)) * pk.Disk() * pk.Box(z=(0, 1))), MLP([4, 4, 1]), STEPS, {}),
    "vector axis": lambda: (poisson(pk.Ball([0] * 4)), MLP([4, 4, 1]), STEPS, {}),
    "unbounded": lambda: (poisson(pk.Box(x=(-math.inf, math.inf), y=(0, math.inf))), MLP([2, 4, 1]), STEPS, {}),
    "exact windows": lambda: (heat(exact=True), MLP([3, 4, 1]), STEPS, {"windows": 3}),
    "materials": lambda: (materials(), DualNetwork(b=MLP([1, 3, 1]), a=KAN([1, 1])), STEPS, {}),
    "law": lambda: (law(), DualNetwork(u=MLP([1, 3, 1]), k=MLP([1, 2, 1])), STEPS, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_solution_comes_back_the_same_and_goes_on(case, tmp_path):
    problem, model, stages, options = CASES[case]()
    solution = pk.solve(problem, model, stages, progress=False, **options)
    solution.save(tmp_path / "first.pk")
    random_state = torch.get_rng_state()
    pk.load(tmp_path / "first.pk").save(tmp_path / "second.pk")
    loaded = pk.load(tmp_path / "second.pk")
    assert torch.equal(random_state, torch.get_rng_state())
    assert_same_predictions(solution, loaded)
    assert (repr(loaded.problem.domain), repr(loaded.model)) == (repr(problem.domain), repr(solution.model))
    torch.testing.assert_close(loaded.model.state_dict(), solution.model.state_dict(), rtol=0, atol=0)
    for name in ("history", "status", "converged", "seconds", "residuals", "windows", "settings", "versions"):
        assert getattr(loaded, name) == getattr(solution, name)
    assert loaded.summary() == solution.summary()
    options.pop("windows", None)
    assert_same_predictions(*(pk.solve(problem, s.model, STEPS, progress=False, **options) for s in (solution, loaded)))


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    model = MLP([1, 6, 1], generator=torch.Generator().manual_seed(0))
    solution, path = pk.solve(decay(), model, progress=False), tmp_path_factory.mktemp("fit") / "fit.pk"
    solution.save(path)
    return solution, path


def test_unknowns_keep_their_uncertainty(fit):
    solution, loaded = fit[0], pk.load(fit[1])
    for name, estimate in solution.unknowns.items():
        assert 0 < estimate.std < 0.1
        assert (loaded.unknowns[name].value, loaded.unknowns[name].std) == (estimate.value, estimate.std)
        assert loaded.unknowns[name].interval(0.8) == pytest.approx(estimate.interval(0.8), rel=1e-12)
    np.testing.assert_array_equal(loaded.correlations, solution.correlations)
    assert pickle.loads(pickle.dumps(loaded)).summary() == solution.summary()
    assert len(loaded.plot().axes) >= 4


def test_what_needs_the_terms_asks_for_the_problem(fit):
    solution, path = fit
    for needy in (lambda s: s.check(), lambda s: s.band("u", t=1.0)):
        with pytest.raises(ValueError, match=r"pk.load\(path, problem=problem\)"):
            needy(pk.load(path))
    whole = pk.load(path, problem=decay())
    np.testing.assert_allclose(whole.band("u", t=[0.2, 1.0]), solution.band("u", t=[0.2, 1.0]), rtol=1e-9)
    assert whole.check().error == pytest.approx(solution.check().error)
    for other in (poisson(), decay("renamed")):
        with pytest.raises(pk.FileError, match="another problem"):
            pk.load(path, problem=other)


def test_a_beam_goes_on_under_another_load_in_a_new_process(tmp_path):
    statement = """
import sys, torch, pinnkit as pk
def beam(load):
    box = pk.Box(s=(0, 1))
    ends = [pk.Dirichlet(theta=0, on=box.face(s=0)), pk.Neumann(theta=0, on=box.face(s=1))]
    return pk.Problem(box, "theta", [pk.Equation(lambda theta, theta_ss: theta_ss - load * torch.cos(theta)), *ends])
"""
    exec(statement, scope := {})
    pk.solve(scope["beam"](1), tolerance=1e-6, progress=False).save(tmp_path / "beam.pk")
    script = """
first = pk.load(sys.argv[1])
print(*(s.predict(s=1.0)["theta"] for s in (first, pk.solve(beam(2), first.model, tolerance=1e-6))))
"""
    output = subprocess.check_output([sys.executable, "-c", statement + script, tmp_path / "beam.pk"])
    assert list(map(float, output.split())) == pytest.approx([-0.461352, -0.781750], abs=1e-6)


@pytest.mark.parametrize(
    ("build", "given", "problem", "windows"),
    [
        (Fourier, Fourier, heat, 2),
        (lambda: HPKM(Fourier(), KAN([2, 1])), lambda: HPKM(Fourier(), KAN([2, 1])), poisson, None),
        (lambda: DualNetwork(u=HPKM(MLP([2, 3, 1]), Fourier())), Fourier, poisson, None),
        (lambda: MLP([2, 3, 3, 1], Steepening()), lambda: MLP([2, 3, 3, 1], Steepening()), poisson, None),
    ],
)
def test_a_module_of_the_users_is_restored_into_their_instance(build, given, problem, windows, tmp_path):
    solution = pk.solve(problem(), build(), STEPS, windows=windows, progress=False)
    solution.save(path := tmp_path / "own.pk")
    with pytest.raises(pk.FileError, match=r"(Fourier|Steepening).*model=\.\.\."):
        pk.load(path)
    loaded = pk.load(path, model=given())
    assert_same_predictions(solution, loaded)
    assert len(list(loaded.model.parameters())) == len(list(solution.model.parameters()))


def test_an_instance_that_does_not_match_is_refused(tmp_path):
    pk.solve(poisson(), Fourier(), STEPS, progress=False).save(path := tmp_path / "own.pk")
    with pytest.raises(pk.FileError, match="does not match"):
        pk.load(path, model=Fourier(width=5))
    with pytest.raises(pk.FileError, match="other values"):
        pk.load(path, model=Fourier(wave=torch.cos))


def test_a_file_of_format_1_still_opens():
    loaded = pk.load(FORMAT_1)
    found = loaded.predict(x=[0.1, 0.9], y=[0.2, -0.1], p=1.5)
    assert found["u"] == pytest.approx([0.36522612289330275, 2.442309281065562], rel=1e-10)
    assert found["k"] == pytest.approx([1.2182352628584039, 0.9048403337952002], rel=1e-10)
    assert (loaded.unknowns["a"].value, loaded.unknowns["a"].std) == pytest.approx(
        (2.000292446881666, 0.00473974226147044), rel=1e-10
    )
    assert loaded.problem.domain.contains(np.array([[0.1, 0.2, 1.5], [0.5, 0.5, 1.5]])).tolist() == [True, False]
    assert list(loaded.history["stage"]) == ["Adam"] * 3 + ["GaussNewton"] * 20


def rewritten(path, index=lambda text: text, array=lambda content: content):
    with zipfile.ZipFile(FORMAT_1) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, index(old.read(name).decode()) if name.endswith(".json") else array(old.read(name)))
    return path


def test_damaged_foreign_and_newer_files_give_clear_errors(tmp_path):
    path, whole = tmp_path / "file.pk", FORMAT_1.read_bytes()
    for content in (whole[:100], whole[: len(whole) // 2], whole[:-30], whole.replace(b'"positive"', b'"negative"')):
        path.write_bytes(content)
        with pytest.raises(pk.FileError, match=r"file\.pk is damaged"):
            pk.load(path)
    for write in (
        lambda f: None,
        lambda f: torch.save({}, f),
        lambda f: np.savez(f, u=[1]),
        lambda f: pickle.dump(1, f),
    ):
        with path.open("wb") as file:
            write(file)
        with pytest.raises(pk.FileError, match="not a pinnkit solution"):
            pk.load(path)
    with pytest.raises(pk.FileError, match=r"version 99.*Upgrade"):
        pk.load(rewritten(path, lambda text: json.dumps(json.loads(text) | {"version": 99})))
    with pytest.raises(FileNotFoundError):
        pk.load(tmp_path / "missing.pk")


def test_a_file_names_no_code_and_sets_no_size(tmp_path):
    huge, objects = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(huge, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    np.save(objects, np.array([print]))
    for change, complaint in (
        ({"array": lambda _: huge.getvalue()}, "stated size"),
        ({"array": lambda _: objects.getvalue()}, "more than numbers"),
        ({"index": lambda text: text.replace('"degree":3', '"degree":1000000000')}, "degree"),
        ({"index": lambda text: text.replace('["mul"', '["load"')}, "unknown operation"),
        ({"index": lambda text: text.replace('"kind":"mlp"', '"kind":"os.getcwd"')}, "unknown kind"),
    ):
        with pytest.raises(pk.FileError, match=complaint):
            pk.load(rewritten(tmp_path / "file.pk", **change))


def test_a_failed_write_leaves_the_old_file_and_the_solution(fit, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    (path := tmp_path / "file.pk").write_bytes(b"earlier")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        fit[0].save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"earlier"
    fit[0].save(path)
    assert_same_predictions(fit[0], pk.load(path))


def test_paths_may_start_at_home_and_lack_their_folders(fit, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    fit[0].save("~/runs/today/fit")
    assert (tmp_path / "runs/today/fit").is_file() and pk.load("~/runs/today/fit").status == fit[0].status
    with pytest.raises(IsADirectoryError, match="Name a file"):
        fit[0].save("~/runs")


@pytest.mark.filterwarnings("ignore:(?s).*Training stopped")
def test_a_solution_whose_equation_now_raises_can_still_be_saved(tmp_path):
    calls = []

    def brittle(u_t, u):
        if len(calls) > 1:
            raise RuntimeError("broken")
        return u_t + u

    problem = pk.Problem(pk.Box(t=(0, 1)), "u", [pk.Equation(brittle), pk.Initial(u=1)])
    solution = pk.solve(problem, MLP([1, 3, 1]), pk.GaussNewton(30), callbacks=calls.append, progress=False)
    assert solution.status.reason == "failed"
    with pytest.warns(UserWarning, match="saved without"):
        solution.save(tmp_path / "failed.pk")
    assert_same_predictions(solution, pk.load(tmp_path / "failed.pk"))


def test_the_history_is_a_dataframe(fit):
    history = fit[0].history
    frame = history.to_dataframe()
    np.testing.assert_array_equal(frame["unknown: a"], history["unknown: a"])
    assert 0 < frame["fresh"].count() < len(frame) == len(history)


def test_a_notebook_shows_names_as_text():
    html = pk.solve(decay("<b>fit</b>"), MLP([1, 3, 1]), STEPS, progress=False)._repr_html_()
    assert "&lt;b&gt;fit&lt;/b&gt;" in html and "<b>" not in html and "Constants" in html
