"""A sweep's folder: one npz file per finished run, which holds only arrays and JSON."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pinnkit.studies.fingerprint import Fingerprint, same
from pinnkit.studies.run import Record, Run

FORMAT, VERSION = "pinnkit sweep run", 1
_GROUPS = ("history", "weights", "predictions")


class RunFile:
    """The file of one run. `identity` holds fingerprints of its problem, architecture and settings."""

    def __init__(self, folder: Path, run: Run, identity: Mapping[str, Fingerprint]) -> None:
        # The hash keeps names apart that the file system, or the plain letters, would merge.
        name = re.sub(r"[^A-Za-z0-9]+", "_", run.architecture)[:40]
        digest = hashlib.sha256(json.dumps(run.architecture).encode()).hexdigest()[:8]
        self.path = folder / f"{name}-{digest}-xi{run.xi}-seed{run.seed}.npz"
        self.run, self.identity = run, identity

    def save(self, record: Record) -> None:
        """Write the file whole or not at all."""
        about = {"format": FORMAT, "version": VERSION, "run": self.run.key, "identity": self.identity}
        about |= {"row": record.row, "status": record.status, "unknowns": record.unknowns}
        about |= {group: list(getattr(record, group)) for group in _GROUPS}
        arrays = {f"{group}{i}": a for group in _GROUPS for i, a in enumerate(getattr(record, group).values())}
        draft = self.path.with_suffix(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as file:
                np.savez_compressed(file, about=np.array(json.dumps(about)), **arrays)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def load(self) -> Record:
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                about = json.loads(arrays["about"].item())
                if (about["format"], about["version"]) == (FORMAT, VERSION):
                    groups = {g: {name: arrays[f"{g}{i}"] for i, name in enumerate(about[g])} for g in _GROUPS}
                    record = Record(dict(about["row"]), about["status"], about["unknowns"], **groups)
                    changed = [part for part, mine in self.identity.items() if not same(mine, about["identity"][part])]
                    changed += ["name, ξ or seed"] * (about["run"] != self.run.key)
        except PermissionError:
            raise
        except Exception as error:
            raise ValueError(f"{self.path} is damaged ({error!r}). Delete it to train that run again.") from error
        if (about["format"], about["version"]) != (FORMAT, VERSION):
            raise ValueError(
                f"{self.path} has format version {about['version']!r}, and this pinnkit reads version {VERSION}. "
                "Upgrade pinnkit if the file is newer, or choose another folder."
            )
        if changed:
            raise ValueError(
                f"{self.path} holds a run that differs from this one in its {' and '.join(changed)}. "
                "Choose another folder, or delete the old runs."
            )
        return record
