"""The hybrid study of arXiv 2503.23289 under its own protocol, in float32. Finished runs are kept in --folder.

table   MLP, KAN and the hybrid at the paper's ξ
sweep   all eleven ξ and a learned one, for the first seed
equal   each branch alone with the hybrid's parameters, and with the hybrid's time
"""

import argparse
from pathlib import Path

import torch

import pinnkit as pk
from pinnkit.nn.combined import count_trained
from pinnkit.problems.paper import PROTOCOLS

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("part", choices=["table", "sweep", "equal"])
parser.add_argument("names", nargs="*", default=list(PROTOCOLS))
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--folder", type=Path, default=Path("hybrid_runs"))
options = parser.parse_args()


def run(name, architectures, xi, seeds, share=1.0):
    protocol, folder = PROTOCOLS[name], options.folder / f"{name}-{share:g}"
    settings = {"stages": protocol.stages(share), "dtype": torch.float32, "progress": False}
    sweep = pk.studies.sweep(protocol.case, architectures, xi=xi, seeds=range(seeds), folder=folder, **settings)
    print(f"\n{name}, {share:g} times the paper's steps\n{sweep.summary()}", flush=True)
    return sweep


def widened(kind, widths, parameters):
    """The narrowest network of this depth that has at least so many parameters."""
    candidates = ([widths[0], *[width] * (len(widths) - 2), 1] for width in range(2, 1000))
    chosen = next(candidate for candidate in candidates if count_trained(kind(candidate)) >= parameters)
    return lambda xi: kind(chosen)


for name in options.names:
    protocol = PROTOCOLS[name]
    if options.part == "sweep":
        run(name, protocol.model, [*(tenth / 10 for tenth in range(11)), "learned"], 1)
        continue
    table = run(name, protocol.model, [0, 1, protocol.xi], options.seeds)
    if options.part == "table" and name == "fit":
        readings = protocol.case.problem.observations[0].readings
        for row in table:
            found = table.solution(row).predict(x=readings.coordinates[:, 0])["u"]
            error = (((found - readings.values) ** 2).sum() / (readings.values**2).sum()) ** 0.5
            print(f"ξ = {row['xi']}, seed {row['seed']}: {error:.2e} on the 500 points")
    if options.part == "equal":
        *branches, hybrid = table.summary()
        for kind, widths, row in zip((pk.nn.MLP, pk.nn.KAN), (protocol.mlp, protocol.kan), branches, strict=True):
            wide = {f"wide {kind.__name__}": widened(kind, widths, hybrid["parameters"])}
            run(name, wide, row["xi"], options.seeds)
            run(name, protocol.model, row["xi"], options.seeds, round(hybrid["seconds"] / row["seconds"], 1))
