"""A checkpoint: the solution so far, with a section from which training goes on exactly where it was."""

import time
import warnings
from dataclasses import replace
from functools import partial

from pinnkit.inference.result import Result
from pinnkit.io import container, fingerprint
from pinnkit.io.container import Document, FileError, reading
from pinnkit.io.models import restore_model
from pinnkit.io.solutions import Origin, as_saved, describe_solution
from pinnkit.io.states import describe_state, restore_state
from pinnkit.io.versions import source_digest
from pinnkit.io.writing import Location, require_writable, resolved
from pinnkit.optim import ALONE, Team
from pinnkit.training import Clock, Request, Stop, Trainer

_TRAINING_PER_WRITE = 20  # so writing takes a twentieth of the time


class Checkpoint:
    """Keeps one run in one file.

    finished: the file's content, if the run has ended already.
    request: what is left to train. It starts from the saved model if the state cannot be taken up.
    """

    def __init__(self, path: Location, request: Request) -> None:
        self.path, self.request, self.origin, self.given = resolved(path), request, Origin.of(request), request.model
        self.identity = {
            "problem": fingerprint.of_problem(request.problem),
            "model": fingerprint.of_architecture(request.model),
            "settings": fingerprint.of_settings(request),
        }
        self.finished: Document | None = None
        self._section: Document = {"state": None, "seconds": 0.0, "ended": None}
        self._due, self._warnings = 0.0, set[str]()
        team = Team.join(request.device) if request.distributed else ALONE
        self._writes = team.rank == 0
        team.first(0)  # waits for the first rank, which may still be writing the end of an earlier call
        if self.path.is_file():
            self._take_up(self._read())
        if self._writes and not self.finished:
            require_writable(self.path)
        if not team.agree(self._section["seconds"] + bool(self.finished)):
            raise FileError(f"The ranks do not all see the same {self.path}. Put it in a folder that they share.")

    def _read(self) -> Document:
        remedy = "It is left as it is. Give checkpoint= another path, or delete the file to start afresh."
        try:
            document = container.read(self.path)
            with reading(self.path):
                if "checkpoint" not in document:
                    raise FileError("is a saved solution and not a checkpoint.")
                mine, theirs = self.identity, document["checkpoint"]["identity"]
                if theirs["problem"]["statement"] is None:  # it has only probes, and those follow the focus
                    mine = mine | {"problem": fingerprint.of_problem(as_saved(self.request.problem, document))}
                if changed := fingerprint.differences(mine, theirs):
                    raise FileError(f"is the checkpoint of a run that differs in its {' and '.join(changed)}.")
        except FileError as error:
            raise FileError(f"{error} {remedy}") from error.__cause__
        return document

    def _take_up(self, document: Document) -> None:
        with reading(self.path):
            section, request = document["checkpoint"], self.request
            # A run that spent its default effort goes on only if it is now given seconds.
            if section["ended"] and (section["ended"] != "time limit" or request.seconds is None):
                self.finished = document
            elif section["state"] is not None and section["source"] == source_digest():
                self._section |= {"state": section["state"], "seconds": section["seconds"]}
            else:
                model = restore_model(document["model"], request.problem, self.given)
                problem = as_saved(request.problem, document)
                windows = None if model.edges else 1
                self.request = replace(request, problem=problem, model=model, windows=windows, strategy=None)
        if self.request is not request:
            cause = "holds no state of training" if section["state"] is None else "is from another version of pinnkit"
            self._warn(f"{self.path} {cause}. Training starts again from its model.")

    def resume(self, clock: Clock, trainer: Trainer) -> None:
        if self._section["state"] is None:  # so that even a run that is cut short in its first advance can be resumed
            return self.keep(clock, trainer, None)
        clock.earlier, request = self._section["seconds"], self.request
        with reading(self.path):
            models = partial(restore_model, setting=request.problem, given=self.given)
            trainer.restore(restore_state(self._section["state"], request.device, models))
        if reached := trainer.snapshot():
            clock.bar.n = clock.bar.last_print_n = clock.bar.initial = len(reached.history)
        return None

    def keep(self, clock: Clock, trainer: Trainer, stop: Stop | None) -> None:
        started = time.perf_counter()
        if not self._writes or (stop is None and started < self._due):
            return
        has_ended = stop is not None and (stop.reason != "time limit" or clock.seconds is None)
        ended = stop.reason if stop and has_ended else None
        section: Document = {"state": None, "seconds": clock.elapsed, "ended": ended}
        try:
            if stop is None or stop.reason == "time limit":
                section["state"] = describe_state(trainer.state())
        except (TypeError, NotImplementedError) as error:
            self._warn(f"The checkpoint keeps the model and not the state of training, because {error}.")
        self._section = section
        if stop is None and (snapshot := trainer.snapshot()) is not None:
            self.write(Result(self.request.problem, replace(snapshot, seconds=clock.elapsed)), quick=True)
        now = time.perf_counter()
        self._due = now + _TRAINING_PER_WRITE * (now - started)

    def write(self, result: Result, *, quick: bool = False) -> None:
        """Write a solution with the last state that was kept. A failure costs the run nothing but a warning."""
        if not self._writes:
            return
        section = self._section | {"identity": self.identity, "source": source_digest()}
        try:
            container.write(self.path, describe_solution(result, self.origin, quick=quick) | {"checkpoint": section})
        except Exception as error:
            self._warn(f"The checkpoint {self.path} could not be written ({error}). Save the solution elsewhere.")

    def _warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warnings.warn(message, stacklevel=2)
