"""Names as Python reads them. It normalises identifiers but not strings, so the keyword µ is not the string "µ"."""

import unicodedata
from collections.abc import Iterable
from typing import Any


def identifier(name: Any) -> Any:
    """The parameter or keyword that Python makes of a name."""
    return unicodedata.normalize("NFKC", name) if isinstance(name, str) else name


def as_declared(name: Any, declared: Iterable[str]) -> Any:
    """The declared name that Python reads as it reads `name`, or else `name` itself."""
    wanted = identifier(name)
    return next((own for own in declared if identifier(own) == wanted), name)


class ByName[Value](dict[str, Value]):
    """A dict that keeps its keys as they were typed, and finds them by any spelling that Python reads alike."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or super().__contains__(as_declared(name, self))

    def __missing__(self, name: str) -> Value:
        if name not in self:
            raise KeyError(name)
        return self[as_declared(name, self)]
