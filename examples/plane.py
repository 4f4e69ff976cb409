"""Recover k in ∇·(k∇u) = f on the whole plane, from noisy readings of u and k. Writes plane.png.

SymPy expands the operator and manufactures the source.
"""

import argparse
from math import inf

import numpy as np
import sympy

import pinnkit as pk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, help="train for this long, in place of a first rough fit")
seconds = parser.parse_args().seconds

x, y = sympy.symbols("x y")
u, k = sympy.Function("u")(x, y), sympy.Function("k")(x, y)
exact = {u: sympy.exp(-(x**2 + y**2) / 2) * sympy.cos(10 * y), k: 1 + 2 / (1 + sympy.exp(-y))}
operator = pk.symbolic.div(k * pk.symbolic.grad(u, x, y), x, y)

rng = np.random.default_rng(0)
table = {"x": rng.normal(0, 2, 2000), "y": rng.normal(0, 2, 2000)}
for field, formula in exact.items():
    values = sympy.lambdify((x, y), formula)(table["x"], table["y"])
    table[field.name] = values * (1 + 0.02 * rng.standard_normal(len(values)))

problem = pk.Problem(
    pk.Box(x=(-inf, inf), y=(-inf, inf)),
    fields=["u", "k"],
    terms=[pk.Equation(sympy.Eq(operator, pk.symbolic.manufactured(operator, exact))), pk.Observations(table)],
)
solution = pk.solve(problem, seconds=seconds, tolerance=None if seconds else 0.1)

print(solution.summary())
print(f"k at the origin: {solution.predict(x=0, y=0)['k']:.4f}; exactly {exact[k].subs(y, 0)}")
solution.plot(exact={"k": exact[k]}, x=(-4, 4), y=(-4, 4)).savefig("plane.png", dpi=150)
