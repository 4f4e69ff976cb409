"""One run of one library: `worker.py JOB TRUTH RESULT`, with the job in JSON."""

import json
import math
import sys
import time
import traceback
from dataclasses import replace
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
from entries import ENTRIES, TARGETS
from statements import ADAM_SHARE, ADAM_STEPS, STATEMENTS, STEP_STATEMENT


class Race:
    """Follows the error against a clock that stands still while the error is measured."""

    def __init__(self, job, truth):
        self.problem, self.seed, self.cap = job["problem"], job["seed"], job["cap"]
        with np.load(truth) as arrays:
            self.points, self.truth = arrays["points"], arrays["truth"]
            readings = (arrays["sensors"], arrays["readings"]) if "sensors" in arrays else None
        self.statement = replace(STATEMENTS[self.problem], readings=readings)
        self.curve, self.settings, self.is_over = [], "", False
        self._due, self._start = 0.0, time.perf_counter()

    @property
    def seconds(self):
        return time.perf_counter() - self._start

    def adam_is_over(self, steps):
        return steps >= ADAM_STEPS or self.seconds > ADAM_SHARE * self.cap

    def check(self, predict, constant, *, now=False):
        """Whether to stop. Measures `predict(points)` or `constant()`, each time that the clock has gained 2%."""
        seconds = self.seconds
        self.is_over |= seconds > self.cap
        if not self.is_over and (now or seconds >= self._due):
            found = np.asarray(predict(self.points) if self.truth.ndim else constant(), dtype=float)
            error = float(np.linalg.norm(found.reshape(self.truth.shape) - self.truth) / np.linalg.norm(self.truth))
            if not math.isfinite(error):
                raise FloatingPointError(f"the solution is not finite after {seconds:.0f} s")
            self.curve.append((round(seconds, 3), float(f"{error:.4g}")))
            self.is_over = error <= min(TARGETS)
            self._due, self._start = max(1.02 * seconds, seconds + 0.05), time.perf_counter() - seconds
        return self.is_over

    def figures(self):
        return {"curve": self.curve, "settings": self.settings, "seconds": round(self.seconds, 3)}


class Laps:
    """Times rounds of Adam steps. The first round holds the set-up and compilation, and is left out of the median."""

    def __init__(self, job):
        self.network, self.seed, self.statement = job["problem"], job["seed"], STEP_STATEMENT
        self.rounds, self.steps = 1 + job["repeats"], job["steps"]
        self.ends, self.parameters, self._start = [], None, time.perf_counter()

    def mark(self):
        """End a round, and say whether it was the last."""
        self.ends.append(time.perf_counter() - self._start)
        return len(self.ends) == self.rounds

    def repeat(self, step):
        for _ in range(self.rounds):
            for _ in range(self.steps):
                step()
            self.mark()

    def figures(self):
        if len(self.ends) < self.rounds:
            return {}
        lap = float(np.median(np.diff(self.ends)))
        return {"ms": 1e3 * lap / self.steps, "setup": max(0.0, self.ends[0] - lap), "parameters": self.parameters}


def perform(job, truth):
    entry, meter, result = ENTRIES[job["library"]], None, {}
    try:
        result["version"] = metadata.version(entry.package)
        module = import_module(f"with_{entry.module}")
        if "torch" in sys.modules:
            import_module("torch._dynamo")  # torch's optimisers import this on first use, and imports are not counted
        meter, run = (Race(job, truth), module.solve) if job["part"] == "accuracy" else (Laps(job), module.step)
        run(meter, **entry.options)
    except Exception as error:
        traceback.print_exc()
        result["failure"] = f"{type(error).__name__}: {error}".splitlines()[0][:200]
    return result | (meter.figures() if meter else {})


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(json.dumps(perform(json.loads(sys.argv[1]), sys.argv[2])))
