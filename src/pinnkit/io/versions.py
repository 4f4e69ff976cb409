"""Which software wrote a file."""

import hashlib
import platform
from functools import cache
from pathlib import Path

import numpy as np
import torch

__version__ = "0.1.0"


@cache
def source_digest() -> str:
    """Tells releases of pinnkit apart, and also two commits that bear one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


def versions() -> dict[str, str]:
    libraries = {"torch": str(torch.__version__), "numpy": np.__version__, "python": platform.python_version()}
    return {"pinnkit": __version__} | libraries
