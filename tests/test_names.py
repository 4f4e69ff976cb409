"""No name hides another, and a name works however Python spells it."""

import functools

import numpy as np
import pytest
import sympy
import torch

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

# torch warns of its own internals when it first loads forward mode or the compiler.

ROD = pk.Box(x=(0, 1), t=(0, 1))
HEAT = pk.Equation(lambda u_t, u_xx: u_t - u_xx)
# Python reads these as the Greek letters mu and phi in code, and leaves them alone in strings.
MICRO, PHI = "\u00b5", "\u03d5"


def untrained(problem, model=None):
    return pk.solve(problem, model, pk.Adam(0), progress=False)


def first_target(problem, *point):
    points = problem.sample(1, np.random.default_rng(0))
    points.coordinates[:] = point
    return problem.constraints[-1].data(points)[0, 0]


@pytest.mark.parametrize("name", ["u_x", "u_xt", "lap_u", "grad_u", "u_n"])
def test_a_name_that_would_hide_a_derivative_is_refused(name):
    for arguments in (
        (ROD, ["u", name], [HEAT]),
        (ROD, ["u"], [HEAT], {name: pk.Unknown()}),
        (ROD * pk.Parameters(**{name: (0, 1)}), ["u"], [HEAT]),
    ):
        with pytest.raises(pk.ProblemError, match=f"'{name}' already stands for a derivative of u"):
            pk.Problem(*arguments)


def test_names_with_underscores_that_hide_nothing_are_kept():
    equation = pk.Equation(lambda v_x, v_x_t, v_0: v_x_t - v_x * v_0)
    assert pk.Problem(ROD, ["v_x"], [equation], {"v_0": pk.Unknown()}).order("v_x") == 1


def test_an_axis_named_n_does_not_hide_the_normal():
    box, inside = pk.Box(x=(0, 1), n=(1, 2)), pk.Equation(lambda u_n, u_xx: u_n - u_xx)
    pk.Problem(box, ["u"], [inside, pk.Neumann(u=0)])
    with pytest.raises(pk.ProblemError, match="along the normal or along the axis n"):
        pk.Problem(box, ["u"], [inside, pk.Equation(lambda u_n: u_n, on=box.face(x=0))])


def test_a_keyword_that_partial_fixes_keeps_its_value():
    def wave(x, t):
        return x + t

    fixed = functools.partial(wave, t=5.0)
    for function in (fixed, functools.update_wrapper(functools.partial(wave, t=5.0), wave)):
        assert first_target(pk.Problem(ROD, ["u"], [HEAT, pk.Initial(u=function)]), 0.25, 0) == 5.25
    place = ROD.where(functools.partial(lambda x, t: x < t, t=0.5))
    assert place.contains(np.array([[0.4, 0.1], [0.6, 0.9]])).tolist() == [True, False]


@pytest.mark.parametrize("name", ["weight", "points", "on", "name", "sampler", "exact"])
def test_a_field_named_like_an_option_is_stated_in_a_dict(name):
    with pytest.raises((TypeError, ValueError), match=rf"Initial\(\{{'{name}': \.\.\.\}}\)"):
        pk.Problem(ROD, ["u", name], [HEAT, pk.Initial(u=1, **{name: 70})])
    initial = pk.Initial({name: 70}, weight=3)
    assert first_target(pk.Problem(ROD, ["u", name], [HEAT, initial]), 0.5, 0) == 70
    assert initial.weight == 3


def test_an_option_that_cannot_be_a_value_is_not_in_doubt():
    terms = [pk.Equation(lambda u, on: u - on), pk.Dirichlet(u=1, on=ROD.face(x=0))]
    assert pk.Problem(ROD, ["u", "on"], terms).constraints[1].size == 1


def test_a_coefficient_may_use_any_name():
    robin = pk.Robin(u=(lambda factor, function: factor * function, 1, 0))
    pk.Problem(ROD, ["u"], [HEAT, robin], {"factor": pk.Unknown(), "function": pk.Unknown()})


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_fields_and_unknowns_keep_the_spelling_that_was_typed(is_symbolic, tmp_path):
    t = sympy.Symbol("t")
    field = sympy.Function(PHI)(t)
    equation = field.diff(t) + sympy.Symbol(MICRO) * field if is_symbolic else lambda ϕ, ϕ_t, µ: ϕ_t + µ * ϕ
    times = np.linspace(0, 1, 5)
    readings = pk.Observations({"t": times, PHI: np.exp(-2 * times)}, sigma=dict(ϕ=1e-3))  # noqa: C408
    terms = [pk.Equation(equation, points=30), pk.Initial(ϕ=1), readings]
    problem = pk.Problem(pk.Box(t=(0, 1)), [PHI], terms, {MICRO: pk.Unknown(1)})
    solution = pk.solve(problem, pk.nn.DualNetwork(ϕ=pk.nn.MLP([1, 6, 1])), pk.GaussNewton(40), progress=False)
    solution.save(tmp_path / "a.pinn")
    for own in (solution, pk.load(tmp_path / "a.pinn")):
        assert own.unknowns[MICRO].value == pytest.approx(2, abs=0.01)
        assert own.predict(t=0.5)[PHI] == pytest.approx(np.exp(-1), abs=0.01)
        assert own.evaluate(f"{PHI}_t", t=0.5) == pytest.approx(-2 * np.exp(-1), abs=0.02)


@pytest.mark.parametrize("box", [pk.Box(r=(1, 2), ϕ=(0, 6)), pk.Box(**{"r": (1, 2), PHI: (0, 6)})])
def test_an_axis_is_found_by_keyword_and_by_string(box):
    terms = [
        pk.Equation(lambda u_rr, u_ϕϕ, k, ϕ: u_rr + u_ϕϕ - k * torch.sin(ϕ), sampler={PHI: pk.sampling.Uniform()}),
        pk.Periodic(PHI),
        pk.Dirichlet(u=lambda ϕ: np.cos(ϕ), on=box.face(r=1)),
        pk.Equation(lambda u: u, on=box.face(ϕ=1), points={"r": [1.5], PHI: 1}),
        pk.Equation(lambda u: u, on=pk.Box(ϕ=(1, 2))),
        pk.Equation(lambda u: u, on=box.where(lambda ϕ: ϕ < 3)),
        pk.Observations({PHI: [1.0, 2.0], "k": [3.0, 4.0]}),
    ]
    problem = pk.Problem(box, ["u", pk.Field("k", [PHI])], terms)
    assert isinstance(problem.constraints[0].samplers[1], pk.sampling.Uniform)
    assert problem.constraints[1].size == 2
    solution = untrained(problem)
    assert solution.predict(r=1.5, ϕ=2) == solution.predict(r=1.5, **{PHI: 2})
    assert solution.evaluate(sympy.Symbol(PHI) ** 2, r=1.5, ϕ=2) == 4


def test_laws_transforms_and_exact_periods_take_either_spelling():
    fields = [pk.Field(PHI, transform=lambda ϕ, t: t * ϕ), pk.Field(MICRO, [PHI])]
    terms = [pk.Equation(lambda ϕ_t, ϕ_x, µ_ϕ: ϕ_t - µ_ϕ * ϕ_x), pk.Periodic("x", fields=["\u03c6"], exact=True)]
    solution = untrained(pk.Problem(ROD, fields, terms))
    found = solution.predict(x=[0, 1], t=0.5)
    assert found[PHI][0] == pytest.approx(found[PHI][1])
    np.testing.assert_allclose(solution.law(MICRO, ϕ=found[PHI]), found[MICRO])


def test_two_spellings_of_one_name_are_refused():
    with pytest.raises(pk.ProblemError, match="taken twice"):
        pk.Problem(ROD, ["u", MICRO], [HEAT], {"\u03bc": pk.Unknown()})
