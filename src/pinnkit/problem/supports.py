"""The subdomains that fields live on."""

from collections.abc import Mapping, Sequence

import numpy as np

from pinnkit.geometry import Box, Domain, multiply, require_names
from pinnkit.problem.binding import ProblemError
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.fields import Field


def subdomain(region: Domain, domain: Domain) -> Domain:
    """The region's part of the domain. Axes that the region lacks run their full range."""
    require_names(region.axes, domain.axes, "axis")
    missing = {name: ends for name, ends in domain.bounds.items() if name not in region.axes}
    if missing or isinstance(region, Box):
        region = multiply([region, *([Box.on(domain.axes, missing)] if missing else [])], domain.axes)
    region = domain.aligned(region)
    if isinstance(region, Box) and isinstance(domain, Box):
        ends = np.stack([np.maximum(region.low, domain.low), np.minimum(region.high, domain.high)], axis=-1)
        return Box.on(domain.axes, {name: ends[index] for name, index in domain.axes.items()})
    probes = np.concatenate([region.survey.coordinates, region.boundary.survey.coordinates])
    return region if domain.contains(probes).all() else region & domain


class Supports(dict[str, Domain]):
    """The subdomain of each field that has one. Fields on equal subdomains share one object."""

    def __init__(self, domain: Domain, fields: Mapping[str, Field]) -> None:
        self.domain = domain
        for name, field in fields.items():
            try:
                if field.on is not None:
                    self._add(name, field.on)
            except ValueError as error:
                raise ProblemError(f"Field {name!r}: its on= is no part of the domain {domain}. {error}") from error

    def _add(self, field: str, region: Domain) -> None:
        own = subdomain(region, self.domain)
        if not _is_same(own, self.domain):
            self[field] = next((other for other in self.values() if _is_same(other, own)), own)

    def infer(self, fields: Sequence[str], constraints: Sequence[Constraint]) -> None:
        """Where the equations split the fields between subdomains, each lives on the one where its equations hold."""
        homes = {}
        for field in fields:
            users = [c for c in constraints if any(quantity.owner == field for quantity in c.quantities)]
            places = [c.term.on for c in users if c.kind in ("equation", "observation")]
            regions = [place for place in places if isinstance(place, Domain)]
            if regions and len(regions) == len(places) and all(_is_same(r, regions[0]) for r in regions):
                homes[field] = regions[0]
        first = next(iter(homes.values()), None)
        if first and (len(homes) < len(fields) or not all(_is_same(home, first) for home in homes.values())):
            for field, home in homes.items():
                if field not in self:
                    self._add(field, home)


def _is_same(first: Domain, second: Domain) -> bool:
    return repr(first) == repr(second) and first.signatures == second.signatures
