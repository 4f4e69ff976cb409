"""A solution in a few lines of text, or in a notebook's tables."""

from collections.abc import Mapping
from itertools import combinations

from pinnkit.display import html_table
from pinnkit.inference.posterior import Estimate, Posterior

Sections = dict[str, dict[str, str]]


def sections(residuals: Mapping[str, float], unknowns: Mapping[str, Estimate], posterior: Posterior) -> Sections:
    """By title, a text for each name."""
    constants = {}
    for name, estimate in unknowns.items():
        interval = "; 95% interval {:.8g} to {:.8g}".format(*estimate.interval()) if estimate.determined else ""
        constants[name] = f"{estimate}{interval}"
    pairs = combinations(enumerate(unknowns), 2)
    found = {
        "Relative residuals at fresh points": {
            k: f"{v:.1e}" for k, v in residuals.items() if k not in posterior.remarks
        },
        "Constants": constants,
        "Correlations": {f"{a}, {b}": f"{posterior.correlations[i, j]:+.3f}" for (i, a), (j, b) in pairs},
        "Readings": posterior.remarks,
    }
    return {title: lines for title, lines in found.items() if lines}


def as_text(status: str, found: Sections) -> str:
    lines = [status]
    for title, texts in found.items():
        lines += [title, *(f"  {name}{' = ' if title == 'Constants' else ': '}{text}" for name, text in texts.items())]
    return "\n".join(lines)


def as_html(outline: list[list[str]], found: Sections) -> str:
    tables = [outline, *([[title, ""], *map(list, texts.items())] for title, texts in found.items())]
    return f"<div>{''.join(map(html_table, tables))}</div>"
