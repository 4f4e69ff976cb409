"""SymPy expressions of plain symbols as functions of tensors, in the precision of their arguments."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import scipy.special as sp
import sympy
import torch
from sympy.printing.str import StrPrinter
from torch import Tensor

_NAMESAKES = "sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh exp log erf erfc sign floor"


# torch lacks most special functions, and its Bessel and Airy functions are inaccurate or have no gradient. So their
# values come from SciPy, and their slopes from SymPy's own rules.
def _lambert_w(z: np.ndarray, branch: Any = 0) -> np.ndarray:
    values = sp.lambertw(z, np.asarray(branch).astype(int))
    return np.where(values.imag == 0, values.real, np.nan)


# By SymPy's name, and with its order of arguments.
VALUES: dict[str, Callable[..., Any]] = {
    **{name: getattr(sp, name) for name in ("gamma", "loggamma", "beta", "erfi", "erfinv", "erfcinv", "zeta")},
    **{"besselj": sp.jv, "bessely": sp.yv, "besseli": sp.iv, "besselk": sp.kv, "LambertW": _lambert_w},
    **{"legendre": sp.eval_legendre, "chebyshevt": sp.eval_chebyt, "chebyshevu": sp.eval_chebyu},
    **{"laguerre": sp.eval_laguerre, "assoc_laguerre": sp.eval_genlaguerre, "jacobi": sp.eval_jacobi},
    **{"gegenbauer": sp.eval_gegenbauer, "binomial": sp.binom, "Ei": sp.expi, "elliptic_k": sp.ellipk},
    "elliptic_e": lambda *arguments: (sp.ellipe if len(arguments) == 1 else sp.ellipeinc)(*arguments),
    "elliptic_f": sp.ellipkinc,
    "factorial": lambda z: sp.gamma(z + 1),
    "polygamma": lambda n, z: np.where(n % 1, np.nan, sp.polygamma(n, z)),
    "lowergamma": lambda s, z: sp.gammainc(s, z) * sp.gamma(s),
    "uppergamma": lambda s, z: sp.gammaincc(s, z) * sp.gamma(s),
    "expint": lambda n, z: np.where(n % 1, np.nan, sp.expn(n.astype(int), z)),
    "jn": lambda n, z: np.where(n % 1, np.nan, sp.spherical_jn(n.astype(int), z)),
    "yn": lambda n, z: np.where(n % 1, np.nan, sp.spherical_yn(n.astype(int), z)),
    "li": lambda z: sp.expi(np.log(z)),
    "airyai": lambda z: sp.airy(z)[0],
    "airyaiprime": lambda z: sp.airy(z)[1],
    "airybi": lambda z: sp.airy(z)[2],
    "airybiprime": lambda z: sp.airy(z)[3],
    "fresnels": lambda z: sp.fresnel(z)[0],
    "fresnelc": lambda z: sp.fresnel(z)[1],
    "Si": lambda z: sp.sici(z)[0],
    "Ci": lambda z: np.where(z < 0, np.nan, sp.sici(z)[1]),
    "Shi": lambda z: sp.shichi(z)[0],
    "Chi": lambda z: np.where(z < 0, np.nan, sp.shichi(z)[1]),
}

# SymPy's own slopes of these are 0/0 at zero, where a field often starts.
_SLOPES_AT_ZERO: dict[str, Callable[..., Any]] = {
    "LambertW": lambda *arguments: sympy.exp(-sympy.LambertW(*arguments)) / (1 + sympy.LambertW(*arguments)),
    "Si": sympy.sinc,
    "jn": lambda n, z: (n * sympy.jn(n - 1, z) - (n + 1) * sympy.jn(n + 1, z)) / (2 * n + 1),
}


def derivative(name: str, symbols: Sequence[Any], position: int) -> Any:
    """The derivative of a function in one of its arguments, as an expression."""
    slope = getattr(sympy, name)(*symbols).diff(symbols[position])
    if slope.has(sympy.Derivative, sympy.Subs, sympy.meijerg):
        raise ValueError(
            f"{name} has no known derivative in its argument {position + 1}, so that cannot hold a field or an "
            "unknown. Use a number or a function of the coordinates there."
        )
    return _SLOPES_AT_ZERO[name](*symbols) if name in _SLOPES_AT_ZERO else slope


def _heaviside(z: Any, at_zero: Any) -> Any:
    return torch.where(z > 0, torch.ones_like(z), torch.where(z < 0, torch.zeros_like(z), at_zero))


def _only_where(value: Any, condition: Any, *earlier: Any) -> Any:
    """The value, with a gradient only where its branch is taken. Elsewhere the branch's slope may be NaN."""
    if not isinstance(value, Tensor) or not value.requires_grad:
        return value
    return torch.where(reduce(operator.and_, [~other for other in earlier], condition), value, value.detach())


# As an operator, a special function is a step of a compiled graph. The trace would freeze a plain call of SciPy.
@torch.library.custom_op("pinnkit::special", mutates_args=())
def _operator(name: str, arguments: list[Tensor]) -> Tensor:
    with np.errstate(all="ignore"):
        values = VALUES[name](*(argument.detach().cpu().double().numpy() for argument in arguments))
    return arguments[0].new_tensor(values).contiguous()


@_operator.register_fake
def _shape(name: str, arguments: list[Tensor]) -> Tensor:
    return arguments[0].new_empty(arguments[0].shape)


@cache
def _slope(name: str, count: int, position: int) -> Callable[..., Tensor]:
    symbols = sympy.symbols(f"z:{count}")
    return lowered(symbols, [derivative(name, symbols, position)])


def _remember(ctx: Any, inputs: tuple[str, list[Tensor]], output: Tensor) -> None:
    ctx.name = inputs[0]
    ctx.save_for_backward(*inputs[1])


def _backward(ctx: Any, cotangent: Tensor) -> tuple[None, list[Tensor | None]]:
    arguments = ctx.saved_tensors
    return None, [
        cotangent * _slope(ctx.name, len(arguments), position)(*arguments) if argument.requires_grad else None
        for position, argument in enumerate(arguments)
    ]


_operator.register_autograd(_backward, setup_context=_remember)


def _special(name: str, *arguments: Any) -> Tensor:
    """The function that SymPy calls `name`."""
    if not all(isinstance(argument, Tensor) for argument in arguments):
        raise TypeError(
            f"{name} takes tensors, and cannot be part of an exact condition or a transform. "
            "State the condition without exact=True."
        )
    if any(argument.is_complex() for argument in arguments):
        raise TypeError(f"{name} takes real arguments. Write its real and imaginary parts with real functions.")
    for position, argument in enumerate(arguments):
        if argument.requires_grad:  # a missing slope is then found with the statement, not in training
            _slope(name, len(arguments), position)
    return _operator(name, list(torch.broadcast_tensors(*arguments)))


# By SymPy's name. They also take the symbols of a formula, so that they can be part of an exact condition.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _NAMESAKES.split()},
    **{name: partial(_special, name) for name in VALUES},
    **{"Abs": torch.abs, "ceiling": torch.ceil, "Mod": operator.mod, "Heaviside": _heaviside},
    **{"re": torch.real, "arg": torch.angle, "conjugate": torch.conj, "Not": operator.invert},
    **{"StrictLessThan": operator.lt, "LessThan": operator.le, "Equality": operator.eq},
    **{"StrictGreaterThan": operator.gt, "GreaterThan": operator.ge, "Unequality": operator.ne},
    **{"ITE": torch.where, "where": torch.where, "only_where": _only_where, "full_like": torch.full_like},
    "And": lambda *masks: reduce(operator.and_, masks),
    "Or": lambda *masks: reduce(operator.or_, masks),
    "Xor": lambda *masks: reduce(operator.ne, masks),
    "Max": lambda *values: reduce(torch.maximum, values),
    "Min": lambda *values: reduce(torch.minimum, values),
    "im": lambda z: torch.imag(z + 0j),
    "frac": lambda z: z - torch.floor(z),
    "sinc": lambda z: torch.sinc(z / math.pi),
    "cot": lambda z: 1 / torch.tan(z),
    "sec": lambda z: 1 / torch.cos(z),
    "csc": lambda z: 1 / torch.sin(z),
    "coth": lambda z: 1 / torch.tanh(z),
    "sech": lambda z: 2 * torch.exp(-torch.logaddexp(z, -z)),  # cosh would overflow, and its slope be NaN
    "csch": lambda z: 1 / torch.sinh(z),
    "acot": lambda z: torch.atan(1 / z),
    "asec": lambda z: torch.acos(1 / z),
    "acsc": lambda z: torch.asin(1 / z),
    "acoth": lambda z: torch.atanh(1 / z),
    "asech": lambda z: torch.acosh(1 / z),
    "acsch": lambda z: torch.asinh(1 / z),
    "expm1": torch.expm1,
    "log1p": torch.log1p,
    "log2": torch.log2,
    "log10": torch.log10,
}


class _Printer(StrPrinter):
    """Prints a function as `_name(...)`, which a symbol such as gamma does not shadow."""

    def __init__(self, symbols: Sequence[Any]) -> None:
        super().__init__()
        self.symbols = symbols

    def _print(self, item: Any, **options: Any) -> str:
        if isinstance(item, bool | sympy.logic.boolalg.BooleanAtom):
            return str(item)
        if not isinstance(item, sympy.Basic) or item.is_Symbol:
            return super()._print(item, **options)
        if item.is_number:
            value = complex(item)
            return repr(value if abs(value.imag) > 0 else value.real).replace("inf", "_inf").replace("nan", "_nan")
        if item.is_Add or item.is_Mul:
            return super()._print(item, **options)
        if item.is_Pow:
            return f"({self._print(item.base)})**({self._print(item.exp)})"
        return f"_{type(item).__name__}({', '.join(map(self._tensor, item.args))})"

    def _tensor(self, item: Any) -> str:
        """A bare number would be refused by torch's functions, or be taken as float32."""
        text = self._print(item)
        return f"_full_like({self.symbols[0]}, {text})" if item.is_number else text


def _selection(*pairs: Any) -> Any:
    """The branches of a Piecewise as nested choices. Where none holds it is NaN."""
    result, conditions = sympy.nan, [condition for _, condition in pairs]
    for index, (value, condition) in reversed(list(enumerate(pairs))):
        guard = sympy.Function("only_where")
        guarded = {symbol: guard(symbol, condition, *conditions[:index]) for symbol in value.free_symbols}
        value = value.xreplace(guarded)
        result = value if condition is sympy.true else sympy.Function("where")(condition, value, result)
    return result


def _require_known(expression: Any) -> None:
    if expression.has(sympy.DiracDelta):
        raise ValueError(
            "DiracDelta is zero at every point that is sampled, so a residual cannot see it. It also comes from "
            "differentiating a step or a kink. State the jump in flux between two subdomains with pk.Interface, "
            "or spread it into a narrow Gaussian."
        )
    for item in sympy.preorder_traversal(expression):
        is_arithmetic = item.is_Symbol or item.is_number or item.is_Add or item.is_Mul or item.is_Pow
        is_choice = isinstance(item, sympy.Piecewise | sympy.Tuple | sympy.logic.boolalg.BooleanAtom)
        if not (is_arithmetic or is_choice or type(item).__name__ in _FUNCTIONS):
            raise ValueError(
                f"SymPy's {type(item).__name__}, in {item}, cannot be computed on tensors. Express it by other "
                "functions with .rewrite() or sympy.expand_func, or write the term as a Python function."
            )


def lowered(symbols: Sequence[Any], expressions: Sequence[Any]) -> Callable[..., Any]:
    """A function of `symbols` that gives the one expression, or a tuple of several."""
    results = []
    for expression in expressions:
        expression = expression.replace(sympy.Contains, lambda item, members: members.as_relational(item))
        expression = expression.rewrite(sympy.SingularityFunction, sympy.Heaviside)
        expression = expression.replace(lambda e: e.is_number and not e.is_Rational, lambda e: e.evalf(30))
        _require_known(expression)
        results.append(expression.replace(sympy.Piecewise, _selection))
    namespace = {f"_{name}": item for name, item in (_FUNCTIONS | {"inf": math.inf, "nan": math.nan}).items()}
    result = results[0] if len(results) == 1 else tuple(results)
    return sympy.lambdify(symbols, result, modules=[namespace], printer=_Printer(symbols), cse=True)
