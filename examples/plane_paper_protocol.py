"""The inverse problem on the plane, trained by the published protocol instead of pinnkit's defaults.

Two networks see raw (x, y) in float32. The loss has 10,000 fixed residual points with weight 1, and 5,000
readings each of u and k with weight 100. Adam at 1e-4 is followed by L-BFGS.
By default only a few steps are taken, which shows the set-up and does not solve the problem.

    python examples/plane_paper_protocol.py mlp --share 1    # about an hour and a half on one core
    python examples/plane_paper_protocol.py kan --share 0.01
"""

import argparse
from dataclasses import replace

import torch

import pinnkit as pk

NETWORKS = {
    "mlp": (lambda: pk.nn.MLP([2, *[32] * 16, 1]), 15_000, 1_500),
    "kan": (lambda: pk.nn.KAN([2, 6, 6, 6, 1], grid=3, degree=3), 1_500, 500),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("network", nargs="?", default="kan", choices=NETWORKS)
parser.add_argument("--share", type=float, default=0.004, help="the share of the protocol's steps to take")
options = parser.parse_args()
make_network, adam_steps, lbfgs_steps = NETWORKS[options.network]

case = pk.problems.plane(observations=5_000, layout="uniform")
equation, readings = case.problem.terms
terms = [
    replace(equation, weight=1, points=10_000, sampler=pk.sampling.Normal(0, 2.5)),
    replace(readings, weight=100),
]
problem = pk.Problem(case.problem.domain, ["u", "k"], terms)

torch.manual_seed(0)
model = pk.nn.DualNetwork(u=make_network(), k=make_network())
stages = [
    pk.Adam(round(options.share * adam_steps), lr=1e-4),
    pk.LBFGS(round(options.share * lbfgs_steps), memory=200, precondition=False),
]
solution = pk.solve(problem, model, stages, dtype=torch.float32, scaling=False)

print(solution.status)
print(f"Loss: {solution.history['loss'][0]:.4g} at first, {solution.history['loss'][-1]:.4g} at last")
print(f"k error on [-5, 5]²: {case.mean_relative_error(solution, 'k', pk.Box(x=(-5, 5), y=(-5, 5))):.3%}")
print(f"u error on [-3, 3]²: {case.error(solution):.1e}")
