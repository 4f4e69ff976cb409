"""Progress bars, and tables as text and as HTML. Whatever a user named stays text."""

import html
import sys
import warnings
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # without ipywidgets, a text bar will do
    from tqdm.auto import tqdm


def progress_bar(**options: Any) -> tqdm:
    """A terminal or a notebook draws over the last bar. A log keeps them all, so it gets one a minute."""
    is_watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    seconds = 0.5 if is_watched else 60
    return tqdm(dynamic_ncols=True, mininterval=seconds, maxinterval=max(seconds, 10), **options)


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
