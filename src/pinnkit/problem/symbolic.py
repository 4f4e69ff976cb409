"""Equations written in SymPy. Fields are undefined functions, such as `sympy.Function("u")(x, t)`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from pinnkit.geometry import identifier
from pinnkit.problem.names import Names

# The names of the arguments of each undefined function.
Calls = dict[str, tuple[str, ...]]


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

    from pinnkit.problem.lowering import lowered  # it imports SymPy, which is slow

    def name(item: Any) -> str:
        if isinstance(item, sympy.Derivative):
            return "_".join(name(part) for part in (item.expr, *item.variables))
        if not isinstance(item, AppliedUndef | sympy.Symbol):
            raise ValueError(f"SymPy left the derivative of {item} unevaluated. Write it out, or use real symbols.")
        for argument in item.args:
            if not isinstance(argument, AppliedUndef | sympy.Symbol):
                raise ValueError(f"{item} is not a field at the current point. State the place with on= instead.")
        return identifier(item.name)

    results, calls = [], Calls()
    for expression in _expressions(equations):
        if expression.has(sympy.Integral, sympy.Subs):
            raise ValueError(f"{expression} is not pointwise. Use only the fields and derivatives at one point.")
        items = expression.atoms(sympy.Derivative, AppliedUndef, sympy.Symbol)
        results.append(expression.xreplace({item: sympy.Symbol(name(item)) for item in items}))
        for item in sorted(expression.atoms(AppliedUndef), key=str):
            note_call(calls, name(item), tuple(map(name, item.args)))
    result: Any = lowered(sorted(set().union(*(result.free_symbols for result in results)), key=str), results)
    result.field_calls = calls
    return result


def calls_in(function: Any) -> Calls:
    """The undefined functions in the expression that a function came from, if it came from one."""
    return getattr(function, "field_calls", {})


def note_call(calls: Calls, name: str, arguments: tuple[str, ...]) -> None:
    """Add to `calls`, in which a function may appear with one list of arguments only."""
    if calls.setdefault(name, arguments) != arguments:
        raise ValueError(
            f"{name}({', '.join(calls[name])}) and {name}({', '.join(arguments)}) are values at different points, and "
            f"a term sees a field at the current point only. Give {name} the same arguments everywhere."
        )


def require_current_point(calls: Calls, names: Names) -> None:
    """A field is passed at the current point whatever its arguments are, so they must say just that."""
    for name, arguments in calls.items():
        if (quantity := names.parse(name)) is None:
            continue
        call = f"{name}({', '.join(arguments)})"
        if not quantity.of_field:
            raise ValueError(f"{call}: {name} is not a field. Write it as a sympy.Symbol, or list it in fields=.")
        given, inputs = set(map(names.declared, arguments)), names.inputs[quantity.owner]
        # A law may also be written along the axes, and parameters may go unsaid.
        is_by_axes = set(names.axes_of(quantity.owner)) - names.axes.parameters <= given <= set(names.axes)
        if len(given) < len(arguments) or not (given == set(inputs) or is_by_axes):
            raise ValueError(
                f"{call} is not the field at the current point, which is {name}({', '.join(inputs)}). Write that, "
                "and state a place with on=. Delayed, composed and other non-local values are not supported."
            )


def manufactured(operator: Any, exact: Mapping[Any, Any]) -> Any:
    """The source f for which `operator = f` has the `exact` fields: `manufactured(u.diff(x, 2), {u: x**3})`."""
    sources = [expression.subs(exact).doit() for expression in _expressions(operator)]
    return sources if isinstance(operator, list | tuple) or len(sources) > 1 else sources[0]


def grad(expression: Any, *axes: Any) -> Any:
    """The gradient along the given symbols, as a column."""
    import sympy

    return sympy.Matrix([sympy.diff(expression, axis) for axis in axes])


def _has_jump(steps: Any, axis: Any) -> bool:
    """Whether neighbouring pieces are not seen to agree where the first one's condition ends."""
    import sympy
    from sympy.core.relational import Relational

    for (value, condition), (following, _) in pairwise(steps.args):
        ends = [end for test in condition.atoms(Relational) for end in sympy.solve(test.lhs - test.rhs, axis)]
        if any(not sympy.simplify((value - following).subs(axis, end)).is_zero for end in ends):
            return True
    return False


def div(vector: Sequence[Any], *axes: Any) -> Any:
    """The divergence along the given symbols."""
    import sympy

    if len(vector) != len(axes):
        raise ValueError(f"div needs one symbol for each of the {len(vector)} components, as in div(v, x, y).")
    for component, axis in zip(vector, axes, strict=True):
        for steps in sympy.sympify(component).atoms(sympy.Piecewise):
            if any(condition.has(axis) for _, condition in steps.args) and _has_jump(steps, axis):
                raise ValueError(
                    f"{steps} may jump along {axis}, and its derivative would drop the condition on the flux there. "
                    "Give each material a field of its own, and join them with pk.Interface."
                )
    return sum(sympy.diff(component, axis) for component, axis in zip(vector, axes, strict=True))
