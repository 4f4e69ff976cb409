"""Equations written in SymPy. Fields are undefined functions, such as `sympy.Function("u")(x, t)`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def is_symbolic(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return bool(items) and all(hasattr(item, "free_symbols") for item in items)


def _expressions(equations: Any) -> list[Any]:
    """Each equation as an expression that should vanish, with its derivatives worked out."""
    import sympy

    items = equations if isinstance(equations, list | tuple | sympy.MatrixBase) else [equations]
    return [(e.lhs - e.rhs if isinstance(e, sympy.Eq) else e).doit() for e in items]


def function(equations: Any) -> Callable[..., Any]:
    """An ordinary function with pinnkit's parameter names, from an expression, an `Eq`, or a list of them.

    Terms call this themselves when they are given SymPy objects.
    """
    import sympy
    from sympy.core.function import AppliedUndef

    def name(item: Any) -> str:
        if isinstance(item, sympy.Derivative):
            return "_".join(name(part) for part in (item.expr, *item.variables))
        if not isinstance(item, AppliedUndef | sympy.Symbol):
            raise ValueError(f"SymPy left the derivative of {item} unevaluated. Write it out, or use real symbols.")
        for argument in item.args:
            if not isinstance(argument, AppliedUndef | sympy.Symbol):
                raise ValueError(f"{item} is not a field at the current point. State the place with on= instead.")
        return item.name

    results = []
    for expression in _expressions(equations):
        if expression.has(sympy.Integral, sympy.Subs):
            raise ValueError(f"{expression} is not pointwise. Use only the fields and derivatives at one point.")
        items = expression.atoms(sympy.Derivative, AppliedUndef, sympy.Symbol)
        # Numbers become floats, as torch's functions take tensors only.
        results.append(sympy.N(expression.xreplace({item: sympy.Symbol(name(item)) for item in items}), 17))
    symbols = sorted(set().union(*(result.free_symbols for result in results)), key=str)
    return sympy.lambdify(symbols, results[0] if len(results) == 1 else tuple(results), modules="torch", cse=True)


def manufactured(operator: Any, exact: Mapping[Any, Any]) -> Any:
    """The source f for which `operator = f` has the `exact` fields: `manufactured(u.diff(x, 2), {u: x**3})`."""
    sources = [expression.subs(exact).doit() for expression in _expressions(operator)]
    return sources if isinstance(operator, list | tuple) or len(sources) > 1 else sources[0]


def grad(expression: Any, *axes: Any) -> Any:
    """The gradient along the given symbols, as a column."""
    import sympy

    return sympy.Matrix([sympy.diff(expression, axis) for axis in axes])


def div(vector: Sequence[Any], *axes: Any) -> Any:
    """The divergence along the given symbols."""
    import sympy

    if len(vector) != len(axes):
        raise ValueError(f"div needs one symbol for each of the {len(vector)} components, as in div(v, x, y).")
    return sum(sympy.diff(component, axis) for component, axis in zip(vector, axes, strict=True))
