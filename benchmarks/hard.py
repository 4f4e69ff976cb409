"""Default training on hard_cases.py, against each case's target; or on the blind set of blind_steady.py.

OMP_NUM_THREADS=1 PINNKIT_DATA=FOLDER python benchmarks/hard.py
OMP_NUM_THREADS=1 python benchmarks/hard.py --blind --seeds 1

A hard case gets its time as seconds= and nothing else. `error` is that of the result, and `reached` is when the model
first met the target. Set-up and the verdict are counted, and measuring the error is not. A blind case gets 60 s
and tolerance=5e-5. Its error is the worst field's, and it is wrongly passed if it converged at three times that.
"""

import importlib
import time
from functools import partial

import hard_cases
import numpy as np
from runner import make_parser, run_rows

import pinnkit as pk

BLIND_TARGET, BLIND_TOLERANCE = 1e-4, 5e-5


def timed(problem, error, target, **options):
    """The models of each round are measured afterwards, so that the time limit does not pay for that."""
    rounds, started = [], time.perf_counter()
    note = lambda so_far: rounds.append((time.perf_counter() - started, so_far))
    solution = pk.solve(problem, progress=False, callbacks=note, **options)
    seconds = time.perf_counter() - started
    reached = next((at for at, so_far in rounds if error(so_far) <= target), np.inf)
    parameters = sum(parameter.numel() for parameter in solution.model.parameters())
    figures = {"target": target, "error": error(solution), "reached": reached, "seconds": seconds}
    return solution, figures | {"parameters": parameters, "converged": solution.converged}


def over_variation(truth, solution):
    """The worst field's error as the verdict defines it."""
    found, weights = solution.predict(**truth.at), np.broadcast_to(truth.weights, len(next(iter(truth.at.values()))))
    mean = partial(np.average, weights=weights)
    pairs = [(found[field] - values, values - mean(values)) for field, values in truth.values.items()]
    return max(np.sqrt(mean(miss**2) / mean(varying**2)) for miss, varying in pairs)


def hard(case, seed):
    solution, figures = timed(case.problem, case.error, case.target, seconds=case.seconds, seed=seed)
    truth = over_variation(case.error, solution) if case.exact else np.nan
    return figures | {"estimate / truth": max(solution.check().error.values()) / truth if case.exact else np.nan}


def blind(make, seconds, seed):
    case = make()
    error = lambda solution: max(case.error(solution, field) for field in case.exact)
    solution, figures = timed(case.problem, error, BLIND_TARGET, seconds=seconds, tolerance=BLIND_TOLERANCE, seed=seed)
    is_wrong = solution.converged and not figures["error"] <= 3 * BLIND_TOLERANCE
    return figures | {"estimate": max(solution.error.values()), "wrongly passed": is_wrong}


parser = make_parser(__doc__, seconds=60)
parser.add_argument("--blind", action="store_true")
options = parser.parse_args()
pk.solve(pk.problems.helmholtz().problem, tolerance=0.1, progress=False)  # loads what torch and SciPy defer
if options.blind:
    problems = importlib.import_module("blind_steady").PROBLEMS
    run_rows({make.__name__: partial(blind, make, options.seconds) for make in problems}, options)
else:
    run_rows({name: partial(hard, make()) for name, make in hard_cases.CASES.items()}, options)
