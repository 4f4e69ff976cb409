"""Recover k on the half-plane y ≥ 0, where u is known on the edge. Writes half_plane.png."""

import argparse

import matplotlib.pyplot as plt

import pinnkit as pk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, help="train for this long, in place of a first rough fit")
seconds = parser.parse_args().seconds

case = pk.problems.half_plane(observations=1000, noise=0.02)
solution = pk.solve(case.problem, seconds=seconds, tolerance=None if seconds else 0.1)

print(solution.summary())
print(f"Mean relative error of k: {case.mean_relative_error(solution, 'k', pk.Box(x=(-5, 5), y=(0, 5))):.3%}")

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
pk.plot.field(solution, "u", axes[0, 0], x=(-3, 3), y=(0, 3))
pk.plot.points(solution, axes[0, 1])
pk.plot.recovered(solution, "k", case.exact["k"], axes[1, 0], x=0, y=(0, 8))
pk.plot.error(solution, "k", case.exact["k"], axes[1, 1], x=(-5, 5), y=(0, 5))
figure.savefig("half_plane.png", dpi=150)
