"""The memory that this process may use: the machine's, within the limits of its container or batch job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch

# By controller, which cgroup v2 leaves blank: the files of the limit and the use, and the prefix of the statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def total_bytes(root: Path = Path("/")) -> int:
    """The most that the process could ever hold."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _limits(root))])


def free_bytes(root: Path = Path("/")) -> int:
    """What it can take now. This varies from run to run, so it may refuse a job but must never steer one."""
    return min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit, used in _limits(root))])


def free_on(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else free_bytes()


def keep_freed_blocks() -> None:
    """Until one large block has been freed, glibc gives each step's memory back to the system, and faulting it in
    again takes up to half of a step. This block is never touched.
    """
    np.empty(31 * 2**20, dtype=np.uint8)


def zeros(height: int, width: int, device: torch.device) -> torch.Tensor:
    """In float64. NumPy asks the system for huge pages, which are several times quicker to touch for the first time."""
    if device.type == "cpu":
        return torch.from_numpy(np.zeros((height, width)))
    return torch.zeros(height, width, dtype=torch.float64, device=device)


def _limits(root: Path) -> Iterator[tuple[int, int]]:
    """The limit and the use of each control group around the process. Slurm limits a parent of the task's group."""
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        for controller in _CGROUP_FILES.keys() & controllers.split(","):
            limit, usage, prefix = _CGROUP_FILES[controller]
            own = Path(group.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / controllers / level for level in (own, *own.parents)):
                # A group with no limit says "max", and a container hides the groups above its own.
                with suppress(OSError, ValueError):
                    statistics = dict(map(str.split, _lines(folder / "memory.stat")))
                    cached = sum(int(statistics.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                    yield int((folder / limit).read_bytes()), int((folder / usage).read_bytes()) - cached


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
    except OSError:  # only Linux has control groups
        return []
