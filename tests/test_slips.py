"""A newcomer's slips are met with their cause and remedy."""

import math

import numpy as np
import pytest

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

ROD = pk.Box(x=(0, 1), t=(0, 1))
HEAT = pk.Equation(lambda u_t, u_xx: u_t - u_xx)


@pytest.mark.parametrize(
    ("term", "remedy"),
    [
        (pk.Initial(u=lambda x: math.sin(x)), "not math.sin"),
        (pk.Initial(u=lambda x: 1 if x < 0.5 else 0), "not if"),
        (pk.Initial(u=lambda x: x ^ 2), r"x\*\*2"),
        (pk.Equation(lambda u_t, u_xx: u_t == u_xx), "left side minus"),
        (pk.Equation("u_t = u_xx"), "Write a function"),
        (pk.Equation(lambda u_t, alpha: alpha * u_t), "unknowns="),
        (pk.Observations({"x": [0, 0], "t": [0, 1], "u": ["0,5", "n.d."]}), "n.d."),
        (pk.Observations({"x": [0], "t": [0], "Temp": [1]}, columns={"u": "Temp"}), "{'Temp': 'u'}"),
    ],
)
def test_a_slip_in_a_term(term, remedy):
    with pytest.raises(ValueError, match=remedy):
        pk.Problem(ROD, ["u"], [HEAT, term])


def test_conditions_that_contradict_each_other_are_named():
    terms = [HEAT, pk.Initial(u=lambda x: x), pk.Dirichlet(u=0), pk.Dirichlet(u=1, on=ROD.face(x=1), name="hot")]
    with pytest.warns(UserWarning, match="'dirichlet' and 'hot'"):
        solution = pk.solve(pk.Problem(ROD, ["u"], terms), stages=pk.Adam(0), progress=False)
    assert "different values" in solution.status


@pytest.mark.filterwarnings("error")
def test_asking_a_solution_the_wrong_way(tmp_path):
    ends = [pk.Dirichlet(u=0, on=ROD.face(x=0)), pk.Dirichlet(u=1, on=ROD.face(x=1))]
    solution = pk.solve(pk.Problem(ROD, ["u"], [HEAT, *ends]), stages=pk.Adam(0), progress=False)
    with pytest.warns(UserWarning, match=r"outside x = \(0, 1\)"):
        solution.predict(x=400, t=0)
    with pytest.raises(TypeError, match="Name the axes"):
        solution.predict(0.5, 0)
    with pytest.raises(TypeError, match="Name each expression"):
        solution.export(tmp_path / "a.npz", fields=[lambda u_x: -u_x])
    solution.export(tmp_path / "a.npz", fields={"flux": lambda u_x: -u_x}, x=[0.2, 0.4], t=0.5)
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["flux"] == pytest.approx(-solution.evaluate("u_x", x=[0.2, 0.4], t=0.5))
