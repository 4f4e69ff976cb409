"""A problem: a domain, fields, unknown constants and the terms that tie them."""

import copy
import keyword
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from pinnkit.display import html_table
from pinnkit.geometry import Box, Domain, Place, Points, unknown_name
from pinnkit.problem.binding import ProblemError, blame
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.exactness import embedded_columns, transforms
from pinnkit.problem.fields import Field, Unknown
from pinnkit.problem.focus import FAR_TAIL_STRETCH, find_focus, focus_on_data, levels_off
from pinnkit.problem.probing import probe, probe_known
from pinnkit.problem.scan.feature import Feature
from pinnkit.problem.scan.grading import Grading, local_lengths
from pinnkit.problem.scan.search import find_features
from pinnkit.problem.setting import Setting
from pinnkit.problem.supports import Supports
from pinnkit.problem.terms import Equation, Observations, Term
from pinnkit.problem.translation import Translator
from pinnkit.sampling import Adaptive, Sampler


class Problem(Setting):
    """Everything that a solver needs. Mistakes in the statement are raised here, naming their term.

    `zone` is the part of an unbounded domain that matters most, as a finite Box over its infinite axes.
    Without it, the observations, the shapes, or the sources and coefficients set the zone.
    """

    least_spreads: Mapping[str, float] = {}  # by field, the least variation to measure residuals against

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
        listed = [Field(f) if isinstance(f, str) else f for f in ([fields] if isinstance(fields, str) else fields)]
        self.terms, self.zone = (terms,) if isinstance(terms, Term) else tuple(terms), zone
        self.unknowns = dict(unknowns or {})
        self._require_kinds(listed)
        super().__init__(domain, listed, self.unknowns)
        self._require_distinct_names(listed)

        constraints = self._translate()
        self.centre, self.spread, unstated = find_focus(domain, zone, constraints)
        # Points must reach a value stated at infinity. Otherwise they go that far only if no function grows.
        charts = [chart for constraint in constraints for chart in constraint.place.charts]
        if any((np.isinf(chart.low) & (chart.low == chart.high)).any() for chart in charts):
            self.tail_stretch = FAR_TAIL_STRETCH
        self.constraints = tuple(self._probed(constraint) for constraint in constraints)
        self._require_all_used()
        focus_on_data(self, unstated)
        if not (domain.is_bounded or self.observations) and levels_off(self):
            self.tail_stretch = FAR_TAIL_STRETCH
        self.transforms, self.embedded = transforms(self), embedded_columns(self)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The narrow features, jumps, kinks and corners that a scan of the known data finds."""
        return find_features(self)

    @cached_property
    def _gradings(self) -> dict[Place, Grading]:
        return {}

    def grading(self, place: Place) -> Grading:
        """The zones around the features on a place."""
        if place not in self._gradings:
            self._gradings[place] = Grading(self, self.features, place)
        return self._gradings[place]

    def add_features(self, features: Sequence[Feature]) -> None:
        if features:
            self.features, self._gradings = (*self.features, *features), {}

    def refocused(self, centre: np.ndarray, spread: np.ndarray, tail_stretch: float) -> "Problem":
        """The same problem with the focus that a saved model was trained with."""
        if np.allclose([*centre, *spread, tail_stretch], [*self.centre, *self.spread, self.tail_stretch], 1e-9, 0):
            return self
        other = copy.copy(self)
        other.centre, other.spread, other.tail_stretch = centre, spread, tail_stretch
        other.forget_scan()
        other.transforms = transforms(other)
        return other

    def forget_scan(self) -> None:
        """Have the data scanned again, since a function may read a variable that has changed."""
        for name in ("features", "_gradings"):
            vars(self).pop(name, None)

    def graded_sample(
        self, count: int, rng: np.random.Generator, place: Place, samplers: Sequence[Sampler] | None = None
    ) -> tuple[Points, np.ndarray]:
        """`count` points followed by more around any features, and their weights, whose mean is one."""
        grading = self.grading(place)
        points = Points.concatenate([self.sample(count, rng, place, samplers), *grading.extra(count, rng)])
        weights = grading.weights(count, points.coordinates)
        return points, weights / weights.mean()

    def singularity_weights(self, constraint: Constraint, coordinates: np.ndarray) -> np.ndarray:
        """A weight on a squared residual, which falls as distance² towards a corner or a break in stated values.

        Second derivatives have no finite mean square there. Unweighted, they would have the fields smoothed far and
        wide. Any lower, and a hidden source could pass unnoticed.
        """
        if constraint.kind != "equation" or max(quantity.order() for quantity in constraint.quantities) < 2:
            return np.ones(len(coordinates))
        stating = {c.name for c in self.constraints if all(p.stated and not p.stated.order() for p in c.parts)}
        # A narrow peak, edges and all, carries a mass that the equation has to pass on.
        stating -= {f.term for f in self.features if f.kind == "peak"}
        singular = [f for f in self.features if f.kind == "corner" or f.term in stating]
        return local_lengths(self, singular, coordinates).min(axis=1) ** 2

    def __repr__(self) -> str:
        unknowns = f", unknowns={list(self.unknowns)}" if self.unknowns else ""
        terms = list(dict.fromkeys(constraint.name for constraint in self.constraints))
        return f"Problem({self.domain}, fields={list(self.fields)}, terms={terms}{unknowns})"

    def _repr_html_(self) -> str:
        fields = [f"{name}({', '.join(inputs)})" for name, inputs in self.names.inputs.items()]
        outline = [["Problem on", repr(self.domain)], ["fields", ", ".join(fields)]]
        outline += [["unknowns", ", ".join(self.unknowns)]] * bool(self.unknowns)
        terms = [["term", "kind", "residuals", "uses"]]
        for c in self.constraints:
            uses = dict.fromkeys(quantity.owner for quantity in c.quantities if not quantity.is_known)
            terms.append([c.label, c.kind + ", exact" * c.term.exact, str(c.size), ", ".join(uses)])
        return f"<div>{html_table(outline)}{html_table(terms)}</div>"

    def without_training_choices(self, samplers: Sequence[Sampler] | None = None) -> "Problem":
        """The bare statement: no chosen weights, points or samplers, and no terms of weight zero."""
        bare, samplers = copy.copy(self), samplers or [Adaptive()] * self.axes.width
        bare.features, bare._gradings = self.features, self._gradings
        bare.constraints = tuple(
            replace(c, term=_bare(c.term), count=None, fixed=c.fixed if c.readings else None, samplers=samplers)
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
        """Equations and readings go first: they show where each field lives, and the order of a periodic condition."""
        self.supports = supports = Supports(self.domain, self.fields)
        translate = Translator(self.domain, self.names, self.terms, supports).translate
        named = dict(zip(_distinct_names(self.terms), self.terms, strict=True))
        early = {name: translate(t, name) for name, t in named.items() if isinstance(t, Equation | Observations)}
        supports.infer(list(self.fields), list(chain(*early.values())))
        return [constraint for name, term in named.items() for constraint in early.get(name) or translate(term, name)]

    def _probed(self, constraint: Constraint) -> Constraint:
        """The constraint with its number of residuals, once its place and functions have been tried."""
        with blame(constraint.name):
            points = constraint.fixed or self.scatter(64, np.random.default_rng(0), constraint.place)
            if not len(points):
                raise ValueError(f"Its place holds no point of the domain {self.domain}. Check its on=.")
            for field in {q.owner for q in constraint.quantities} & set(self.supports):
                if not self.supports[field].contains(points.coordinates).all():
                    raise ValueError(f"Some of its points lie outside {self.supports[field]}, where {field} lives.")
            has_normals = points.normals[:, self.names.normal_columns].any(axis=1).all()
            if any(bound.uses_normal for bound in constraint.functions) and not has_normals:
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


def _bare(term: Term) -> Term:
    bare = copy.copy(term)
    bare.weight = None
    return bare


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
