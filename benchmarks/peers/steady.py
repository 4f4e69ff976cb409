"""pinnkit's default settings beside the best settings of FastLSQ, pyrfm and scikit-fem, on steady problems.

Every library has a process with one thread, and they take turns. Set-up and meshing are counted. Imports, a first small
run, measuring the error and the search for a peer's settings are not. Start this with the Python that has pinnkit.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
from install import HERE, add_environment_option
from steady_settings import BEST, SEARCHES, WARM_UPS
from steady_statements import STEADY

sys.path.append(str(HERE.parent))
from hard_cases import CASES

TITLES = {"fastlsq": "FastLSQ", "pyrfm": "pyrfm", "skfem": "scikit-fem"}
CAP = 25  # the most seconds that a peer's best run may take
MARGIN = 2  # pinnkit stops at an estimate of the error, so its tolerance is this many times tighter than the goal
LEAST_SECONDS = 3  # of pinnkit's limit, which is otherwise the case's


class Workers(ExitStack):
    """A process for each library, started and warmed up on first use."""

    def __init__(self, env):
        super().__init__()
        self.env, self.processes = env, {}

    def _start(self, library):
        python = Path(sys.executable) if library == "pinnkit" else self.env / "bin/python"
        if not python.exists():
            sys.exit(f"There is no environment at {self.env}. Run install.py, or give --env.")
        environment = os.environ | {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS")}
        paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(HERE.parent)]))
        environment |= {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": paths}
        command, pipe = [python, HERE / "steady_worker.py", library], subprocess.PIPE
        process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)
        self.processes[library] = self.enter_context(process)
        self.ask(library, seed=0, **WARM_UPS[library])

    def ask(self, library, **job):
        if library not in self.processes:
            self._start(library)
        process = self.processes[library]
        print(json.dumps(job), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline() or sys.exit(f"The process of {library} failed."))

    def peer(self, library, problem, settings, seeds):
        """The median seconds and error."""
        truth, runs = CASES[problem]().error, []
        points = np.column_stack([truth.at["x"], truth.at["y"]]).tolist()
        for seed in range(seeds):
            seconds, u = self.ask(library, problem=problem, seed=seed, settings=settings, points=points)
            runs.append((seconds, np.nan_to_num(truth.error_of({"u": np.array(u)}), nan=np.inf)))
        return np.median(runs, axis=0)

    def pinnkit(self, problem, goal, seeds):
        """The median seconds to the goal, and the median of the least errors."""
        job = {"goal": goal, "tolerance": goal / MARGIN, "seconds": max(CASES[problem]().seconds, LEAST_SECONDS)}
        return np.median([self.ask("pinnkit", problem=problem, seed=seed, **job) for seed in range(seeds)], axis=0)


def enough(library, problem):
    """The error below which only time counts. These runs could otherwise go on down to rounding."""
    return CASES[problem]().target if problem == "helmholtz" or library == "skfem" else 0.0


def search(workers, library, problem):
    """Each stage tries every combination of its values on the best settings so far."""
    floor, trials, best = enough(library, problem), {}, {}

    def rank(key):
        seconds, error = trials[key]
        return seconds > CAP, max(error, floor), seconds

    for stage in SEARCHES[problem, library]:
        for values in product(*stage.values()):
            settings = best | dict(zip(stage, values, strict=True))
            if (key := json.dumps(settings, sort_keys=True)) not in trials:
                trials[key] = workers.peer(library, problem, settings, seeds=3 if problem == "helmholtz" else 1)
                print(problem, library, key, "{:.3g} s, {:.1e}".format(*trials[key]), file=sys.stderr, flush=True)
        best = json.loads(min(trials, key=rank))
    return best


def row(workers, library, problem, options):
    settings = search(workers, library, problem) if options.search else BEST[problem, library]
    seconds, error = workers.peer(library, problem, settings, options.seeds)
    goal = max(error, enough(library, problem)) if problem == "helmholtz" else error
    own, least = workers.pinnkit(problem, goal, options.seeds)
    ours = [f"{own:.3g}", f"{seconds / own:.2g}"] if np.isfinite(own) else [f"not reached: {least:.1e}", ""]
    described = ", ".join(f"{name}={value}" for name, value in settings.items())
    return [problem, TITLES[library], f"{error:.1e}", f"{seconds:.3g}", f"{goal:.1e}", *ours, described]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_environment_option(parser)
    parser.add_argument("--problem", nargs="+", choices=list(STEADY), default=list(STEADY))
    parser.add_argument("--library", nargs="+", choices=list(TITLES), default=list(TITLES))
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds to take medians over")
    parser.add_argument("--search", action="store_true", help="search for the peers' settings again")
    options = parser.parse_args()
    show = lambda cells: print("|", " | ".join(cells), "|", flush=True)
    heads = ["Problem", "Peer", "Its error", "Its seconds", "Goal", "pinnkit's seconds", "Peer ÷ pinnkit", "Settings"]
    show(heads)
    show(["---"] * len(heads))
    with Workers(options.env) as workers:
        for problem, library in product(options.problem, options.library):
            if (problem, library) in BEST:
                show(row(workers, library, problem, options))


if __name__ == "__main__":
    main()
