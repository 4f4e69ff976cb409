"""Named columns in other programs' formats. Whatever a user named stays text, in any locale."""

import csv
import html
import string
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy

_FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN_IN_VTK = string.punctuation.replace("%", "").replace('"', "")


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """`np.savez` takes names as keywords, and would read "file" and "allow_pickle" as its own."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array)


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """An apostrophe keeps a spreadsheet from running a heading as a formula."""
    headings = ["'" * name.lstrip().startswith(_FORMULA_STARTS) + name for name in columns]
    # Some spreadsheets split at semicolons, so the quotes that a comma needs do not suffice.
    has_semicolon = any(";" in name for name in columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL if has_semicolon else csv.QUOTE_MINIMAL)
        writer.writerow(headings)
        np.savetxt(file, np.column_stack(list(columns.values())), "%.17g", ",")


def vtk_name(name: str, suffix: str) -> str:
    """meshio writes names as they are, so they go to it in ASCII, with the escapes of XML or of legacy VTK."""
    if suffix == ".vtu":
        return html.escape(name).encode("ascii", "xmlcharrefreplace").decode()
    return quote(name, safe=_PLAIN_IN_VTK)
