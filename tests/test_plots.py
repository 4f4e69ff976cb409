"""The pictures hold the right numbers."""

from math import inf

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

HOLE = pk.Disk((1, 0), 0.5)
PLATE = pk.Box(x=(-1, 3), y=(-1, 1)) - HOLE


def untrained(problem, *model, **options):
    return pk.solve(problem, *model, stages=pk.Adam(2), progress=False, **options)


def poisson(domain):
    return pk.Problem(domain, ["u"], [pk.Equation(lambda lap_u: lap_u + 1, name="poisson"), pk.Dirichlet(u=0)])


def names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def mesh(ax):
    """The centres of the cells, and their values with NaN where nothing is drawn."""
    corners = np.asarray(ax.collections[0].get_coordinates())
    centres = (corners[1:, 1:] + corners[:-1, :-1]) / 2
    return centres[..., 0], centres[..., 1], ax.collections[0].get_array().filled(np.nan)


def with_gid(artists, gid):
    return [artist for artist in artists if artist.get_gid() == gid]


def dots(ax):
    scattered = [c for c in ax.collections if type(c).__name__ == "PathCollection"]
    return dict(zip(names(ax), (np.asarray(c.get_offsets()) for c in scattered), strict=True))


@pytest.fixture(scope="module")
def advection():
    return untrained(pk.problems.advection().problem)


@pytest.fixture(scope="module")
def plate():
    return untrained(poisson(PLATE))


def test_a_plane_shows_the_predicted_values_with_time_across(advection):
    field, error, loss = advection.plot(exact=pk.problems.advection().exact).axes
    assert (field.get_xlabel(), field.get_ylabel(), field.get_title()) == ("t", "x", "u")
    corner = advection.predict(x=0, t=0.5)["u"]
    assert field.collections[0].get_array()[0, -1] == pytest.approx(corner)
    assert error.collections[0].get_array()[0, -1] == pytest.approx(corner + 2)
    assert field.get_aspect() == "auto"
    assert names(loss) == ["advection", "initial", "dirichlet"]


def test_a_held_axis_gives_a_line_and_many_dimensions_give_a_slice(advection):
    x, u_x = pk.plot.field(advection, "u_x", t=0.25, x=(0.2, 0.4)).lines[0].get_data()
    assert (x.min(), x.max()) == (0.2, 0.4)
    np.testing.assert_allclose(u_x, advection.evaluate("u_x", x=x, t=0.25))
    ax = pk.plot.field(untrained(pk.problems.high_dimensional_poisson(4).problem))
    assert (ax.get_xlabel(), ax.get_title()) == ("x[0]", "u at x[2] = 0.5, x[3] = 0.5")


def test_a_hole_is_blank_outlined_and_round(plate):
    def exact(x, y):
        return np.sqrt(np.hypot(x - 1, y) - 0.5)  # not defined in the hole

    field, error = pk.plot.field(plate), pk.plot.error(plate, "u", exact)
    for ax in (field, error):
        x, y, values = mesh(ax)
        np.testing.assert_array_equal(np.isnan(values), np.hypot(x - 1, y) < 0.5)
        (outline,) = with_gid(ax.lines, "outline")
        np.testing.assert_allclose(np.hypot(*(outline.get_xydata() - (1, 0)).T), 0.5, atol=1e-3)
        assert ax.get_aspect() == 1
    assert mesh(error)[2][0, 0] == pytest.approx(plate.predict(x=-1, y=-1)["u"] - exact(-1, -1))
    x, u = pk.plot.field(plate, y=0).lines[0].get_data()
    np.testing.assert_array_equal(np.isnan(u), abs(x - 1) < 0.5)


def test_a_field_that_ignores_an_axis_has_no_gap_at_a_hole():
    terms = [pk.Equation(lambda k, lap_u: k * lap_u + 1), pk.Dirichlet(u=0)]
    solution = untrained(pk.Problem(PLATE, ["u", pk.Field("k", axes=["y"])], terms))
    assert np.isfinite(pk.plot.field(solution, "k").lines[0].get_ydata()).all()


def test_materials_show_alone_or_in_one_picture():
    terms = [pk.Equation(lambda lap_a: lap_a, on=HOLE), pk.Equation(lambda lap_b: lap_b, on=PLATE)]
    terms += [pk.Interface("a", "b", flux=(1, 2)), pk.Dirichlet(b=1)]
    solution = untrained(pk.Problem(pk.Box.around(PLATE), ["a", "b"], terms))
    x, y, values = mesh(pk.plot.field(solution, "a"))
    assert (x.min(), x.max()) == pytest.approx((0.5, 1.5))
    np.testing.assert_array_equal(np.isnan(values), np.hypot(x - 1, y) > 0.5)
    x, y, values = mesh(pk.plot.error(solution, ["a", "b"], {"a": lambda x: x, "b": lambda y: y}))
    found = solution.predict(x=x, y=y)
    np.testing.assert_allclose(values, np.where(np.hypot(x - 1, y) < 0.5, found["a"] - x, found["b"] - y), atol=1e-12)


def test_a_loaded_solution_plots_without_its_terms(plate, tmp_path):
    plate.save(tmp_path / "plate.pk")
    bare = pk.load(tmp_path / "plate.pk")
    np.testing.assert_array_equal(mesh(pk.plot.recovered(bare, "u"))[2], mesh(pk.plot.field(plate))[2])
    assert names(pk.plot.domain(bare.problem)) == ["inside", "boundary"]
    with pytest.raises(ValueError, match="no training points"):
        pk.plot.points(bare)


def test_a_domain_shows_each_term_and_normals_that_point_out():
    terms = [pk.Equation(lambda lap_u: lap_u, points=77), pk.Dirichlet(u=0, on=HOLE.boundary, name="rim")]
    ax = pk.plot.domain(pk.Problem(PLATE, ["u"], terms))
    drawn = dots(ax)
    assert len(drawn["equation"]) == 77 and PLATE.contains(drawn["equation"]).all()
    np.testing.assert_allclose(np.hypot(*(drawn["rim"] - (1, 0)).T), 0.5)
    (arrows,) = with_gid(ax.collections, "normals")
    directions = np.column_stack([arrows.U, arrows.V]) / np.hypot(arrows.U, arrows.V)[:, None]
    np.testing.assert_allclose(directions, 2 * ((1, 0) - arrows.get_offsets()), atol=1e-12)
    assert ax.get_aspect() == 1


@pytest.mark.parametrize(
    ("domain", "along", "labels"),
    [
        (pk.Box(x=(0, inf)), None, ["x", ""]),
        (pk.Box(x=(0, 1), t=(0, 1)), None, ["t", "x"]),
        (pk.Box(x=(-inf, inf), y=(-inf, inf)) - HOLE, None, ["x", "y"]),
        (PLATE * pk.Box(t=(0, 1)), None, ["x", "y"]),
        (PLATE * pk.Box(t=(0, 1)), ["x", "y", "t"], ["x", "y", "t"]),
        (pk.Ball(), None, ["x", "y", "z"]),
        (pk.Box(x=[(0, 1)] * 5), ["x[4]", "x[0]"], ["x[4]", "x[0]"]),
    ],
)
def test_every_kind_of_domain_is_drawn(domain, along, labels):
    ax = pk.plot.domain(domain, along)
    ax.figure.canvas.draw()
    assert [getattr(ax, f"get_{letter}label")() for letter in "xyz"[: len(labels)]] == labels
    assert names(ax) == ["inside", "boundary"] and with_gid(ax.collections, "normals")


def test_a_periodic_term_shows_at_both_ends():
    assert set(dots(pk.plot.domain(pk.problems.kdv().problem))["periodic"][:, 1]) == {-1, 1}


def test_slices_of_a_ball_share_a_scale_and_follow_its_shape():
    solution = untrained(poisson(pk.Ball()))
    axes = pk.plot.slices(solution, values=[0, 0.8])
    assert [ax.get_title() for ax in axes] == ["u at z = 0", "u at z = 0.8"]
    assert axes[0].collections[0].get_clim() == axes[1].collections[0].get_clim()
    x, y, values = mesh(axes[1])
    expected = solution.predict(x=np.where(np.hypot(x, y) < 0.6, x, np.nan), y=y, z=0.8)["u"]
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_a_parameter_gives_planes_or_a_family_of_curves():
    solution = untrained(pk.problems.parametric_heat().problem)
    assert [ax.get_title() for ax in pk.plot.slices(solution)] == ["u at a = 0.02", "u at a = 0.11", "u at a = 0.2"]
    (ax,) = pk.plot.slices(solution, values=2, t=1)
    assert (names(ax), ax.get_title()) == (["a = 0.02", "a = 0.2"], "at t = 1")
    x, u = ax.lines[1].get_data()
    np.testing.assert_allclose(u, solution.predict(x=x, t=1, a=0.2)["u"])


def test_snapshots_and_animations_run_through_time(advection, tmp_path):
    (ax,) = pk.plot.snapshots(advection, times=3)
    assert names(ax) == ["t = 0", "t = 0.25", "t = 0.5"]
    x, last = ax.lines[-1].get_data()
    np.testing.assert_allclose(last, advection.predict(x=x, t=0.5)["u"])
    ax = plt.subplots(figsize=(2, 2))[1]
    pk.plot.animation(advection, frames=3, ax=ax).save(tmp_path / "u.gif", writer="pillow")
    with Image.open(tmp_path / "u.gif") as movie:
        assert movie.n_frames == 3
    (curve,) = ax.lines
    np.testing.assert_allclose(curve.get_ydata(), advection.predict(x=curve.get_xdata(), t=0.5)["u"])


def test_the_loss_breaks_between_time_windows():
    solution = untrained(pk.problems.advection().problem, windows=3)
    ax = pk.plot.loss(solution)
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [1, 2, np.nan, 3, 4, np.nan, 5, 6])
    assert ax.lines[0].get_ydata()[-1] == solution.history[-1]["loss: advection"]
    assert ax.get_title().endswith("3 time windows") and len(ax.patches) == 1


def test_an_inverse_problem_shows_its_fit_constants_points_and_contours(advection):
    case = pk.problems.rod(0.01)
    solution = untrained(case.problem)
    _, fit, path, _ = solution.plot(t=0).axes
    assert len(fit.lines[0].get_xdata()) == 105 and path.lines[0].get_ydata()[0] == 1
    assert len(dots(pk.plot.points(solution))["observations[u]"]) == 105
    assert len(pk.plot.recovered(solution, "u", case.exact).collections) == 2
    assert len(pk.plot.recovered(advection, "u", case.exact).collections) == 1


def test_names_stay_text():
    name = r"_cost in $\bad{$"
    solution = untrained(pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(lambda u: u, name=name)]))
    for ax in (solution.plot().axes[-1], pk.plot.domain(solution.problem)):
        ax.figure.canvas.draw()
        assert names(ax) == [name]
    pk.plot.solutions({name: solution}, lambda x: x)[0, 1].figure.canvas.draw()


def test_a_report_shows_where_the_error_lies():
    case = pk.problems.sine_poisson()
    solution = untrained(case.problem)
    x, estimated = solution.check(classical_seconds=0).plot().axes[0].lines[0].get_data()
    np.testing.assert_allclose(estimated, solution.predict(x=x)["u"] - case.exact["u"](x), atol=1e-4)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda s: pk.plot.field(s, z=0), "Unknown axis 'z'"),
        (lambda s: pk.plot.field(s, x=[0, 1, 2]), "use pk.plot.slices"),
        (lambda s: pk.plot.field(s, x=(1, 0)), r"range \(low, high\)"),
        (lambda s: pk.plot.field(s, x=0, y=0), "Leave one free"),
        (lambda s: pk.plot.field(s, y=2), "at y = 2 misses"),
        (lambda s: pk.plot.field(s, "grad_u"), "one component"),
        (lambda s: pk.plot.field(s, ["u", "u_x"]), "u fills the domain"),
        (lambda s: pk.plot.error(s, "u", {"v": lambda x: x}), "exact field 'u'"),
        (lambda s: pk.plot.snapshots(s), "Unknown axis 't'"),
        (lambda s: pk.plot.slices(s, along="x", x=0), "held fixed"),
        (lambda s: pk.plot.slices(s, values=0), "count from 1 up"),
        (lambda s: pk.plot.slices(s, axes=plt.subplots(2)[1]), "axes= needs 1"),
        (lambda s: pk.plot.domain(s.problem, ["x", "x"]), "different axes"),
        (lambda s: pk.plot.fit(s), "no readings"),
        (lambda s: pk.plot.learned_xi(s), "learn_xi=True"),
    ],
)
def test_a_mistake_names_its_remedy(plate, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(plate)


def test_a_live_plot_outside_a_notebook_warns_and_draws_nothing(advection):
    with pytest.warns(UserWarning, match="only in a notebook"):
        live = pk.plot.Live(pytest.fail)
    assert not live(advection)


@pytest.fixture(scope="module")
def study():
    case = pk.problems.sine_poisson()
    widths, xi = ([1, 4, 1], [1, 2, 1]), [0, 0.5, 1, "learned"]
    sweep = pk.studies.sweep(case, {"small": widths}, xi=xi, seeds=[0, 1], stages=pk.Adam(4, 1e-2), progress=False)
    return case, sweep, {"MLP": sweep.solution(xi=0, seed=0), "hybrid": sweep.solution(xi=0.5, seed=0)}


def test_a_sweep_shows_its_medians_and_curves(study):
    _, sweep, _ = study
    medians = {
        c: [np.median([r[c] for r in sweep if r["xi"] == xi]) for xi in (0, 0.5, 1)] for c in ("error", "loss mean")
    }
    curve, stars = pk.plot.error_against_xi(sweep).lines
    np.testing.assert_allclose(curve.get_data(), [(0, 0.5, 1), medians["error"]])
    np.testing.assert_allclose(stars.get_xdata(), [row["learned xi"] for row in sweep if row["xi"] == "learned"])
    ax = pk.plot.loss_against_xi(sweep)
    np.testing.assert_allclose(ax.lines[0].get_ydata().astype(float), medians["loss mean"])
    assert ax.get_title() == "mean and spread of the last steps"
    curves = pk.plot.loss_by_xi(sweep, seed=1).lines
    assert len(curves) == 4
    np.testing.assert_allclose(curves[1].get_ydata(), sweep.history(xi=0.5, seed=1)["loss"])
    learned = sweep.solution(xi="learned", seed=0)
    assert pk.plot.learned_xi(learned).lines[0].get_ydata()[-1] == pytest.approx(float(learned.network.xi), abs=0.01)


def test_solutions_stand_over_their_errors_on_shared_scales(study, plate):
    case, _, named = study
    axes = pk.plot.solutions(named, case.exact)
    x, error = axes[1, 2].lines[0].get_data()
    np.testing.assert_allclose(error, abs(named["hybrid"].predict(x=x)["u"] - case.exact["u"](x)))
    assert len({ax.get_ylim() for ax in axes[0]}) == 1
    axes = pk.plot.solutions({"first": plate}, lambda x: 10 + x)
    x, y, error = mesh(axes[1, 1])
    expected = 10 + x - plate.predict(x=np.where(np.hypot(x - 1, y) < 0.5, np.nan, x), y=y)["u"]
    np.testing.assert_allclose(error, expected)
    assert axes[0, 1].collections[0].get_clim()[1] == 13


def test_a_hybrid_shows_its_branches_and_edges(study):
    hybrid = study[2]["hybrid"]
    (x, mlp), (_, kan), (_, total) = (ax.lines[0].get_data() for ax in pk.plot.contributions(hybrid))
    np.testing.assert_allclose([mlp + kan, total], [hybrid.predict(x=x)["u"]] * 2, atol=1e-12)
    np.testing.assert_allclose(kan, hybrid.contributions(x=x)["kan"]["u"])
    ax = pk.plot.kan(hybrid)
    assert len(with_gid(ax.lines, "edge")) == 4 and [text.get_text() for text in ax.texts] == ["x", "u"]
    assert pk.plot.kan(hybrid, most=1).get_title().endswith("strongest 2 of 4 edges")


def test_spectra_and_noise_show_their_tables(study):
    case, _, named = study
    ax = pk.plot.spectra({name: pk.studies.spectrum(s, case) for name, s in named.items()}, highest=5)
    assert names(ax) == ["MLP", "hybrid", "exact"]
    np.testing.assert_allclose(ax.lines[-1].get_data(), [range(6), (0, 0, 1, 0, 0, 0)], atol=1e-12)
    table = pk.studies.input_noise(named, case, [0, 0.1])
    ax = pk.plot.error_against_noise(table)
    assert names(ax) == ["MLP", "hybrid", "exact solution"]
    assert list(ax.lines[1].get_ydata()) == [row["error"] for row in table if row["network"] == "hybrid"]
