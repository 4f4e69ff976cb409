"""The error of k on the plane against noise, readings and network size, for MLP and KAN. Writes recovery.png."""

import argparse

import matplotlib.pyplot as plt

import pinnkit as pk

CHANGES = {
    "noise": {"noise": [0.01, 0.15]},
    "observations": {"observations": [250, 4000]},
    "parameters": {"widths": [2, 5]},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, help="give each of the 14 runs default training for this long")
parser.add_argument("--steps", type=int, default=10, help="or else this many Gauss-Newton steps")
parser.add_argument("--vary", nargs="+", choices=list(CHANGES), default=list(CHANGES), help="which sweeps to run")
options = parser.parse_args()
training = {"seconds": options.seconds} if options.seconds else {"stages": pk.GaussNewton(options.steps)}


def mlp(width):
    u = pk.nn.MLP([2, 4 * width, 3 * width, 3 * width, 1], ["sine", "tanh", "tanh"], frequency=(8, 110))
    return pk.nn.DualNetwork(u=u, k=pk.nn.MLP([2, 2 * width, 2 * width, 1]))


def kan(width):
    return pk.nn.DualNetwork(u=pk.nn.KAN([2, width, 1], grid=[100, 3], degree=5), k=pk.nn.KAN([2, 2, 1], degree=5))


def k_error(case, solution):
    return case.mean_relative_error(solution, "k", pk.Box(x=(-5, 5), y=(-5, 5)))


def study(**changes):
    settings = {"widths": [3], "noise": [0.05], "observations": [1000]} | changes
    return pk.studies.recovery(pk.problems.plane, k_error, networks={"MLP": mlp, "KAN": kan}, **training, **settings)


base = study()
sweeps = {column: study(**CHANGES[column]) for column in options.vary}
print(pk.studies.Table(sum(sweeps.values(), base)))
figure, axes = plt.subplots(1, len(sweeps), figsize=(4.3 * len(sweeps), 3.7), layout="constrained", squeeze=False)
for ax, (column, table) in zip(axes[0], sweeps.items(), strict=True):
    pk.plot.error_against(base + table, column, ax=ax)
figure.savefig("recovery.png", dpi=150)
