"""What a picture shows: a field, a derivative, an expression, or the fields of several materials as one."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from pinnkit.geometry import require_names
from pinnkit.inference.result import Result
from pinnkit.plot.section import Section

Function = Callable[..., Any]
What = str | Function | list[Any] | tuple[Any, ...] | None
Exact = Function | Mapping[str, Function]


class Subject:
    """By default the first field. Of a list, each point takes the first entry that lives there."""

    def __init__(self, solution: Result, what: What) -> None:
        self.solution, self.problem = solution, solution.problem
        self.parts = list(what) if isinstance(what, list | tuple) else [] if what is None else [what]
        self.parts = self.parts or [next(iter(self.problem.fields))]
        self.names = [_name(part) for part in self.parts]
        self.name = ", ".join(dict.fromkeys(self.names))
        if len(self.parts) > 1 and (whole := set(self.names) & set(self.problem.fields) - set(self.problem.supports)):
            raise ValueError(
                f"A list joins fields on different subdomains, and {min(whole)} fills the domain. Plot it by itself."
            )

    def section(self, at: Mapping[str, Any], resolution: int = 200) -> Section:
        return Section(self.problem, self.names, at, resolution)

    def values(self, section: Section) -> np.ndarray:
        return _joined([self._found(part, section) for part in self.parts])

    def errors(self, exact: Exact, section: Section) -> np.ndarray:
        pairs = zip(self.parts, self.names, strict=True)
        return _joined([self._found(part, section) - self.truth(exact, section, name) for part, name in pairs])

    def truth(self, exact: Exact, section: Section, name: str | None = None) -> np.ndarray:
        """A function of the coordinates, or the one that a dict holds under the name."""
        name = name or self.name
        named = exact if isinstance(exact, Mapping) else {name: exact}
        require_names([name], named, "exact field")
        return self.problem.exact_at(named[name], section.points)

    def _found(self, part: str | Function, section: Section) -> np.ndarray:
        values = self.solution.evaluate(part, **section.coordinates)
        if np.ndim(values) != 1:
            raise ValueError(f"{_name(part)} has several values at each point. Plot one component, or their norm.")
        return values


def _name(part: Any) -> str:
    return part if isinstance(part, str) else getattr(part, "__name__", "<lambda>").replace("<lambda>", "expression")


def _joined(layers: list[np.ndarray]) -> np.ndarray:
    return reduce(lambda top, below: np.where(np.isnan(top), below, top), layers)
