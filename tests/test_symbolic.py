"""SymPy's functions against mpmath, and the arguments of its fields."""

import numpy as np
import pytest
import sympy as sp
import torch

import pinnkit as pk

pytestmark = pytest.mark.usefixtures("small_networks")

# torch warns of its own internals when it first loads forward mode or the compiler.

x, y, t, a = sp.symbols("x y t a", real=True)
u, s, k = (sp.Function(name, real=True) for name in "usk")
LINE, SQUARE = pk.Box(x=(0, 1)), pk.Box(x=(0, 1), y=(0, 1))
HALF = sp.Rational(1, 2)

OF_ONE = (
    "sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan acot asinh atanh asech acsch sinc exp log "
    "sqrt erf erfc erfi erfinv gamma loggamma digamma trigamma factorial LambertW airyai airybi airyaiprime "
    "airybiprime Ei E1 Si Ci Shi Chi li fresnels fresnelc elliptic_k elliptic_e"
)
OF_TWO = "besselj bessely besseli besselk jn yn polygamma expint lowergamma uppergamma beta atan2"
SMOOTH = [
    *(getattr(sp, name)(x) for name in OF_ONE.split()),
    *(getattr(sp, name)(2, x) for name in OF_TWO.split() if "gamma" not in name),
    *(getattr(sp, name)(x + 1) for name in ("asec", "acsc", "acosh", "acoth")),
    *(getattr(sp, name)(5, x) for name in ("legendre", "chebyshevt", "hermite", "laguerre")),
    *(getattr(sp, name)(1.3, x) for name in ("lowergamma", "uppergamma", "besselj", "elliptic_f", "elliptic_e")),
    *(sp.besselj(0, 9 * x), sp.besselk(HALF, x), sp.polygamma(2, x), sp.LambertW(-x / 3, -1), sp.binomial(x, 1.3)),
    *(sp.sech(2000 * x) + x, 2**x * sp.besselj(0, 1), sp.re(sp.exp(sp.I * x)), x / (1 + x) ** 2 - sp.pi / x),
]
KINKED = [
    *(sp.Max(x, 0.5), sp.Min(x, 0.38, x**2 + 0.2), sp.Abs(x - 0.5), x * sp.sign(x - 0.5)),
    *(x * sp.Heaviside(x - 0.5), x * sp.floor(3 * x), x * sp.ceiling(3 * x), sp.Mod(x, 0.3), sp.frac(3 * x)),
    x * sp.Piecewise((400, x < 0.2), (1.38, (x > 0.3) & (x < 0.5) | sp.Eq(x, 0.9)), (sp.pi, True)),
    *(sp.Piecewise((x**2, x > 0)), sp.SingularityFunction(x, HALF, 2), x + x**25 / sp.factorial(25)),
    sp.Piecewise((sp.sqrt(0.5 - x), x < 0.5), (sp.log(x - 0.5), True)),
]


@pytest.mark.parametrize("expression", SMOOTH + KINKED, ids=str)
def test_values_and_slopes_match_mpmath(expression):
    points = torch.tensor([0.13, 0.41, 0.77], dtype=torch.float64, requires_grad=True)
    values = pk.symbolic.function(expression)(x=points)

    def exact(step):
        return [expression.subs(x, sp.Float(point, 40) + step).evalf(40) for point in points.tolist()]

    step = sp.Float(1e-12, 40)
    slopes = [float(sp.re(above - below) / (2 * step)) for above, below in zip(exact(step), exact(-step), strict=True)]
    assert values.dtype == torch.float64
    np.testing.assert_allclose(values.detach(), [float(sp.re(value)) for value in exact(0)], rtol=1e-12)
    np.testing.assert_allclose(torch.autograd.grad(values.sum(), points)[0], slopes, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize(("expression", "slope"), [(sp.LambertW(x), 1), (sp.Si(x), 1), (sp.jn(1, x), 1 / 3)])
def test_slopes_at_zero(expression, slope):
    zero = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.grad(pk.symbolic.function(expression)(zero), zero)[0].item() == pytest.approx(slope)


def untrained(domain, fields, terms, unknowns=None):
    return pk.solve(pk.Problem(domain, fields, terms, unknowns), stages=pk.Adam(0), progress=False)


def test_a_special_function_of_a_field_is_solved():
    operator = u(x).diff(x) + sp.besselj(0, u(x)) * sp.sech(x)
    source = pk.symbolic.manufactured(operator, {u(x): sp.airyai(x)})
    terms = [pk.Equation(sp.Eq(operator, source), points=40), pk.Dirichlet(u=sp.airyai(x))]
    solution = pk.solve(pk.Problem(LINE, ["u"], terms), pk.nn.MLP([1, 8, 1]), pk.GaussNewton(30), progress=False)
    assert solution.predict(x=0.5)["u"] == pytest.approx(float(sp.airyai(0.5)), abs=1e-4)


def test_a_symbol_does_not_hide_the_function_of_its_name():
    gamma, sin = sp.symbols("gamma sin")
    value = pk.symbolic.function(sp.gamma(gamma) * sp.sin(sin))(gamma=torch.tensor(4.0), sin=torch.tensor(1.0))
    assert value.item() == pytest.approx(6 * np.sin(1))


def test_steps_and_reciprocal_functions_can_be_exact():
    start = sp.sech(x) + sp.Piecewise((1.38, x < 0.5), (400, True)) + sp.Max(x, 0.3) * sp.Heaviside(x - 0.1)
    terms = [pk.Equation(lambda u_t, u: u_t + u), pk.Initial(u=start, exact=True)]
    found = untrained(pk.Box(x=(0, 1), t=(0, 1)), ["u"], terms).predict(x=[0.2, 0.7], t=0)["u"]
    np.testing.assert_allclose(found, 1 / np.cosh([0.2, 0.7]) + [1.68, 400.7], rtol=1e-14)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (u(x).diff(x) - sp.DiracDelta(x - HALF), "DiracDelta.*pk.Interface.*Gaussian"),
        ((sp.Heaviside(x - HALF) * u(x).diff(x)).diff(x), "differentiating a step"),
        (u(x) - sp.mathieus(1, 2, x), "mathieus.*Python function"),
        (sp.besselj(u(x), x), "besselj has no known derivative in its argument 1"),
        (u(s(x)) - s(x), r"u\(s\) is not the field at the current point, which is u\(x\)"),
        (u(x).diff(x) - u(s(x)), "different points"),
        (u(a) - x, r"u\(a\) is not the field"),
        (u(x, x) - x, r"u\(x, x\) is not the field"),
        (u(x) - sp.Function("a")(x), "a is not a field"),
        (k(s(x)) - u(x), r"which is k\(u\)"),
    ],
)
def test_what_cannot_be_computed_names_its_cause(expression, message):
    with pytest.raises(pk.ProblemError, match=message):
        pk.Problem(LINE, ["u", "s", pk.Field("k", ["u"])], [pk.Equation(expression)], {"a": pk.Unknown()})


@pytest.mark.parametrize(
    "equations",
    [[u(x, y) - u(y, x)], [u(x, y) - x, u(y, x) - y], [u(x) - y], [pk.symbolic.function(u(x) - y)]],
)
def test_swapped_or_missing_arguments_are_refused(equations):
    with pytest.raises(pk.ProblemError, match="current point"):
        pk.Problem(SQUARE, ["u"], [pk.Equation(equation) for equation in equations])


def test_laws_and_any_one_order_of_arguments_are_read_by_name():
    flux = k(u(y, x)) * u(y, x).diff(x)
    domain = SQUARE * pk.Parameters(nu=(1, 2))
    solution = untrained(domain, ["u", pk.Field("k", ["u"])], [pk.Equation(flux.diff(x))])
    at = {"x": 0.2, "y": 0.7, "nu": 1.5}
    by_hand = solution.evaluate(lambda k, k_x, u_x, u_xx: k_x * u_x + k * u_xx, **at)
    assert solution.evaluate(flux.diff(x), **at) == pytest.approx(by_hand)


def test_the_divergence_of_a_coefficient_that_jumps_is_refused():
    x = sp.Symbol("x")
    slope = sp.Function("u")(x).diff(x)
    with pytest.raises(ValueError, match="pk.Interface"):
        pk.symbolic.div([sp.Piecewise((1, x < 0.5), (4, True)) * slope], x)
    assert pk.symbolic.div([sp.Piecewise((1, x < 0.5), (2 * x, True)) * slope], x).has(sp.Piecewise)
