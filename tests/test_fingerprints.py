"""A file notices any change of its problem, and knows the same problem when it is stated again."""

import math
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sympy
import torch
from scipy import interpolate, stats

import pinnkit as pk
from pinnkit.io import fingerprint

pytestmark = pytest.mark.usefixtures("small_networks")

BOX = pk.Box(x=(0, 1), y=(0, 1))
X, Y = sympy.symbols("x y")
WIDTH = 1e-6


def plate(value=0, equation=lambda lap_u: lap_u, **options):
    return pk.Problem(BOX, "u", [pk.Equation(equation), pk.Dirichlet(u=value, **options)])


def reactor(rate, exp=torch.exp):
    def kinetics(c, T, c_t, T_t):
        return c_t + rate * exp(-8000 / T) * c, T_t - 2

    return pk.Problem(pk.Box(t=(0, 10)), ["c", "T"], [pk.Equation(kinetics), pk.Initial(c=1, T=350)])


@dataclass
class Pulse:
    centre: float

    def height(self, x):
        return np.where(np.abs(x - self.centre) < WIDTH, 1.0, 0.0)

    def __call__(self, x):
        return self.height(x)


def by_global(centre, library):
    scope = {"centre": centre, "library": library}
    exec("def helper(z): return library.exp(-((z - centre) / 1e-6) ** 2)", scope)
    return plate(eval("lambda x: helper(x)", scope))


def by_table(centre, kind):
    table = pd.DataFrame({"at": [-1, centre - WIDTH, centre, centre + WIDTH, 2], "height": [0, 0, 1, 0, 0]})
    if kind is None:
        return plate(lambda x: np.interp(x, table["at"], table["height"]))
    curve = kind(table["at"], table["height"])
    return plate(lambda x: curve(x))


def by_mask(centre):
    def pulse(x):
        values = torch.zeros_like(x)
        values[(x - centre).abs() < WIDTH] = 1
        return values

    return plate(pulse)


def held(make, use):
    return lambda c: plate(partial(use, own=make(c)))


# Each states a problem from a number near 0.3.
FAMILIES = {
    "hot rate": lambda c: reactor(1e9 * c),
    "hot rate in NumPy": lambda c: reactor(1e9 * c, np.exp),
    "moved source": lambda c: plate(0, lambda lap_u, x: lap_u + torch.exp(-(((x - c) / WIDTH) ** 2))),
    "resized source": lambda c: plate(0, lambda lap_u, x: lap_u + 1.0 * (abs(x - 0.5) < c * WIDTH)),
    "turned source": lambda c: plate(0, lambda lap_u, x, y: lap_u + 1.0 * (abs((x, y)[c > 0.3] - 0.5) < WIDTH)),
    "literal": lambda c: plate(eval(f"lambda x: np.where(abs(x - {c}) < 1e-6, 1, 0)")),
    "operator": lambda c: plate(eval(f"lambda x: np.sign(abs(x {'-+'[c > 0.3]} 0.5) - 1e-6)")),
    "axis": lambda c: plate(eval(f"lambda x, y: np.sign(abs({'xy'[c > 0.3]} - 0.5) - 1e-6)")),
    "function": lambda c: plate(eval(f"lambda x: np.{('sin', 'tan')[c > 0.3]}(1.0 * (abs(x - 0.5) < 1e-6))")),
    "default": lambda c: plate(lambda x, at=c: np.where(abs(x - at) < WIDTH, 1, 0)),
    "global in torch": lambda c: by_global(c, torch),
    "global in NumPy": lambda c: by_global(c, np),
    "mask": by_mask,
    "object": lambda c: plate(Pulse(c)),
    "method": lambda c: plate(Pulse(c).height),
    "dict": held(lambda c: {"at": c}, lambda x, own: np.sign(abs(x - own["at"]) - WIDTH)),
    "array": held(lambda c: np.array([1e12, c]), lambda x, own: own[0] * np.sign(abs(x - own[1]) - WIDTH)),
    "tensor": held(lambda c: torch.tensor([c, 2.0]), lambda x, own: ((x[:, None] - own).abs() < WIDTH).sum(dim=1)),
    "vectorize": held(lambda c: np.vectorize(lambda z: float(abs(z - c) < WIDTH)), lambda x, own: own(x)),
    "SciPy law": held(lambda c: stats.norm(c, WIDTH), lambda x, own: own.pdf(x)),
    "table": lambda c: by_table(c, None),
    "interp1d": lambda c: by_table(c, interpolate.interp1d),
    "spline": lambda c: by_table(c, interpolate.PchipInterpolator),
    "SymPy": lambda c: plate(sympy.exp(-(((X - c) / WIDTH) ** 2)) * Y),
    "gap in a place": lambda c: plate(on=BOX.boundary.where(lambda x: abs(x - c) > WIDTH)),
    "hole in a place": lambda c: plate(on=BOX - pk.Disk((c, 0.5), 1e-4)),
    "face": lambda c: plate(on=BOX.face(x=c)),
    "weight": lambda c: plate(weight=c),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_change_is_noticed_and_a_restatement_is_not(family):
    first, again, changed = (fingerprint.of_problem(FAMILIES[family](c)) for c in (0.3, 0.3, 0.30001))
    for release in ({}, {"source": "another", "text": ["that probes other points"]}):
        assert fingerprint.same(first, again | release) and not fingerprint.same(first, changed | release)


@pytest.mark.parametrize("sine", [np.sin, torch.sin])
def test_counters_logs_and_other_options_are_no_change(sine):
    def stated(seconds):
        options, log, calls = SimpleNamespace(wave=2.0, seconds=seconds), [], 0

        def source(x):
            nonlocal calls
            calls += 1
            log.append(x)
            return sine(options.wave * x)

        problem = plate(source)
        for _ in range(seconds):
            source(torch.ones(1) if sine is torch.sin else np.ones(1))
        return fingerprint.of_problem(problem)

    assert fingerprint.same(stated(1), stated(5))


def test_rounding_is_no_change():
    for family in ("moved source", "default", "gap in a place"):
        assert fingerprint.same(*(fingerprint.of_problem(FAMILIES[family](c)) for c in (0.3, math.nextafter(0.3, 1))))


def test_a_checkpoint_and_a_solution_refuse_another_rate(tmp_path):
    options = {"stages": pk.Adam(1), "checkpoint": tmp_path / "run.pk", "progress": False}
    pk.solve(reactor(1e9), **options).save(tmp_path / "saved.pk")
    with pytest.raises(pk.FileError, match="differs in its problem"):
        pk.solve(reactor(3e8), **options)
    for name in ("run.pk", "saved.pk"):
        pk.load(tmp_path / name, problem=reactor(1e9))
        with pytest.raises(pk.FileError, match="another problem"):
            pk.load(tmp_path / name, problem=reactor(3e8))


def test_a_new_process_may_rename_its_variables(tmp_path):
    script = """
import sys, numpy as np, torch, pinnkit as pk
{a}, {b} = 2.0, np.array([0.3, 1e-6])
def {c}({d}):
    return np.exp(-((({d} - {b}[0]) / {b}[1]) ** 2))
terms = [pk.Equation(lambda u, u_xx: u_xx - {a} * torch.sin(u)), pk.Dirichlet(u=lambda x: 1 + {c}(x))]
problem = pk.Problem(pk.Box(x=(0, 1)), "u", terms)
solution = pk.solve(problem, pk.nn.MLP([problem.axes.width, 2, 1]), pk.GaussNewton(1), checkpoint=path, progress=False)
"""
    exec(script.format(a="k", b="pulse", c="bump", d="z"), scope := {"path": tmp_path / "run.pk"})
    renamed = f"path = {str(scope['path'])!r}" + script.format(a="rate", b="shape", c="source", d="at")
    renamed += f"assert solution.seconds == {scope['solution'].seconds!r}"
    subprocess.run([sys.executable, "-c", renamed], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
