import numpy as np
import pytest

import pinnkit as pk


def untrained(problem):
    return pk.solve(problem, stages=pk.Adam(2), progress=False)


def test_a_plane_shows_the_predicted_values_with_time_across():
    case = pk.problems.advection()
    solution = untrained(case.problem)
    field, error, loss = solution.plot(exact=case.exact).axes[:3]
    assert (field.get_xlabel(), field.get_ylabel(), field.get_title()) == ("t", "x", "u")
    corner = solution.predict(x=0, t=0.5)["u"]
    assert field.collections[0].get_array()[0, -1] == pytest.approx(corner)
    assert error.collections[0].get_array()[0, -1] == pytest.approx(corner + 2)
    assert [text.get_text() for text in loss.get_legend().get_texts()] == ["advection", "initial", "dirichlet"]


def test_a_held_axis_gives_a_line_and_many_dimensions_give_a_slice():
    solution = untrained(pk.problems.advection().problem)
    x, u_x = pk.plot.field(solution, "u_x", t=0.25, x=(0.2, 0.4)).lines[0].get_data()
    assert (x.min(), x.max()) == (0.2, 0.4)
    np.testing.assert_allclose(u_x, solution.evaluate("u_x", x=x, t=0.25))
    ax = pk.plot.field(untrained(pk.problems.high_dimensional_poisson(4).problem))
    assert (ax.get_xlabel(), ax.get_title()) == ("x[0]", "u at x[2] = 0.5, x[3] = 0.5")


def test_an_inverse_problem_shows_its_fit_constants_and_points():
    solution = untrained(pk.problems.rod(0.01).problem)
    _, fit, path, _ = solution.plot(t=0).axes
    assert len(fit.lines[0].get_xdata()) == 105 and path.lines[0].get_ydata()[0] == 1
    assert len(pk.plot.points(solution).collections) == 3


def test_names_stay_text():
    name = r"_cost in $\bad{$"
    solution = untrained(pk.Problem(pk.Box(x=(0, 1)), ["u"], [pk.Equation(lambda u: u, name=name)]))
    figure = solution.plot()
    figure.canvas.draw()
    assert figure.axes[-1].get_legend().get_texts()[0].get_text() == name


def test_a_report_shows_where_the_error_lies():
    case = pk.problems.sine_poisson()
    solution = untrained(case.problem)
    x, estimated = solution.check(classical_seconds=0).plot().axes[0].lines[0].get_data()
    np.testing.assert_allclose(estimated, solution.predict(x=x)["u"] - case.exact["u"](x), atol=1e-4)
