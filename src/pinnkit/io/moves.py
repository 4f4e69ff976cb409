"""The moves of a strategy in a file. It holds no code, so only a class that exists already can be built."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

from pinnkit.strategy import CANDIDATES, Candidate
from pinnkit.strategy.search import Contender, Search


@dataclass(frozen=True, repr=False)
class UndefinedMove(Candidate):
    """Stands for a saved move whose class this program lacks."""

    name: str
    settings: dict[str, Any]

    def forecast(self, search: Search) -> float:
        return math.inf

    def apply(self, search: Search) -> Contender:
        raise ValueError(f"The strategy has a move {self.name}. Define that class before you load the solution.")


def _name(kind: type) -> str:
    return kind.__name__ if kind in CANDIDATES else f"{kind.__name__}, your own"


def _subclasses(kind: Any) -> list[type]:
    return [found for own in kind.__subclasses__() for found in (own, *_subclasses(own))]


def describe_move(value: Any) -> Any:
    if isinstance(value, Candidate):
        kind, settings = (
            (value.name, value.settings) if isinstance(value, UndefinedMove) else (_name(type(value)), vars(value))
        )
        return {"name": kind, "settings": {name: describe_move(own) for name, own in settings.items()}}
    if not isinstance(value, numbers.Real | str | tuple | list | None):
        raise TypeError(f"a move has a {type(value).__name__} among its settings")
    return list(map(describe_move, value)) if isinstance(value, tuple | list) else value


def restore_move(saved: Any) -> Any:
    """Of a class that was defined twice, as in a notebook, the later one."""
    if not isinstance(saved, dict):
        return tuple(map(restore_move, saved)) if isinstance(saved, list) else saved
    settings = {name: restore_move(own) for name, own in saved["settings"].items()}
    kind = {_name(kind): kind for kind in _subclasses(Candidate)}.get(saved["name"])
    return kind(**settings) if kind else UndefinedMove(saved["name"], settings)
