"""The scan of a whole problem."""

from collections.abc import Iterator

import numpy as np

from pinnkit.geometry import Place, Selection
from pinnkit.problem.binding import Bound, bind, blame
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.scan import corners
from pinnkit.problem.scan.candidates import SEED_LINES, from_levels, from_values
from pinnkit.problem.scan.constants import from_constants
from pinnkit.problem.scan.feature import Feature
from pinnkit.problem.scan.known import AlongSolution, KnownPart, quietly
from pinnkit.problem.scan.measuring import NARROW, features_at
from pinnkit.problem.scan.signals import Signals
from pinnkit.problem.setting import Setting

_MOST_COLUMNS = 6


def find_features(problem: Setting) -> tuple[Feature, ...]:
    with quietly():
        known = KnownPart(problem)
        scanned = [c for c in problem.constraints if not c.readings and c.term.weight != 0]
        in_data = [f for c in scanned for own in _functions(c) for f in _in_function(known, c.name, *own)]
        return (*in_data, *corners.disagreements(known), *corners.small_places(problem), *corners.shapes(problem))


def find_in_values(problem: Setting, bound: Bound, place: Place) -> list[Feature]:
    """The features of one function of the point, from its values alone."""
    with quietly():
        known = KnownPart(problem)
        return [
            f for chart in place.own_charts for f in _on_chart("", Signals(known, bound, chart.smooth()), watch=False)
        ]


def find_along(solution: AlongSolution, constraint: Constraint) -> list[Feature]:
    """The narrow peaks that a term has in the fields, such as a latent heat, where a solution passes them."""
    bounds = [bound for bound in constraint.functions if not bound.is_known]
    with quietly():
        found = [f for bound in bounds for f in _in_function(solution, constraint.name, bound, constraint.place)]
    return [feature for feature in found if feature.kind == "peak"]


def _functions(constraint: Constraint) -> Iterator[tuple[Bound, Place]]:
    """Each function of a constraint that takes coordinates, with where it is used. A predicate is one too."""
    place = constraint.place
    for bound in constraint.functions:
        if any(quantity.is_known for quantity in bound.arguments.values()):
            yield bound, place
    while isinstance(place, Selection):
        yield bind(place.predicate, constraint.names), (place := place.parent)


def _in_function(known: KnownPart, term: str, bound: Bound, place: Place) -> Iterator[Feature]:
    for chart in (own.smooth() for own in place.own_charts):
        try:
            yield from _on_chart(term, Signals(known, bound, chart))
        except Exception:  # a table may refuse the points of a chart that lie off its place
            with blame(term):
                yield from _on_chart(term, Signals(known, bound, chart, is_confined=True))


def _on_chart(term: str, signals: Signals, watch: bool = True) -> list[Feature]:
    if not 0 < (width := len(signals.columns)) <= _MOST_COLUMNS:
        return []
    strata = [signals.rng.permutation(SEED_LINES) + signals.rng.random(SEED_LINES) for _ in range(width)]
    seeds = signals.near(np.column_stack(strata) / SEED_LINES)
    if watch:
        signals.survey()
    candidates = [from_levels(signals, seeds)] if signals.has_levels else []
    if not signals.known.follows_fields:
        candidates += [from_values(signals, seeds), *([from_constants(signals, seeds)] if watch else [])]
    features = features_at(signals, term, np.concatenate([seeds[:0], *candidates]), seeds)
    # A short stretch of a long outline, or of a sphere's chart near a pole, may still be wide.
    widest = 3 * NARROW * signals.problem.spread if signals.is_plain.any() else np.inf
    return [feature for feature in features if (feature.widths < widest).any()]
