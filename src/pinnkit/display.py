"""Progress bars, and tables as text and as HTML. Whatever a user named stays text."""

import html
import warnings
from functools import partial

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # without ipywidgets, a text bar will do
    from tqdm.auto import tqdm

progress_bar = partial(tqdm, dynamic_ncols=True, mininterval=0.5)


def text_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def html_table(rows: list[list[str]]) -> str:
    """The first row is the heading. The classes keep notebooks from reading dollar signs as mathematics."""
    lines = [
        "".join(f'<{tag} style="white-space: nowrap">{html.escape(cell)}</{tag}>' for cell in row)
        for tag, row in zip(["th", *["td"] * (len(rows) - 1)], rows, strict=True)
    ]
    return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(lines)}</tr></table>'
