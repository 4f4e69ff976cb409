"""The objects of a run as plain data, and back. Only training's own classes can be built, and nothing is imported.

The data mirror the classes' attributes, so only the code that wrote them can read them.
"""

import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry.points import Points
from pinnkit.io.container import Document
from pinnkit.io.histories import describe_history, restore_history
from pinnkit.io.models import describe_model, restore_model
from pinnkit.io.networks import as_array
from pinnkit.model.fields import FieldModel
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.names import Quantity
from pinnkit.problem.setting import Setting
from pinnkit.training.history import History

_PACKAGES = tuple(f"pinnkit.{p}." for p in ("training", "sampling", "model", "objective", "optim", "inference"))
_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, type] = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)}


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _allowed_classes() -> dict[str, type]:
    modules = {name: module for name, module in list(sys.modules.items()) if name.startswith(_PACKAGES)}
    found = [item for module in modules.values() for item in vars(module).values() if isinstance(item, type)]
    return {_name(kind): kind for kind in (Points, Quantity, *(k for k in found if k.__module__ in modules))}


def encode(root: Any, externals: Sequence[Any]) -> list[Document]:
    """A node for each object that `root` holds, itself first. `externals` are only referred to, by position."""
    encoder = _Encoder(externals)
    encoder.refer(root)
    # A time window makes its own constraints, and may have been met after them.
    problems = [item for item in (*externals, *encoder.objects) if isinstance(item, Setting)]
    for node, item in zip(encoder.nodes, list(encoder.objects), strict=False):
        if node["kind"] == "constraint":
            if (owner := next((problem for problem in problems if item in problem.constraints), None)) is None:
                raise TypeError(f"the term {item.label!r} belongs to none of the run's problems")
            node |= {"problem": encoder.refer(owner), "position": owner.constraints.index(item)}
    return encoder.nodes


class _Encoder:
    def __init__(self, externals: Sequence[Any]) -> None:
        self.classes, self.externals = _allowed_classes(), {id(item): i for i, item in enumerate(externals)}
        self.nodes: list[Document] = []
        self.objects: list[Any] = []  # held, so that no id is used twice
        self.numbers: dict[int, int] = {}

    def refer(self, item: Any) -> Any:
        """A plain value as it is, or else the number of its node in a list."""
        if item is None or type(item) in (bool, int, float, str):
            return item
        if id(item) not in self.numbers:
            self.numbers[id(item)] = len(self.nodes)
            self.objects.append(item)
            node: Document = {}
            self.nodes.append(node)
            node |= self._node(item)
        return [self.numbers[id(item)]]

    def _node(self, item: Any) -> Document:
        kind = type(item)
        if id(item) in self.externals:
            return {"kind": "external", "position": self.externals[id(item)]}
        if kind in _COLLECTIONS.values():
            return {"kind": kind.__name__, "items": list(map(self.refer, item))}
        if kind in _MAPPINGS.values():
            return {"kind": kind.__name__, "items": [[self.refer(k), self.refer(v)] for k, v in item.items()]}
        if isinstance(item, np.ndarray | np.generic):
            return {"kind": "array" if kind is np.ndarray else "scalar", "values": np.array(item)}
        if kind is Tensor:
            return {"kind": "tensor", "values": as_array(item)}
        if kind is slice:
            return {"kind": "slice", "ends": [item.start, item.stop, item.step]}
        if kind is np.random.Generator:  # SciPy's designs spawn from the seed, which the state does not show
            return {"kind": "generator", "state": item.bit_generator.state, "seed": item.bit_generator.seed_seq.state}
        if kind is History:
            return {"kind": "history", "columns": describe_history(item)}
        if isinstance(item, FieldModel):
            return {"kind": "model", "model": describe_model(item)}
        if kind is Constraint:
            return {"kind": "constraint"}
        if self.classes.get(_name(kind)) is not kind or isinstance(item, nn.Module | list | dict | str):
            raise TypeError(f"a checkpoint cannot hold a {_name(kind)}")
        if isinstance(item, tuple):
            return {"kind": "record", "class": _name(kind), "items": list(map(self.refer, item))}
        return {"kind": "object", "class": _name(kind), "state": self.refer(item.__getstate__())}


class Decoder:
    """Builds the objects of `encode` again. Models get their `setting`, and the user's modules from `given`."""

    def __init__(
        self,
        nodes: list[Document],
        externals: Sequence[Any],
        setting: Setting,
        given: nn.Module | None,
        device: torch.device,
    ) -> None:
        self.nodes, self.externals, self.setting, self.given, self.device = nodes, externals, setting, given, device
        self.classes, self.objects = _allowed_classes(), dict[int, Any]()

    def root(self) -> Any:
        return self._value([0])

    def _value(self, reference: Any) -> Any:
        if not isinstance(reference, list):
            return reference
        (number,) = reference
        if number not in self.objects:
            self.objects[number] = self._built(number, self.nodes[number])
        return self.objects[number]

    def _built(self, number: int, node: Document) -> Any:
        kind = node["kind"]
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(self._value, node["items"]))
        if kind in _MAPPINGS:
            return _MAPPINGS[kind]({self._value(key): self._value(value) for key, value in node["items"]})
        match kind:
            case "external":
                return self.externals[node["position"]]
            case "array":
                return node["values"].copy(order="K")
            case "scalar":
                return node["values"][()]
            case "tensor":
                return torch.tensor(node["values"], device=self.device)
            case "slice":
                return slice(*node["ends"])
            case "generator":
                seed = {name: node["seed"][name] for name in ("spawn_key", "n_children_spawned")}
                generator = np.random.default_rng(np.random.SeedSequence(node["seed"]["entropy"], **seed))
                generator.bit_generator.state = node["state"]
                return generator
            case "history":
                return restore_history(node["columns"])
            case "model":
                return restore_model(node["model"], self.setting, self.given).to(self.device)
            case "constraint":
                return self._value(node["problem"]).constraints[node["position"]]
            case "record":
                return tuple.__new__(self.classes[node["class"]], map(self._value, node["items"]))
        # It is known before its state is built, which may lead back to it.
        item: Any = object.__new__(self.classes[node["class"]])
        self.objects[number] = item
        state = self._value(node["state"])
        getattr(item, "__setstate__", vars(item).update)(state or {})
        return item
