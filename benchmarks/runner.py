"""What the accuracy benchmarks share: choosing rows, repeating over seeds, and printing medians."""

import argparse

import numpy as np
import torch

from pinnkit.studies import Table


def make_parser(description, seconds):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="run only the rows whose names contain one of these")
    parser.add_argument("--seconds", type=float, default=seconds)
    parser.add_argument("--seeds", type=int, default=3)
    return parser


def run_rows(rows, options):
    """Each row is a function of the seed that returns a dict of figures."""
    table = Table()
    for name, run in rows.items():
        if options.names and not any(part in name for part in options.names):
            continue
        runs = Table()
        for seed in range(options.seeds):
            torch.manual_seed(seed)
            runs.append(run(seed))
            print(name, f"seed {seed}:", runs[-1], flush=True)
        medians = {key: float(np.median([figures[key] for figures in runs])) for key in runs[0]}
        converged = f"{sum(figures['converged'] for figures in runs)} of {len(runs)}"
        table.append({"case": name} | medians | {"converged": converged})
    print(f"\nMedians of {options.seeds} seeds; torch {torch.__version__}, {torch.get_num_threads()} threads\n{table}")
