"""One library's process for steady.py. It answers each job, a line of JSON, with another."""

import json
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO

import numpy as np
from steady_statements import STEADY


def run_peer(module, problem, seed, settings, points):
    started = time.perf_counter()
    predict = module.steady(STEADY[problem], seed, **settings)
    seconds = time.perf_counter() - started
    return seconds, predict(np.array(points)).ravel().tolist()


def main(library):
    answers = sys.stdout
    with redirect_stdout(StringIO()):  # pyrfm prints and logs there
        module = import_module(f"with_{library}")
        for job in map(json.loads, sys.stdin):
            answer = module.steady(**job) if library == "pinnkit" else run_peer(module, **job)
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
