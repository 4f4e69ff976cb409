"""What each parameter name of a user's function stands for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pinnkit.geometry import Axes, as_declared, identifier

HIGHEST_ORDER = 4


@dataclass(frozen=True)
class Quantity:
    """One value that a function can ask for.

    | kind | `owner` | `columns` |
    |---|---|---|
    | coordinate | the axis | its columns |
    | derivative | the field | sorted, one per differentiation; empty for the field's value |
    | gradient, laplacian | the field | the columns to stack or sum over |
    | normal_derivative | the field | the columns that a normal can point along |
    | normal | | the same |
    | constant | the unknown | |

    Columns past the domain's width differentiate a law by a field that it depends on.
    """

    kind: Literal["coordinate", "derivative", "gradient", "laplacian", "normal_derivative", "normal", "constant"]
    owner: str = ""
    columns: tuple[int, ...] = ()

    @property
    def is_known(self) -> bool:
        """Whether the point alone fixes the value."""
        return self.kind in ("coordinate", "normal")

    @property
    def of_field(self) -> bool:
        return not self.is_known and self.kind != "constant"

    @property
    def partials(self) -> list[tuple[int, ...]]:
        """The columns of each partial derivative that it is made of. A constant is one of order zero."""
        if self.kind in ("derivative", "constant"):
            return [self.columns]
        return [] if self.is_known else [(column,) * self.order() for column in self.columns]

    def shape(self, count: int) -> tuple[int, ...]:
        """Of a quantity that is not known, at `count` points."""
        return (count, len(self.columns)) if self.kind == "gradient" else (count,)

    def order(self, column: int | None = None) -> int:
        """How many times a field is differentiated, in all or along one column."""
        if self.kind == "derivative":
            return len(self.columns) if column is None else self.columns.count(column)
        if not self.of_field or (column is not None and column not in self.columns):
            return 0
        return 2 if self.kind == "laplacian" else 1


class Names:
    """The vocabulary of one problem. `inputs` lists the axes, or other fields, that each field depends on."""

    def __init__(self, axes: Axes, inputs: Mapping[str, Sequence[str]], constants: Sequence[str]) -> None:
        self.axes, self.constants, self._declared = axes, tuple(constants), (*axes, *inputs, *constants)
        self.inputs: dict[str, Sequence[str]] = {f: tuple(map(self.declared, own)) for f, own in inputs.items()}
        # An ODE in t has no space axis, and its ends still have a normal.
        self.normal_columns = axes.space_columns or tuple(
            c for c in range(axes.width) if c not in axes.parameter_columns
        )

    def declared(self, name: str) -> str:
        """An axis, field or unknown as the problem spells it. Any other name comes back as it is."""
        return as_declared(name, self._declared)

    def clash(self) -> str | None:
        """Why some axis, field or unknown would hide another quantity, if one would."""
        for name in self._declared:
            if self.declared(name) != name or identifier(name) == "normal":
                return f"The name {name!r} is taken twice, as Python reads it. Choose another."
            for field in self.inputs:
                with suppress(ValueError):  # a derivative that is not on offer hides nothing
                    if any(self._readings(name, field)):
                        return f"The name {name!r} already stands for a derivative of {field}. Choose another."
        return None

    def is_law(self, field: str) -> bool:
        return any(name in self.inputs for name in self.inputs[field])

    def state_column(self, field: str) -> int:
        """The column that stands for differentiation by `field`."""
        return self.axes.width + list(self.inputs).index(field)

    def axes_of(self, field: str) -> list[str]:
        """The axes along which a field varies, directly or through the fields that it depends on."""
        direct = [[name] if name in self.axes else self.inputs[name] for name in self.inputs[field]]
        return [axis for axis in self.axes if any(axis in names for names in direct)]

    def offered(self) -> list[str]:
        """The common names, for error messages."""
        names = [*self.axes, *self.inputs, *self.constants]
        for field, inputs in self.inputs.items():
            names += [f"{field}_{name}" for name in inputs]
            scalars = [name for name in inputs if name in self.axes and not self.axes.is_vector(name)]
            names += [f"{field}_{a}{a}" if len(a) == 1 else f"{field}_{a}_{a}" for a in scalars]
            names += [f"lap_{field}", f"grad_{field}", f"{field}_n"] if self.axes.space_columns else []
        return [*names, "normal"]

    def parse(self, name: str) -> Quantity | None:
        """The quantity that `name` stands for, or None if it has no meaning here."""
        name = self.declared(name)
        if name in self.axes:
            return Quantity("coordinate", name, self.axes.columns(name))
        if name in self.inputs:
            return Quantity("derivative", name)
        if name in self.constants:
            return Quantity("constant", name)
        if name == "normal":
            return Quantity("normal", "", self.normal_columns)
        readings = {reading for field in self.inputs for reading in self._readings(name, field)}
        if len(readings) > 1:
            raise ValueError(
                f"{name!r} can be read in {len(readings)} ways. Rename an axis or field so that it has one."
            )
        return next(iter(readings), None)

    def _readings(self, name: str, field: str) -> Iterator[Quantity]:
        name, own = identifier(name), identifier(field)
        if name == f"lap_{own}" and self.axes.space_columns:
            yield Quantity("laplacian", field, self.axes.space_columns)
        if name == f"grad_{own}" and self.axes.space_columns:
            yield Quantity("gradient", field, self.axes.space_columns)
        if name == f"{own}_n" and "n" not in self.axes:
            yield Quantity("normal_derivative", field, self.normal_columns)
        if not name.startswith(f"{own}_"):
            return
        variables = {identifier(axis): self.axes.columns(axis) for axis in self.axes}
        variables |= {identifier(s): (self.state_column(s),) for s in self.inputs[field] if s in self.inputs}
        for spelling in _spellings(name.removeprefix(f"{own}_"), list(variables)):
            vectors = [axis for axis in spelling if axis in self.axes and self.axes.is_vector(axis)]
            if len(spelling) > HIGHEST_ORDER:
                raise ValueError(
                    f"{name!r} is a derivative of order {len(spelling)}, and the limit is {HIGHEST_ORDER}. "
                    "Add a field for a lower derivative and state a system."
                )
            if vectors and len(spelling) > 1:
                raise ValueError(f"{name!r}: the vector axis {vectors[0]} offers grad_{field} and lap_{field}.")
            columns = tuple(sorted(column for variable in spelling for column in variables[variable]))
            yield Quantity("gradient" if vectors else "derivative", field, columns)


def _spellings(text: str, words: list[str]) -> Iterator[tuple[str, ...]]:
    """Every way to write `text` as a run of words, with or without underscores between them."""
    for word in words:
        if text == word:
            yield (word,)
        elif text.startswith(word):
            for rest in _spellings(text.removeprefix(word).removeprefix("_"), words):
                yield (word, *rest)
