"""The numbers that a function can reach: in its code, defaults, closure and globals, and in what those refer to.

Names are left out, so renaming a variable is no change. Of an object or a dict, only the entries that the code
mentions count, so a set of options may also hold a time limit.
"""

import dis
import numbers
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

Route = tuple[Any, ...]  # the way from a function to one of its values

# Their code changes with their versions, and holds nothing of the user's.
_NUMERICAL = {"numpy", "scipy", "torch", "pandas", "sympy", "mpmath", "numba"}
_LIBRARIES = {*_NUMERICAL, *sys.stdlib_module_names, "pinnkit"} - {"__main__"}


def captured(function: Any) -> dict[Route, Any]:
    """Each number and array by its route, and the length of each collection."""
    names = {"__call__", "__wrapped__", "forward"}
    while True:  # the code that a name leads to may mention more names
        walk = _Walk(frozenset(names))
        found = dict(walk.values(function, ()))
        if walk.mentioned <= names:
            return found
        names |= walk.mentioned


def unchanged(before: Mapping[Route, Any], after: Mapping[Route, Any]) -> list[Any]:
    """The values that a call left as they were. The others are counters, logs and caches."""
    changed = {r for r in after if r not in before or not np.array_equal(before[r], after[r], equal_nan=True)}
    return [value for r, value in after.items() if not any(r[:end] in changed for end in range(len(r) + 1))]


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


class _Walk:
    def __init__(self, names: frozenset[str]) -> None:
        self.names, self.mentioned, self._seen = names, set[str](), dict[int, Any]()

    def values(self, value: Any, route: Route) -> Iterator[tuple[Route, Any]]:
        if isinstance(value, Tensor):
            value = value.detach().cpu().to_dense().numpy()
        if isinstance(value, list | tuple) and value and all(isinstance(item, float | int) for item in value):
            value = np.array(value, dtype=float)
        if isinstance(value, numbers.Number | np.generic | np.ndarray) or _is_series(value):
            if (array := np.array(value)).dtype.kind in "biufc":
                yield route, array
            elif isinstance(value, numbers.Real):  # such as a fraction
                yield route, np.array(float(value))
        elif isinstance(value, str):
            self.mentioned.add(value)
        elif id(value) not in self._seen:
            if not isinstance(value, tuple):  # Python may or may not share two equal tuples
                self._seen[id(value)] = value
            parts = self._parts(value)
            if isinstance(value, list | dict):
                yield route, np.array(len(parts))
            for index, part in enumerate(parts):
                yield from self.values(part, (*route, index))

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, partial):
            return [value.func, value.args, tuple(value.keywords.values())]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, ModuleType):
            return [] if _package(value.__name__) in _LIBRARIES else self._named(vars(value))
        if isinstance(value, type):
            classes = [own for own in value.__mro__ if _package(own.__module__) not in _LIBRARIES]
            return [part for own in classes for part in self._named(vars(own))]
        if isinstance(value, Mapping) or (_package(type(value).__module__) == "pandas" and hasattr(value, "columns")):
            entries = dict(value.items())
            is_looped = not self.names.isdisjoint({"items", "values"})
            return [] if not entries else (not is_looped and self._named(entries)) or list(entries.items())
        state: Any = object.__getstate__(value)  # the attributes, then any slots
        stores = state if isinstance(state, tuple) else [state]
        attributes = {name: entry for store in stores for name, entry in (store or {}).items()}
        if isinstance(value, nn.Module):
            return [type(value), *self._named(attributes), *value.parameters(), *value.buffers(), *value.children()]
        if _package(type(value).__module__) in _NUMERICAL:  # such as an interpolant, whose code is not read
            return list(attributes.values())
        return [type(value), *self._named(attributes)]

    def _named(self, entries: Mapping[Any, Any]) -> list[Any]:
        return [entry for name, entry in entries.items() if name in self.names]

    def _of_function(self, function: FunctionType) -> list[Any]:
        cells = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                cells[name] = cell.cell_contents
        if _package(function.__globals__.get("__name__")) in _LIBRARIES:
            return list(cells.values())  # a decorator keeps the user's function here
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return [*self._loaded(function.__code__, function.__globals__, cells), *defaults]

    def _loaded(self, code: CodeType, scope: Mapping[str, Any], cells: Mapping[str, Any]) -> Iterator[Any]:
        """What the code loads and does, in order. Operators and libraries' functions count as numbers too."""
        parameters, last = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], None
        for step in dis.get_instructions(code):
            name, argument, owner, last = step.opname, step.argval, last, None
            if isinstance(argument, CodeType):
                yield from self._loaded(argument, scope, cells)
            elif step.opcode in dis.hasconst or name == "LOAD_SMALL_INT":
                yield argument
            elif name in ("LOAD_GLOBAL", "LOAD_DEREF"):
                yield (last := (scope if name == "LOAD_GLOBAL" else cells).get(argument))
            elif name in ("LOAD_ATTR", "LOAD_METHOD"):
                self.mentioned.add(argument)
                if isinstance(owner, ModuleType) and _package(owner.__name__) in _LIBRARIES:
                    yield _code_of(argument)
                    last = owner
            elif "LOAD_FAST" in name:  # later Pythons join two steps in one
                loaded = [argument] if isinstance(argument, str) else argument[name.startswith("STORE") :]
                plain = [own for own in loaded if own in parameters and own not in code.co_cellvars]
                yield from map(parameters.index, plain)
            elif name in ("BINARY_OP", "COMPARE_OP", "UNARY_NEGATIVE", "UNARY_INVERT") and step.argrepr != "[]":
                yield _code_of(argument if name == "COMPARE_OP" else step.argrepr or name)


def _code_of(text: str) -> int:
    return zlib.crc32(text.encode())


def _is_series(value: Any) -> bool:
    return _package(type(value).__module__) == "pandas" and getattr(value, "ndim", None) == 1
