"""Burgers' equation, whose solution steepens into a shock. Writes burgers.png."""

import torch

import pinnkit as pk


def burgers(u, u_t, u_x, u_xx):
    return u_t + u * u_x - 0.01 / torch.pi * u_xx


problem = pk.Problem(
    pk.Box(x=(-1, 1), t=(0, 1)),
    fields=["u"],
    terms=[pk.Equation(burgers), pk.Initial(u=lambda x: -torch.sin(torch.pi * x)), pk.Dirichlet(u=0)],
)
solution = pk.solve(problem, tolerance=1e-4)

truth = pk.problems.burgers()
print(solution.status)
print(f"Relative L2 error against Cole-Hopf: {truth.error(solution):.1e}")
solution.plot(exact=truth.exact).savefig("burgers.png", dpi=150)
print("Wrote burgers.png")
