"""Fitting a place into a domain."""

from functools import partial

from pinnkit.geometry.boundaries import SurfacePart, boundary_sign, smooth_parts
from pinnkit.geometry.box import Box
from pinnkit.geometry.crossed import Crossed
from pinnkit.geometry.domain import Domain, multiply
from pinnkit.geometry.functions import unknown_name
from pinnkit.geometry.patches import Patches
from pinnkit.geometry.places import Place, Selection, Union
from pinnkit.geometry.region import Inside


def clip(place: Place, domain: Domain) -> Place:
    """The place's part of a domain or subdomain, on the axes of both. Axes that one lacks run their full range.

    A face or boundary of a compound's operand gives its part of the compound's boundary, with the compound's
    normal. Any other place keeps its own normal.
    """
    if isinstance(place, Selection):
        return Selection(clip(place.parent, domain), place.predicate)
    if place is domain or place.source is domain:
        return place
    for name in place.axes:
        is_space = place.axes.columns(name)[0] in place.axes.space_columns
        if (name in domain.axes and domain.axes.sizes[name] != place.axes.sizes[name]) or (
            name not in domain.axes and is_space and not set(domain.axes) <= set(place.axes)
        ):
            raise ValueError(unknown_name(name, domain.axes, "axis"))
    if extra := [name for name in place.axes if name not in domain.axes]:
        endless = {name: [(-float("inf"), float("inf"))] * len(place.axes.columns(name)) for name in extra}
        bounds = {name: ends if place.axes.is_vector(name) else ends[0] for name, ends in endless.items()}
        axes = place.axes.merged(domain.axes)
        domain = multiply([domain, Box.on(axes, bounds)], axes)
    if isinstance(place, Patches) and isinstance(domain, Box):
        return place.between(domain.axes, domain.low, domain.high, domain.margin)
    for factor in domain.factors:
        if factor is not domain and set(place.axes) <= set(factor.axes):
            return Crossed([clip(place, f) if f is factor else f for f in domain.factors], domain.axes)
    return _clip_on_all_axes(place, domain)


def _clip_on_all_axes(place: Place, domain: Domain) -> Place:
    normals = place.survey.normals[:, place.axes.space_columns]
    if _is_operand(place.source, domain) and normals.any(axis=1).all():
        test = partial(boundary_sign, domain)
        parts = [SurfacePart(_lifted(part, domain), domain, test) for part in smooth_parts(place)]
        # With nothing on the boundary it is an inclusion's rim or a seam, which lies inside.
        if found := [part for part in parts if len(part.survey)]:
            return Union(domain.axes, found)
    return Inside(_lifted(place, domain), domain)


def _lifted(place: Place, domain: Domain) -> Place:
    """The place on the domain's axes. Those that it lacks run over the domain's bounds."""
    if isinstance(place, Patches):
        clipped = place.between(domain.axes, domain.low, domain.high, domain.margin)
        dimension = place.dimension + domain.axes.width - place.axes.width
        return clipped if clipped.dimension == dimension else Patches(domain.axes, [], domain.margin)
    missing = {name: ends for name, ends in domain.bounds.items() if name not in place.axes}
    if not missing and list(place.axes) == list(domain.axes) and place.axes.parameters == domain.axes.parameters:
        return place
    return Crossed([place, *([Box.on(domain.axes, missing)] if missing else [])], domain.axes)


def _is_operand(source: Place | None, domain: Domain) -> bool:
    """Whether the domain is built from the shapes of `source`. Boxes match whatever axes a product has added."""
    if not isinstance(source, Domain) or isinstance(domain, Box):
        return False
    known = [signature for signature in domain.signatures if signature]
    return all(any(own <= other or other <= own for other in known) for own in source.signatures)
