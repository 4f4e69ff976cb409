"""Writing a file whole or not at all."""

import glob
import importlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

Location = str | os.PathLike[str]


def resolved(path: Location) -> Path:
    """An absolute path, so that a change of the working directory does not move the file."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f'Name the file by a string or a Path, as in "solution.pk"; got {path!r}.')
    return Path(path).expanduser().resolve()


def suffix_of(path: Location, offered: Sequence[str]) -> str:
    """The ending of a file's name, which chooses its format."""
    if (suffix := resolved(path).suffix.lower()) not in offered:
        raise ValueError(f"The file's ending chooses its format. End {str(path)!r} with one of {', '.join(offered)}.")
    return suffix


def require_extra(package: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'This format needs {error.name}. Run pip install "pinnkit[{extra}]".') from error


def _new_draft(path: Path) -> Path:
    """An empty file beside `path`. The drafts that killed processes left there are removed."""
    from psutil import pid_exists

    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"{path} is a folder or a device. Name a file, such as {path / 'solution.pk'}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only. Choose another name.")
    stem = f".{path.name[:50]}."
    draft = path.with_name(f"{stem}{os.getpid()}-{threading.get_native_id()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        message = f"{path} cannot be written ({error}). Choose a folder that you may write to."
        raise type(error)(message) from error
    for other in path.parent.glob(f"{glob.escape(stem)}*-*.part"):
        owner = other.name.removeprefix(stem).partition("-")[0]
        if owner.isdecimal() and not pid_exists(int(owner)):
            other.unlink(missing_ok=True)
    return draft


def require_writable(path: Path) -> None:
    _new_draft(path).unlink()


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A draft to write to. It takes the place of `path` once it is complete and on the disk."""
    target = resolved(path)
    draft = _new_draft(target)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
