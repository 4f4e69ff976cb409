"""A history in a file, column by column."""

import numpy as np

from pinnkit.io.container import Document, require
from pinnkit.training import History


def describe_history(history: History) -> list[Document]:
    """`rows` numbers the steps that have a value, unless all do. A column of text holds numbers of its `words`."""
    columns = []
    for name in history.columns:
        rows = [row for row, step in enumerate(history) if name in step]
        column: Document = {"name": name, "values": np.array([step[name] for step in history if name in step])}
        if column["values"].dtype.kind == "U":
            words, numbers = np.unique(column["values"], return_inverse=True)
            column |= {"words": words.tolist(), "values": numbers}
        columns.append(column if len(rows) == len(history) else column | {"rows": np.array(rows)})
    return columns


def restore_history(columns: list[Document]) -> History:
    require(all(column["values"].ndim == 1 for column in columns), "a column of the history is not flat")
    steps: list[Document] = [{} for _ in range(max((len(column["values"]) for column in columns), default=0))]
    for column in columns:
        rows = column["rows"].tolist() if "rows" in column else range(len(steps))
        for row, value in zip(rows, column["values"].tolist(), strict=True):
            steps[row][column["name"]] = column["words"][value] if "words" in column else value
    return History(steps)
