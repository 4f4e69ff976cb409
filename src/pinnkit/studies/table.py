"""Rows of results."""

from typing import Any

from pinnkit.display import html_table, text_table


class Table(list[dict[str, Any]]):
    """One dict per row. It prints aligned, renders in notebooks, and `pandas.DataFrame(table)` works."""

    def _cells(self) -> list[list[str]]:
        columns = list(dict.fromkeys(column for row in self for column in row))
        return [columns, *([_show(row.get(column, "")) for column in columns] for row in self)]

    def __repr__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table(self._cells())


def _show(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if 0.01 <= abs(value) < 1000 or value == 0 else f"{value:.1e}"
