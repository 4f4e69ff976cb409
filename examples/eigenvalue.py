"""The lowest mode of a triangular drum, with its eigenvalue as an unknown constant. Writes eigenvalue.png."""

from math import pi, sqrt

import pinnkit as pk

problem = pk.Problem(
    pk.Polygon([(0, 0), (1, 0), (0.5, sqrt(3) / 2)]),
    fields=["u"],
    # The mean rules out u = 0. The start of lam decides which mode is found.
    terms=[pk.Equation(lambda u, lap_u, lam: lap_u + lam * u, name="drum"), pk.Dirichlet(u=0), pk.Mean("u", 1)],
    unknowns={"lam": pk.Unknown(30, positive=True)},
)
solution = pk.solve(problem, tolerance=1e-4)

print(solution.status)
print(f"Eigenvalue: {solution.unknowns['lam'].value:.5f}; exactly {16 * pi**2 / 3:.5f}")
solution.plot().savefig("eigenvalue.png", dpi=150)
