"""The state of training, which is a tree of plain values, as JSON with arrays."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit.io.histories import describe_history, restore_history
from pinnkit.io.models import describe_model
from pinnkit.io.moves import describe_move, restore_move
from pinnkit.io.networks import as_array
from pinnkit.model import Model
from pinnkit.strategy.search import Candidate
from pinnkit.training import History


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
            return {"move": describe_move(value)}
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
        "move": restore_move,
        "counter": lambda items: Counter(dict(restore(items))),
        "dict": lambda items: dict(restore(items)),
        "tuple": lambda items: tuple(restore(items)),
    }
    return restore(saved)
