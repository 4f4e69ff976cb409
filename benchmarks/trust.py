"""Whether the verdict ever passes a wrong answer or fails a right one, and how close its estimate is.

python benchmarks/trust.py generated [PART_OF_A_NAME ...] [--seed 0] [--classical 1]
python benchmarks/trust.py blind
python benchmarks/trust.py listed

An answer is wrong at over three times the tolerance, and right at under a third of it. Beside the tolerance of
`converged`, each answer is judged at every power of ten from 1e-1 to 1e-8.
"""

import argparse
import importlib
import time
import warnings
from dataclasses import replace

import numpy as np

import pinnkit as pk

TOLERANCES = [10.0**-n for n in range(1, 9)]
ROUNDING = 1e-11  # errors below this are not told apart


def classical_claim(trial, seconds):
    """The error that `reference.converged` claims over its true one."""
    try:
        solution = pk.reference.converged(trial.problem, seconds=seconds)
    except (pk.reference.OutOfReach, pk.reference.NotConverged, pk.reference.NotUnique):
        return np.nan
    return max(*solution.error.values(), ROUNDING) / max(*trial.error(solution).values(), ROUNDING)


def run(trial, classical_seconds):
    options = trial.options()
    started = time.perf_counter()
    solution = pk.solve(trial.problem, progress=False, **options)
    seconds, converged, status = time.perf_counter() - started, solution.converged, solution.status
    true, estimate, tolerance = (
        np.max([*trial.error(solution).values()]),
        max(solution.error.values()),
        solution.tolerance,
    )
    report = solution.check(tolerance, classical_seconds=classical_seconds)
    return {
        "name": trial.name,
        "true": true,
        "estimate": estimate,
        "tolerance": tolerance,
        "converged": converged,
        "contradicted": converged != report.ok,
        "wrongly ok": sum(replace(report, tolerance=t).ok and not true <= 3 * t for t in TOLERANCES),
        "classical": classical_claim(trial, classical_seconds) if classical_seconds else np.nan,
        "over time": seconds - options.get("seconds", np.inf),
        "status": status,
    }


def summarise(rows):
    true, estimate, tolerance, converged, claims = (
        np.array([row[key] for row in rows]) for key in ("true", "estimate", "tolerance", "converged", "classical")
    )
    is_wrong, is_right, is_within = ~(true <= 3 * tolerance), true < tolerance / 3, true < tolerance
    ratios = (estimate.clip(ROUNDING) / true.clip(ROUNDING))[np.isfinite(true)]
    print(f"\n{len(rows)} problems")
    print(f"wrong answers that passed: {(is_wrong & converged).sum()} of {is_wrong.sum()}")
    print(f"right answers that failed: {(is_right & ~converged).sum()} of {is_right.sum()}")
    print(f"answers within the tolerance that failed: {(is_within & ~converged).sum()} of {is_within.sum()}")
    print(f"estimates within a factor of 5: {((ratios > 0.2) & (ratios < 5)).sum()} of {len(ratios)}", end="")
    print(f", {(ratios <= 0.2).sum()} too low")
    print(f"passed wrongly at any power of ten: {sum(bool(row['wrongly ok']) for row in rows)}")
    print(f"check() and converged differ: {sum(row['contradicted'] for row in rows)}")
    print(f"classical claims under a tenth of the true error: {(claims < 0.1).sum()} of {(claims >= 0).sum()}")
    print(f"most seconds over a time limit: {max(0, *(row['over time'] for row in rows)):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", choices=["generated", "blind", "listed"])
    parser.add_argument("names", nargs="*", help="run only the problems whose names contain one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--classical", type=float, default=1.0, help="seconds for each classical solution")
    options = parser.parse_args()
    warnings.filterwarnings("error", message="Traceback")  # a crash is no verdict
    module = importlib.import_module("trust_cases" if options.set == "generated" else f"trust_{options.set}")
    rows = []
    for trial in module.generate(options.seed) if options.set == "generated" else module.generate():
        if not options.names or any(part in trial.name for part in options.names):
            rows.append(row := run(trial, options.classical))
            figures = f"true {row['true']:.1e}, estimate {row['estimate']:.1e}, classical {row['classical']:.2g}"
            print(f"{row['name']}\n    {figures}; {row['status']}", flush=True)
    summarise(rows)


if __name__ == "__main__":
    main()
