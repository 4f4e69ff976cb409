"""The study that the hybrid_*.py scripts share: a sweep over ξ, its tables and its figures."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

import pinnkit as pk
from pinnkit.problems.paper import PROTOCOLS


def main(name, description, quick_steps, highest_frequency, **line):
    """`line` says where to take the spectra, as for `pk.studies.spectrum`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--paper", action="store_true", help="the paper's protocol and all eleven ξ; it can take hours")
    parser.add_argument("--share", type=float, default=1.0, help="the share of the training steps to take")
    parser.add_argument("--only", action="store_true", help="train only the hybrid at the paper's ξ, and draw nothing")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to run")
    parser.add_argument("--workers", type=int, default=1, help="how many processes train at once")
    parser.add_argument("--output", type=Path, default=Path(f"hybrid_{name}"), help="the folder to write to")
    arguments, protocol = parser.parse_args(), PROTOCOLS[name]
    if not 0 < arguments.share < float("inf"):
        parser.error("--share needs a number above 0")
    arguments.output.mkdir(parents=True, exist_ok=True)

    if arguments.paper:
        case, architecture, fixed = protocol.case, protocol.model, [tenth / 10 for tenth in range(11)]
        options = {"stages": protocol.stages(arguments.share), "folder": arguments.output / f"runs-{arguments.share:g}"}
    else:
        case, architecture, fixed = protocol.make_case(), None, [0, protocol.xi, 1]
        options = {"stages": pk.GaussNewton(max(1, round(arguments.share * quick_steps)))}
    xi, seeds = [protocol.xi] if arguments.only else [*fixed, "learned"], range(arguments.seeds)
    sweep = pk.studies.sweep(case, architecture, xi=xi, seeds=seeds, workers=arguments.workers, **options)
    print(sweep.summary())
    if len(sweep) < len(xi) * len(seeds):
        raise SystemExit("The sweep was cut short." + " Repeat the command to go on." * arguments.paper)
    print("\nThe paper's errors: MLP {:.2e}, KAN {:.2e}, hybrid {:.2e}\n".format(*protocol.published))
    if arguments.only:
        return

    shares = {"MLP": 0, f"hybrid, ξ = {protocol.xi}": protocol.xi, "KAN": 1}
    solutions = {label: sweep.solution(xi=share, seed=0) for label, share in shares.items()}
    noise = pk.studies.input_noise(solutions, case)
    print(noise)
    for title, figure in figures(case, sweep, solutions, noise, highest_frequency, line):
        figure.savefig(arguments.output / f"{title}.png", dpi=130)
        plt.close(figure)
    print(f"\nThe figures are in {arguments.output}")


def figures(case, sweep, solutions, noise, highest_frequency, line):
    axes = pk.plot.solutions(solutions, case.exact)
    pk.plot.error_against_xi(sweep, ax=axes[1, 0]).set_visible(True)
    yield "solutions", axes[0, 0].figure

    figure, axes = plt.subplots(1, 3, figsize=(14.5, 3.9), layout="constrained")
    pk.plot.loss_by_xi(sweep, ax=axes[0])
    pk.plot.loss_against_xi(sweep, ax=axes[1])
    pk.plot.learned_xi(sweep.solution(xi="learned", seed=0), ax=axes[2])
    yield "training", figure

    figure, axes = plt.subplots(1, 2, figsize=(11, 3.9), layout="constrained")
    spectra = {label: pk.studies.spectrum(solution, case, **line) for label, solution in solutions.items()}
    pk.plot.spectra(spectra, highest_frequency, ax=axes[0])
    pk.plot.error_against_noise(noise, ax=axes[1])
    yield "spectra_and_noise", figure

    _, hybrid, _ = solutions.values()
    yield "contributions", pk.plot.contributions(hybrid)[0].figure
    yield "edges", pk.plot.kan(hybrid).figure
