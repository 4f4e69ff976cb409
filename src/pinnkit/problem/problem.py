"""A problem: a domain, fields, unknown constants and the terms that tie them."""

import copy
import keyword
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnkit.geometry.box import Box
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.functions import unknown_name
from pinnkit.geometry.places import Place, Points
from pinnkit.problem.binding import ProblemError, blame
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.focus import find_focus
from pinnkit.problem.names import Names
from pinnkit.problem.probing import probe, probe_known
from pinnkit.problem.terms import Periodic, Term
from pinnkit.problem.translation import Translator
from pinnkit.sampling import Adaptive, Sampler, Sobol, Uniform
from pinnkit.sampling.drawing import Drawer


class Problem:
    """Everything that a solver needs. Mistakes in the statement are raised here, naming their term.

    `zone` is the part of an unbounded domain that matters most, as a finite Box over its infinite axes.
    Without it, the observations, the shapes or the sources set the zone.
    """

    def __init__(
        self,
        domain: Domain,
        fields: Sequence[str | Field] | str = ("u",),
        terms: Sequence[Term] = (),
        unknowns: Mapping[str, Unknown] | None = None,
        *,
        zone: Box | None = None,
    ) -> None:
        if not isinstance(domain, Domain):
            raise TypeError(
                f"The domain must be a pk.Box or a shape, as in pk.Box(x=(0, 1)) or pk.Disk(); got {domain!r}."
            )
        self.domain, self.axes, self.zone = domain, domain.axes, zone
        listed = [Field(f) if isinstance(f, str) else f for f in ([fields] if isinstance(fields, str) else fields)]
        self.terms = (terms,) if isinstance(terms, Term) else tuple(terms)
        self.unknowns = dict(unknowns or {})
        self._require_kinds(listed)
        self.fields = {field.name: field for field in listed}
        self.names = Names(self.axes, {f.name: f.axes or tuple(self.axes) for f in listed}, list(self.unknowns))
        self._require_distinct_names(listed)

        constraints = self._translate()
        self.centre, self.spread = find_focus(domain, zone, constraints)
        # Points must reach a value stated at infinity. Otherwise they stay where users' functions do not overflow.
        charts = [chart for constraint in constraints for chart in constraint.place.charts]
        self._tail_stretch = 200.0 if any((np.isinf(c.low) & (c.low == c.high)).any() for c in charts) else 8.0
        self.constraints = tuple(self._probed(constraint) for constraint in constraints)
        self._require_all_used()
        self.centre, self.spread = find_focus(domain, zone, self.constraints, scan_sources=True)

    def __repr__(self) -> str:
        unknowns = f", unknowns={list(self.unknowns)}" if self.unknowns else ""
        terms = list(dict.fromkeys(constraint.name for constraint in self.constraints))
        return f"Problem({self.domain}, fields={list(self.fields)}, terms={terms}{unknowns})"

    @property
    def equations(self) -> list[Constraint]:
        """The constraints that hold inside the domain."""
        return [constraint for constraint in self.constraints if constraint.kind == "equation"]

    @property
    def observations(self) -> list[Constraint]:
        """The observed columns that are to be fitted. Those of weight zero are only watched."""
        return [c for c in self.constraints if c.kind == "observation" and c.term.weight != 0]

    def order(self, field: str, column: int | None = None) -> int:
        """The highest derivative of a field in the equations, in all or along one column."""
        used = [q for equation in self.equations for q in equation.quantities if q.owner == field]
        return max((quantity.order(column) for quantity in used), default=0)

    def sample(
        self,
        count: int,
        rng: np.random.Generator,
        place: Place | None = None,
        samplers: Sequence[Sampler] | None = None,
    ) -> Points:
        """Points in the domain or in a place, with one sampler per column."""
        drawer = Drawer(samplers or [Sobol()] * self.axes.width, self.centre, self.spread, rng, self._tail_stretch)
        return (place or self.domain).sample(count, drawer)

    def without_training_choices(self, samplers: Sequence[Sampler] | None = None) -> "Problem":
        """The bare statement: no chosen weights, points or samplers, and no terms of weight zero."""
        bare, samplers = copy.copy(self), samplers or [Adaptive()] * self.axes.width
        bare.constraints = tuple(
            replace(c, term=Term(), count=None, fixed=c.fixed if c.readings else None, samplers=samplers)
            for c in self.constraints
            if c.term.weight != 0
        )
        return bare

    def _require_kinds(self, fields: list[Field]) -> None:
        for option, items, kind, example in (
            ("fields", fields, Field, '["u"]'),
            ("terms", self.terms, Term, "[pk.Equation(function), pk.Dirichlet(u=0)]"),
            ("unknowns", self.unknowns.values(), Unknown, '{"a": pk.Unknown(1.0)}'),
        ):
            if not all(isinstance(item, kind) for item in items) or (not items and option != "unknowns"):
                raise TypeError(f"Write {option}={example}; got {list(items)!r}.")

    def _require_distinct_names(self, fields: list[Field]) -> None:
        for name, count in Counter([*self.axes, *(f.name for f in fields), *self.unknowns, "normal"]).items():
            if count > 1 or not str(name).isidentifier() or keyword.iskeyword(name):
                raise ProblemError(
                    f"The name {name!r} is taken twice or cannot be a function's parameter. Choose another."
                )
        for field, inputs in self.names.inputs.items():
            states = [other for other in self.fields if other != field and not self.names.is_law(other)]
            if strangers := [name for name in inputs if name not in self.axes and name not in states]:
                raise ProblemError(f"Field {field!r}: {unknown_name(strangers[0], [*self.axes, *states], 'axis')}")
            if self.names.is_law(field) and any(name in self.axes for name in inputs):
                raise ProblemError(f"Field {field!r} may depend on axes or on other fields, but not on both.")

    def _translate(self) -> list[Constraint]:
        translator = Translator(self.domain, self.names, self.terms)
        named = list(enumerate(zip(self.terms, _distinct_names(self.terms), strict=True)))
        translated: dict[int, list[Constraint]] = {}
        for index, (term, name) in sorted(named, key=lambda item: isinstance(item[1][0], Periodic)):
            equations = [c for group in translated.values() for c in group if c.kind == "equation"]
            with blame(name):
                translated[index] = translator.translate(term, name, equations)
        return [constraint for index in sorted(translated) for constraint in translated[index]]

    def _probed(self, constraint: Constraint) -> Constraint:
        """The constraint with its number of residuals, once its place and functions have been tried."""
        with blame(constraint.name):
            uniform = [Uniform()] * self.axes.width
            points = constraint.fixed or self.sample(64, np.random.default_rng(0), constraint.place, uniform)
            if not len(points):
                raise ValueError(f"Its place holds no point of the domain {self.domain}. Check its on=.")
            bounds = [b for part in constraint.parts for b in (*part.expressions, *part.coefficients, part.target) if b]
            kinds = {quantity.kind for bound in bounds for quantity in bound.arguments.values()}
            if (
                kinds & {"normal", "normal_derivative"}
                and not points.normals[:, self.names.normal_columns].any(axis=1).all()
            ):
                raise ValueError(
                    "It uses the normal, which exists only on a boundary in space. Place it with on=box.boundary or "
                    "on=box.face(...), or ask for a derivative such as u_x, or write pk.Initial(u_t=...)."
                )
            probe_known(constraint.data, points)
            parts = []
            for part in constraint.parts:
                size = max(probe(bound, self.names, points) for bound in part.expressions)
                if size > 1 and constraint.kind not in ("equation", "boundary"):
                    raise ValueError("The function returned a tuple. Return one value per point.")
                parts.append(replace(part, size=size))
        return replace(constraint, parts=parts)

    def _require_all_used(self) -> None:
        used = {q.owner for c in self.constraints if c.kind != "periodic" for q in c.quantities}
        for name in (*self.fields, *self.unknowns):
            if name not in used:
                raise ProblemError(
                    f"No term uses {name!r}. Ask for it by name in an equation, or remove it from "
                    f"{'fields' if name in self.fields else 'unknowns'}=."
                )


def _distinct_names(terms: Iterable[Term]) -> list[str]:
    """Each term's name; repeats are numbered from 2."""
    names: list[str] = []
    for term in terms:
        name, number = term.default_name, 1
        while name in names:
            number += 1
            name = f"{term.default_name} {number}"
        names.append(name)
    return names
