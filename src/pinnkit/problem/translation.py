"""Turning each kind of term into constraints."""

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pinnkit.geometry import TIME, Domain, Place, Points, as_floats, clip, require_names, unknown_name
from pinnkit.problem import symbolic
from pinnkit.problem.binding import Bound, ProblemError, bind, blame, identity
from pinnkit.problem.constraints import Constraint, Kind, Part
from pinnkit.problem.names import Names, Quantity
from pinnkit.problem.tables import read_table
from pinnkit.problem.terms import (
    Dirichlet,
    Equation,
    Initial,
    Integral,
    Interface,
    Mean,
    Neumann,
    Observations,
    Periodic,
    Robin,
    Term,
)
from pinnkit.sampling import Adaptive, Sampler, Sobol

MOST_POINTS = 10**7
_MULTIPLIED = "the quantity"  # no parameter of a user's can have this name


def _quantity(quantity: Quantity) -> Bound:
    return Bound(identity, {"value": quantity})


def _product(factor: Callable[..., Any], /, **values: Any) -> Any:
    return values.pop(_MULTIPLIED) * factor(**values)


def _negative(function: Callable[..., Any], /, **values: Any) -> Any:
    return -1 * function(**values)


def _times(factor: Bound, quantity: Quantity) -> Bound:
    """factor × quantity, for a factor that depends on fields or unknowns."""
    return Bound(partial(_product, factor.function), factor.arguments | {_MULTIPLIED: quantity})


class Translator:
    """Translates the terms of one problem."""

    def __init__(self, domain: Domain, names: Names, terms: Sequence[Term], supports: Mapping[str, Domain]) -> None:
        if clash := names.clash():
            raise ProblemError(clash)
        self.domain, self.names, self.supports = domain, names, supports
        self._calls: dict[frozenset[str], symbolic.Calls] = {}
        self._equations: list[Bound] = []  # those that hold inside the domain
        periodic = [term for term in terms if isinstance(term, Periodic) and term.axis in names.axes]
        self.periodic_columns = {
            field: {c for t in periodic if field in t.fields_in(names) for c in names.axes.columns(t.axis)}
            for field in names.inputs
        }

    def translate(self, term: Term, name: str) -> list[Constraint]:
        """The constraints of a term. A periodic one takes its order from the equations translated before it."""
        with blame(name):
            if isinstance(term, Equation | Integral):
                return [self._expression(term, name)]
            if isinstance(term, Dirichlet | Neumann | Robin | Initial):
                return list(self._conditions(term, name))
            if isinstance(term, Periodic):
                require_names([term.axis], self.names.axes, "axis")
                return [c for column in self.names.axes.columns(term.axis) for c in self._periodic(term, name, column)]
            if isinstance(term, Interface):
                return [self._interface(term, name)]
            if isinstance(term, Observations):
                return list(self._observations(term, name))
            raise TypeError("Use one of the kinds of term, such as Equation, Dirichlet, Initial or Observations.")

    def _bind(self, function: Any) -> Bound:
        """Also refuses u(y, x) where another term has u(x, y)."""
        bound = bind(function, self.names)
        for name, arguments in symbolic.calls_in(bound.function).items():
            symbolic.note_call(self._calls.setdefault(frozenset(arguments), {}), name, arguments)
        return bound

    def _place(self, term: Term, default: Place) -> Place:
        if term.on is None:
            return default
        require_names(term.on.axes, self.names.axes, "axis")
        return clip(term.on, self.domain)

    def _expression(self, term: Equation | Integral, name: str) -> Constraint:
        bound = self._bind(term.function)
        homes = {id(home): home for q in bound.arguments.values() if (home := self.supports.get(q.owner))}
        if term.on is None and len(homes) > 1:
            raise ValueError("Its fields live on different subdomains. Say where it holds with on=, or split it.")
        place = self._place(term, next(iter(homes.values()), self.domain))
        if isinstance(term, Equation):
            kind: Kind = "equation" if place.dimension == self.domain.dimension else "boundary"
            self._equations += [bound] if kind == "equation" else []
            return self._constraint(term, name, kind, place, [Part([bound])])
        if not isinstance(term.value, numbers.Real) or not np.isfinite(float(term.value)):
            raise TypeError(f"Its value must be a finite number; got {term.value!r}. Put unknowns in the function.")
        if term.points is not None or term.sampler is not None:
            raise ValueError("An integral takes its points from a quadrature rule. Leave out points= and sampler=.")
        if isinstance(term, Mean) and any(np.isinf(chart.size) for chart in place.charts):
            raise ValueError("An unbounded place has no mean. Use pk.Integral, or a finite place with on=.")
        return self._constraint(term, name, "integral", place, [Part([bound])])

    def _conditions(self, term: Dirichlet | Neumann | Robin | Initial, name: str) -> Iterator[Constraint]:
        for option in term.doubtful:
            if option in self.names.inputs:
                raise ValueError(f"{option}= could be the option or the field. {term.remedy(option)}")
        parts = [self._stated_part(term, key, value) for key, value in term.values.items()]
        if isinstance(term, Initial):
            return self._by_support(term, name, "initial", self._initial_place(term), parts)
        periodic = set.intersection(*(self.periodic_columns[field] for field, _ in parts))
        sides = self.domain.sides(c for c in self.names.axes.space_columns if c not in periodic)
        if term.on is None and not sides.charts:
            raise ValueError(
                "The domain has no finite, non-periodic space boundary, so the term's place holds no point. "
                "Name a place with on=box.face(...), or use pk.Initial for the first time."
            )
        return self._by_support(term, name, "boundary", self._place(term, sides), parts)

    def _stated_part(self, term: Term, key: str, value: Any) -> tuple[str, Part]:
        quantity = self.names.parse(key)
        # Only Dirichlet and Initial also take derivatives.
        is_allowed = isinstance(term, Dirichlet | Initial) or self.names.declared(key) in self.names.inputs
        if quantity is None or not quantity.of_field or not is_allowed:
            raise ValueError(unknown_name(key, self.names.inputs, "field"))
        if quantity.kind == "gradient":
            raise ValueError(f"{key} is a vector. State its components with pk.Equation(..., on=place).")
        slope = Quantity("normal_derivative", quantity.owner, self.names.normal_columns)
        products: list[tuple[Bound | None, Quantity]] = [(None, slope if isinstance(term, Neumann) else quantity)]
        if isinstance(term, Robin):
            if not isinstance(value, tuple | list) or len(value) != 3:
                raise TypeError(f"Write Robin({key}=(a, b, g)) for a*{key} + b*{key}_n = g; got {value!r}.")
            a, b, value = value
            products = [(self._bind(a), quantity), (self._bind(b), slope)]
        return quantity.owner, self._linear(products, value)

    def _linear(self, products: Sequence[tuple[Bound | None, Quantity]], value: Any) -> Part:
        """Σ factor × quantity = value. Whatever depends on the point alone is set aside to be computed once."""
        pairs = [
            (_quantity(quantity), factor) if factor is None or factor.is_known else (_times(factor, quantity), None)
            for factor, quantity in products
        ]
        if not (target := self._bind(value)).is_known:
            pairs.append((target, bind(-1, self.names)))
        return Part([pair[0] for pair in pairs], [pair[1] for pair in pairs], target if target.is_known else None)

    def _by_support(
        self, term: Term, name: str, kind: Kind, place: Place, parts: Sequence[tuple[str, Part]]
    ) -> Iterator[Constraint]:
        """A constraint for the fields of each subdomain, on that subdomain's part of the place."""
        groups: dict[Domain | None, list[tuple[str, Part]]] = {}
        for field, part in parts:
            groups.setdefault(self.supports.get(field), []).append((field, part))
        for home, own in groups.items():
            constraint = self._constraint(term, name, kind, clip(place, home) if home else place, [p for _, p in own])
            yield replace(constraint, suffix=f"[{own[0][0]}]" * (len(groups) > 1))

    def _initial_place(self, term: Term) -> Place:
        if TIME not in self.names.axes or np.isinf(self.domain.bounds[TIME][0]):
            raise ValueError(
                "Initial needs an axis named t with a finite start. "
                "Along another axis write pk.Dirichlet(u=..., u_x=..., on=box.face(x=...))."
            )
        (column,) = self.names.axes.columns(TIME)
        start = self.domain.low[column]
        return self._place(term, self.domain).during(column, start, start) if term.on else self.domain.face(t=start)

    def _periodic(self, term: Periodic, name: str, column: int) -> list[Constraint]:
        period = self.domain.high[column] - self.domain.low[column]
        if np.isinf(period) or term.on is not None:
            raise ValueError(f"Periodic needs finite bounds on {term.axis} and takes no on=.")
        require_names(term.fields_in(self.names), self.names.inputs, "field")
        start, stop = (self.domain.section({column: end[column]}) for end in (self.domain.low, self.domain.high))
        parts, used = [], [quantity for equation in self._equations for quantity in equation.arguments.values()]
        axis = self.names.declared(term.axis)
        for field in term.fields_in(self.names):
            order = max((q.order(column) for q in used if q.owner == field), default=0)
            home = self.supports.get(field, self.domain)
            reached = [home.contains(face.survey.coordinates).any() for face in (start, stop)]
            if sum(reached) == 1:
                raise ValueError(f"{field} reaches only one end of {term.axis}. Name the periodic fields with fields=.")
            # A field that no equation differentiates along the axis follows from the others.
            if axis in self.names.inputs[field] and (order or term.fields or not self._equations) and all(reached):
                derivatives = [Quantity("derivative", field, (column,) * k) for k in range(max(order, 1))]
                parts += [(field, Part([_quantity(derivative)])) for derivative in derivatives]
        shift = period * np.eye(self.names.axes.width)[column]
        for face, step in ((start, shift), (stop, -shift)):
            points = face.survey.coordinates
            if len(points) < (64 if face.dimension else 1) or not self.domain.contains(points + step).all():
                raise ValueError(
                    f"Periodic needs the domain to end in two flat faces of the same shape across {term.axis}. "
                    "Keep holes clear of those faces, or cut both alike."
                )
        if not parts:
            raise ValueError(f"No equation has a derivative along {term.axis}. Name the fields with fields=.")
        label = f" {self.names.axes.labels[column]}" * self.names.axes.is_vector(term.axis)
        constraints = self._by_support(term, name, "periodic", start, parts)
        return [replace(constraint, shift=shift, suffix=label + constraint.suffix) for constraint in constraints]

    def _interface(self, term: Interface, name: str) -> Constraint:
        fields = self.names.declared(term.first), self.names.declared(term.second)
        require_names(fields, self.names.inputs, "field")
        homes = [self.supports[field] for field in fields if field in self.supports]
        if fields[0] == fields[1] or (term.on is None and len(homes) < 2):
            raise ValueError('It joins two fields on two subdomains. State each as pk.Field("T1", on=subdomain).')
        place = self._place(term, self.domain) if term.on else homes[0].interface(homes[1])
        first, second = (Quantity("derivative", field) for field in fields)
        parts = [self._linear([(None, first), (bind(-1, self.names), second)], 0)]
        if term.flux is not None:
            if not isinstance(term.flux, tuple | list) or len(term.flux) != 2:
                raise TypeError(f"flux= needs the two materials' coefficients, as in (400, 1.38); got {term.flux!r}.")
            near, far = (self._bind(coefficient) for coefficient in term.flux)
            first, second = (Quantity("normal_derivative", field, self.names.normal_columns) for field in fields)
            opposed = Bound(partial(_negative, far.function), far.arguments)
            parts.append(self._linear([(near, first), (opposed, second)], 0))
        return self._constraint(term, name, "boundary", place, parts)

    def _observations(self, term: Observations, name: str) -> Iterator[Constraint]:
        if not (term.on is None and term.points is None and term.sampler is None):
            raise ValueError("Observations take their points from the table. Leave out on=, points= and sampler=.")
        for bound, readings in read_table(term, self.names, self.domain):
            constraint = self._constraint(term, name, "observation", self.domain, [Part([bound])])
            fixed = Points(readings.coordinates, self.domain.boundary.locate(readings.coordinates)[1])
            yield replace(constraint, fixed=fixed, readings=readings, suffix=f"[{readings.label}]")

    def _constraint(self, term: Term, name: str, kind: Kind, place: Place, parts: list[Part]) -> Constraint:
        constraint = Constraint(name, kind, term, self.names, place, parts, self._samplers(term.sampler))
        if kind == "boundary" and "n" in self.names.axes:
            for quantity in constraint.quantities:
                if quantity.kind == "derivative" and quantity.columns == self.names.axes.columns("n"):
                    raise ValueError(
                        f"On a boundary, {quantity.owner}_n could be the derivative along the normal or along the "
                        "axis n. Rename the axis."
                    )
        if isinstance(term.points, numbers.Real):
            if not 1 <= float(term.points) <= MOST_POINTS or float(term.points) % 1:
                raise ValueError(f"points= needs a whole number from 1 to {MOST_POINTS:,}; got {term.points}.")
            return replace(constraint, count=int(float(term.points)))
        return constraint if term.points is None else replace(constraint, fixed=self._listed(term.points, place))

    def _samplers(self, sampler: Any) -> list[Sampler]:
        axes = self.names.axes
        by_axis = sampler if isinstance(sampler, Mapping) else dict.fromkeys(axes, sampler or Adaptive())
        for axis, choice in by_axis.items():
            require_names([axis], axes, "axis")
            if not isinstance(choice, Sampler):
                raise TypeError(f"sampler= needs a sampler such as pk.sampling.Sobol(); got {choice!r}.")
        by_axis = {self.names.declared(axis): choice for axis, choice in by_axis.items()}
        return [by_axis.get(axis, Sobol()) for axis in axes for _ in axes.columns(axis)]

    def _listed(self, points: Any, place: Place) -> Points:
        axes = self.names.axes
        if hasattr(points, "keys"):
            coordinates = axes.join(dict(points.items()))[0]
        else:
            coordinates = as_floats(points).copy()
            coordinates = coordinates[:, None] if coordinates.ndim == 1 and axes.width == 1 else coordinates
        if coordinates.shape[1:] != (axes.width,) or not len(coordinates):
            raise ValueError(
                f"points= has shape {coordinates.shape}. Give at least one row of ({', '.join(axes.labels)})."
            )
        found, normals = place.locate(coordinates)
        if not found.all():
            raise ValueError(
                f"{(~found).sum()} of the listed points lie outside the term's place, first "
                f"{coordinates[np.argmin(found)].tolist()}. Drop them, or state the place with on=."
            )
        return Points(coordinates, normals)
