"""The time in which default training reaches a true error of 1e-4, for this code and for others side by side.

OMP_NUM_THREADS=1 python benchmarks/time_to_error.py --beside path/to/another/src
OMP_NUM_THREADS=1 python benchmarks/time_to_error.py burgers --seeds 1

The problems are those of forward.py and unseen.py. Each source has a process of its own, and they take turns.
Set-up is counted, and measuring the error after each round is not. A run that falls short counts as the whole limit.
"""

import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from cases import oscillator
from runner import make_parser

import pinnkit as pk


def problem_set(name):
    if name == "bounded":  # the rows of forward.py and demanding.py that have an exact truth and may go to pieces
        names = "poisson advection convection_diffusion helmholtz sine_poisson"
        names += " wave convection kovasznay parametric_heat"
        return {name: getattr(pk.problems, name) for name in names.split()} | {"oscillator": lambda: oscillator(300)}
    if name != "listed":
        return {make.__name__: make for make in importlib.import_module(name).PROBLEMS}
    cases, own = importlib.import_module("cases"), pk.problems
    forward = [own.poisson, own.advection, own.convection_diffusion, own.helmholtz, own.sine_poisson]
    forward += [own.high_dimensional_poisson, own.burgers, cases.nonlinear_bump, cases.boundary_layer]
    forward += [cases.heat_in_a_plate, cases.cantilever, cases.half_plane]
    gaussian = {"gaussian_in_10": lambda: cases.gaussian_in(10)}
    return {make.__name__: make for make in forward} | gaussian | problem_set("unseen")


def seconds_to_target(case, seed, limit):
    reached, measuring = [], 0.0

    def measure(solution):
        nonlocal measuring
        before = time.perf_counter()
        errors = [case.error(solution, field) for field in case.exact]
        errors += [abs(solution.unknowns[name].value / value - 1) for name, value in case.constants.items()]
        if np.max(errors) <= options.target:
            reached.append(before - started - measuring)
        measuring += time.perf_counter() - before
        return bool(reached)

    started = time.perf_counter()
    pk.solve(case.problem, seconds=limit, seed=seed, progress=False, callbacks=measure)
    return reached[0] if reached else None


def serve(problems, limit):
    pk.solve(pk.problems.poisson().problem, tolerance=1e-2, progress=False)  # loads what torch and SciPy defer
    print(flush=True)
    for line in sys.stdin:
        name, seed = json.loads(line)
        print(json.dumps(seconds_to_target(problems[name](), seed, limit)), flush=True)


def compare(problems, options):
    sources = [Path(__file__).parents[1] / "src", *options.beside]
    command, pipes = [sys.executable, *sys.argv, "--serve"], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(s)}, text=True, **pipes) for s in sources]
    for worker in workers:
        worker.stdout.readline()

    def ask(worker, name, seed):
        print(json.dumps([name, seed]), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline()) or np.inf

    medians = []
    for name in (name for name in problems if not options.names or any(part in name for part in options.names)):
        runs = np.array([[ask(worker, name, seed) for worker in workers] for seed in range(options.seeds)])
        medians.append(np.median(runs, axis=0))
        print(
            f"{name:26}", *(f"{m:6.2f} {own.round(1)}" for m, own in zip(medians[-1], runs.T, strict=True)), flush=True
        )
    for source, worker, own in zip(sources, workers, np.transpose(medians), strict=True):
        worker.communicate()
        mean = np.exp(np.log(np.minimum(own, options.seconds)).mean())
        print(f"{source}: {np.isfinite(own).sum()} of {len(own)} solved; geometric mean {mean:.2f} s")


parser = make_parser(__doc__, seconds=60)
parser.add_argument("--beside", nargs="*", default=[], help="the src folders of other versions")
parser.add_argument("--set", default="listed", help="or bounded, or a module with PROBLEMS, such as unseen")
parser.add_argument("--target", type=float, default=1e-4)
parser.add_argument("--serve", action="store_true", help="answer the first process")
options = parser.parse_args()
serve(problem_set(options.set), options.seconds) if options.serve else compare(problem_set(options.set), options)
