"""pinnkit, on its own statement of each problem."""

import copy
import math
import time

import torch
from statements import DEGREE, GRID, STEP_WIDTHS

import pinnkit as pk
import pinnkit.problems


def solve(race):
    race.settings = "Defaults: `pk.solve(problem, seconds=cap, seed=seed)`"
    problem = getattr(pinnkit.problems, race.problem)().problem

    def check(solution):
        predict = lambda points: solution.predict(**problem.domain.axes.split(points))["u"]
        return race.check(predict, lambda: solution.unknowns["a"].value, now=True)

    check(pk.solve(problem, seconds=race.cap, seed=race.seed, progress=False, callbacks=[check]))


def step(laps, compile):
    torch.manual_seed(laps.seed)
    burgers = pinnkit.problems.burgers().problem
    counts = dict(zip((pk.Equation, pk.Dirichlet, pk.Initial), laps.statement.counts, strict=True))
    terms = [copy.copy(term) for term in burgers.terms]
    for term in terms:
        term.weight, term.points, term.sampler = 1.0, counts[type(term)], pk.sampling.Sobol()
    mlp, kan = pk.nn.MLP(STEP_WIDTHS["MLP"]), pk.nn.KAN(STEP_WIDTHS["KAN"], grid=GRID, degree=DEGREE)
    network = {"MLP": mlp, "KAN": kan, "HPKM": pk.nn.HPKM(mlp, kan, 0.5)}[laps.network]
    laps.steps = pk.Adam.round_steps  # each lap then holds one of the loop's reviews
    stage, problem = pk.Adam(laps.rounds * laps.steps, compile=compile), pk.Problem(burgers.domain, ["u"], terms)
    history = pk.solve(problem, network, [stage], seed=laps.seed, dtype=torch.float32, progress=False).history
    laps.ends, laps.parameters = history["seconds"][laps.steps - 1 :: laps.steps].tolist(), history[-1]["parameters"]


def steady(problem, seed, goal, tolerance, seconds):
    """The time at which the true error is first within `goal`, or infinity, and the least error of the run."""
    from hard_cases import CASES

    started, reached, least = time.perf_counter(), math.inf, math.inf
    case = CASES[problem]()

    def measure(solution):
        nonlocal started, reached, least
        before = time.perf_counter()
        least = min(least, case.error(solution))
        if least <= goal:
            reached = min(reached, before - started)
        started += time.perf_counter() - before
        return least <= goal

    pk.solve(case.problem, tolerance=tolerance, seconds=seconds, seed=seed, progress=False, callbacks=measure)
    return reached, least
