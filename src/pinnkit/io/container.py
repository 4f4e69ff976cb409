"""The file itself: a zip of one JSON document, and of the arrays that it refers to in NumPy's format."""

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from pinnkit.io.migration import from_version_1
from pinnkit.io.writing import Location, replacing

FORMAT, VERSION = "pinnkit solution", 2
_INDEX = "solution.json"

Document = dict[str, Any]  # JSON, with arrays among its values


class FileError(ValueError):
    """A file is damaged, foreign or too new, or does not go with the given model or problem."""


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Make any failure to understand a file name it."""
    try:
        yield
    except FileError as error:
        raise FileError(f"{path} {error}") from error.__cause__
    except Exception as error:
        raise FileError(
            f"{path} is damaged ({error!r}). Restore it from a copy, or delete it and solve again."
        ) from error


def write(path: Location, document: Document) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def refer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A file holds numbers, text and arrays, and cannot hold a {type(value).__name__}.")
        return {"$array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}

    index = json.dumps({"format": FORMAT, "version": VERSION} | document, default=refer, separators=(",", ":"))
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(_INDEX, index)
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: Path) -> Document:
    with path.open("rb") as file, reading(path):
        foreign = "is not a pinnkit solution. pk.load opens the files of solution.save and of checkpoint=."
        # The index comes first, so that a file which was cut short is told from a foreign one.
        if _INDEX.encode() not in file.read(64) and not zipfile.is_zipfile(file):
            raise FileError(foreign)
        with zipfile.ZipFile(file) as archive:
            if _INDEX not in archive.namelist():
                raise FileError(foreign)
            members = archive.infolist()
            is_plain = all(member.compress_type == zipfile.ZIP_STORED for member in members)
            require(is_plain and sum(m.file_size for m in members) <= path.stat().st_size, "it outgrows its own size")
            heading = json.loads(index := archive.read(_INDEX))
            if not isinstance(heading, dict) or heading.get("format") != FORMAT:
                raise FileError(foreign)
            if heading["version"] > VERSION:
                raise FileError(
                    f"has format version {heading['version']}, and this pinnkit reads up to version {VERSION}. "
                    "Upgrade pinnkit."
                )
            arrays = {name: _array(archive.read(name)) for name in archive.namelist() if name != _INDEX}
        document = json.loads(index, object_hook=lambda item: arrays[item["$array"]] if "$array" in item else item)
        require(document["version"] in (1, VERSION), "its format version is unknown")
        return from_version_1(document) if document["version"] == 1 else document


def _array(content: bytes) -> np.ndarray:
    """NumPy's own reader would allocate whatever the header claims."""
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    require(dtype.kind in "biufc", "an array holds more than numbers")
    require(math.prod(shape) * dtype.itemsize == len(content) - stream.tell(), "an array is not of its stated size")
    flat = np.frombuffer(content, dtype, offset=stream.tell()).astype(dtype.newbyteorder("="))
    return flat.reshape(shape, order="F" if is_fortran else "C")
