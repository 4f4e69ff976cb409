"""A sweep's folder: each finished run is a saved solution, with a section for its row of the table."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from pinnkit.io import container
from pinnkit.io.fingerprint import Fingerprint, differences
from pinnkit.studies.run import Run, RunResult


class RunFile:
    """The file of one run. `identity` holds fingerprints of its problem, architecture and settings."""

    def __init__(self, folder: Path, run: Run, identity: Mapping[str, Fingerprint]) -> None:
        # The hash keeps names apart that the file system, or the plain letters, would merge.
        name = re.sub(r"[^A-Za-z0-9]+", "_", run.architecture)[:40]
        digest = hashlib.sha256(json.dumps(run.architecture).encode()).hexdigest()[:8]
        self.path = folder / f"{name}-{digest}-xi{run.xi}-seed{run.seed}.pk"
        self.run, self.identity = run, identity

    def save(self, record: RunResult) -> None:
        assert record.solution is not None
        section = {"run": self.run.key, "identity": self.identity, "row": record.row, "status": record.status}
        container.write(self.path, record.solution | {"sweep": section | {"predictions": record.predictions}})

    def load(self) -> RunResult:
        remedy = "Choose another folder, or delete the old runs."
        solution = container.read(self.path)
        with container.reading(self.path):
            if (section := solution.pop("sweep", None)) is None:
                raise container.FileError(f"is a solution that no sweep wrote. {remedy}")
            renamed = ["name, ξ or seed"] * (section["run"] != self.run.key)
            if changed := " and ".join(differences(self.identity, section["identity"]) + renamed):
                raise container.FileError(f"holds a run that differs from this one in its {changed}. {remedy}")
            return RunResult(section["row"], section["status"], section["predictions"], solution)
