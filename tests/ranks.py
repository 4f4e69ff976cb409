"""What test_distributed.py runs in each process: python ranks.py OUTPUT [die]"""

import os
import sys

import numpy as np
import torch

import pinnkit as pk

problem, x = pk.problems.advection().problem, np.linspace(0, 1, 9)
rank = int(os.environ.get("RANK", 0))
if sys.argv[2:] == ["die"]:
    torch.distributed.init_process_group("gloo")
    pk.solve(problem, stages=pk.LBFGS(10**7), callbacks=[lambda _: rank and os._exit(1)], progress=False)

results = {}
for name, stages in {"adam": pk.Adam(40), "lbfgs": pk.LBFGS(8), "newton": pk.GaussNewton(6), "default": None}.items():
    torch.manual_seed(rank)  # the first rank's weights are the ones that count
    model = stages and pk.nn.MLP([2, 8, 8, 1])
    solution = pk.solve(problem, model or "mlp", stages, tolerance=1e-3, progress=False)
    results[name] = solution.predict(x=x, t=0.3)["u"]
np.savez(f"{sys.argv[1]}{rank}", **results)
