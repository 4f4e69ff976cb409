"""How time and memory grow, on Burgers' equation. Name the parts to run; by default, all."""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

import pinnkit as pk
from pinnkit.studies import Table

BOX, VISCOSITY = pk.Box(x=(-1, 1), t=(0, 1)), 0.01 / np.pi


def milliseconds(function, seconds=1.0):
    """The median time of a call, after one to warm up."""
    function()
    times = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def burgers(inside, edge):
    def residual(u, u_t, u_x, u_xx):
        return u_t + u * u_x - VISCOSITY * u_xx

    fixed = {"sampler": pk.sampling.Sobol(), "weight": 1.0}
    conditions = [
        pk.Initial(u=lambda x: -np.sin(np.pi * x), points=edge, **fixed),
        pk.Dirichlet(u=0, points=edge, **fixed),
    ]
    return pk.Problem(BOX, ["u"], [pk.Equation(residual, points=inside, **fixed), *conditions])


def nested_step(width, batches):
    """The same Adam step in plain torch."""
    layers = [torch.nn.Linear(2, width), torch.nn.Linear(width, width), torch.nn.Linear(width, width)]
    network = torch.nn.Sequential(*(m for layer in layers for m in (layer, torch.nn.Tanh())), torch.nn.Linear(width, 1))
    inside, start, ends = (torch.tensor(batch.points.coordinates, dtype=torch.float32) for batch in batches)
    optimiser, initial = torch.optim.Adam(network.parameters(), fused=True), -torch.sin(np.pi * start[:, :1])
    inside.requires_grad_()

    def step():
        u = network(inside)[:, 0]
        u_x, u_t = torch.autograd.grad(u.sum(), inside, create_graph=True)[0].T
        u_xx = torch.autograd.grad(u_x.sum(), inside, create_graph=True)[0][:, 0]
        residuals = u_t + u * u_x - VISCOSITY * u_xx, network(start) - initial, network(ends)
        optimiser.zero_grad()
        sum(residual.square().mean() for residual in residuals).backward(inputs=list(network.parameters()))
        optimiser.step()

    return step


def steps():
    """One uncompiled Adam step in float32, for three hidden layers."""
    for width in (16, 64, 256):
        for points in (100, 1000, 10_000, 100_000):
            objective = pk.Objective(burgers(points, points // 20), pk.nn.MLP([2, width, width, width, 1]))
            own = milliseconds(pk.Adam(compile=False).start(objective).step)
            nested = milliseconds(nested_step(width, objective.batches))
            yield {"width": width, "points": points, "ms": own, "nested autograd": nested, "gain": nested / own}


def newton():
    """Gauss-Newton iterations, against one Gram product and one Cholesky factor of their size."""
    for widths, inside in (([2, 21, 21, 21, 1], 2700), ([2, 21, 21, 21, 1], 29_700), ([2, 220, 220, 220, 1], 900)):
        objective = pk.Objective(burgers(inside, 150), pk.nn.MLP(widths).double())
        matrix = torch.randn(sorted([objective.height, objective.size], reverse=True), dtype=torch.float64)
        own = milliseconds(pk.GaussNewton().start(objective).step, 5)
        bare = milliseconds(lambda matrix=matrix: torch.linalg.cholesky(matrix.T @ matrix))
        yield {"parameters": objective.size, "rows": objective.height, "ms": own, "bare": bare, "ratio": own / bare}


def _peak(job):
    start, problem = time.perf_counter(), burgers(*((100, 20) if job == "predict at 1e7" else (10**6, 1000)))
    stage = pk.GaussNewton(1) if "Newton" in job else pk.Adam(3)
    solution = pk.solve(problem, pk.nn.MLP([2, 20, 20, 20, 1]), stage, progress=False)
    if job == "predict at 1e7":
        start = time.perf_counter()
        solution.predict(x=np.linspace(-1, 1, 10**7), t=np.linspace(0, 1, 10**7))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"job": job, "seconds": time.perf_counter() - start, "peak GB": peak}


def memory():
    """Each in a new process, in float64."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(_peak, ["3 Adam steps on 1e6", "1 Gauss-Newton step on 1e6", "predict at 1e7"])


def calls():
    """The other things that users wait for."""
    import matplotlib.pyplot as plt

    code = "import torch, time; start = time.perf_counter(); import pinnkit; print(time.perf_counter() - start)"
    seconds = statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))
    yield {"call": "import, after torch", "ms": 1e3 * seconds}
    problem, rng, x = pk.problems.burgers().problem, np.random.default_rng(0), np.linspace(0, 1, 10**6)
    solution = pk.solve(problem, tolerance=1e-3, progress=False)
    holed = pk.Problem(pk.Box(x=(-1, 1), y=(-1, 1)) - pk.Disk(radius=0.5), ["u"], [pk.Equation("lap_u")])
    timed = {
        "state a problem": pk.problems.burgers,
        "predict at 1 point": lambda: solution.predict(x=0.1, t=0.2),
        "predict at 1e6": lambda: solution.predict(x=x, t=x),
        "evaluate u_xx at 1e6": lambda: solution.evaluate("u_xx", x=x, t=x),
        "plot": lambda: (solution.plot().canvas.draw(), plt.close()),
        "1e6 points round a hole": lambda: holed.sample(10**6, rng),
        "1e5 points on its boundary": lambda: holed.sample(10**5, rng, holed.domain.boundary),
    }
    for kind in (pk.sampling.Uniform, pk.sampling.Sobol, pk.sampling.LatinHypercube):
        timed[f"1e6 points, {kind.__name__}"] = lambda kind=kind: problem.sample(10**6, rng, None, [kind()] * 2)
    for name, function in timed.items():
        yield {"call": name, "ms": milliseconds(function, 0.3)}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, steps, newton, calls)}  # a child inherits the peak memory
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().names:
        print(f"\n{parts[name].__doc__} {torch.get_num_threads()} threads.\n{Table(parts[name]())}", flush=True)
