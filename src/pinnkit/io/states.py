"""The state of training, which is a tree of plain values, as JSON with arrays."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit.io.histories import describe_history, restore_history
from pinnkit.io.models import describe_model
from pinnkit.io.networks import as_array
from pinnkit.model import Model
from pinnkit.strategy.automatic import candidate_classes
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.training import History


@dataclass(frozen=True, repr=False)
class UndefinedMove(Candidate):
    """Stands for a saved move whose class this program lacks."""

    name: str
    settings: dict[str, Any]

    def forecast(self, search: Search) -> float:
        return math.inf

    def apply(self, search: Search) -> Contender:
        raise ValueError(f"The strategy has a move {self.name}. Define that class before you load the solution.")


def _move(name: str, settings: dict[str, Any]) -> Candidate:
    """A file holds no code, so only a class that exists already can be built."""
    kind = candidate_classes().get(name)
    return kind(**settings) if kind else UndefinedMove(name, settings)


def describe_state(value: Any) -> Any:
    """Whatever JSON lacks becomes a dict whose one key names its kind."""
    if value is None or isinstance(value, bool | int | float | str | np.generic):
        return value
    match value:
        case np.ndarray():
            return value.copy()
        case Tensor():
            return {"tensor": as_array(value)}
        case Model():
            return {"model": describe_model(value)}
        case History():
            return {"history": describe_history(value)}
        case Candidate():
            return {"move": [type(value).__name__, describe_state(vars(value))]}
        case dict():
            return {"counter" if isinstance(value, Counter) else "dict": describe_state([[*i] for i in value.items()])}
        case tuple():
            return {"tuple": describe_state([*value])}
        case list():
            return [describe_state(item) for item in value]
    raise TypeError(f"it holds a {type(value).__name__}, which is not plain data")


def restore_state(saved: Any, device: torch.device, restore_model: Callable[[Any], Model]) -> Any:
    def restore(item: Any) -> Any:
        if not isinstance(item, dict):
            return list(map(restore, item)) if isinstance(item, list) else item
        ((kind, content),) = item.items()
        return kinds[kind](content)

    kinds: dict[str, Callable[[Any], Any]] = {
        "tensor": lambda array: torch.tensor(array, device=device),
        "model": lambda model: restore_model(model).to(device),
        "history": restore_history,
        "move": lambda move: _move(move[0], restore(move[1])),
        "counter": lambda items: Counter(dict(restore(items))),
        "dict": lambda items: dict(restore(items)),
        "tuple": lambda items: tuple(restore(items)),
    }
    return restore(saved)
