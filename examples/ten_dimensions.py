"""Poisson's equation in ten dimensions, where no grid fits, checked without its exact solution."""

import pinnkit as pk

case = pk.problems.high_dimensional_poisson(10)
solution = pk.solve(case.problem, pk.nn.MLP([10, 24, 12, 1], "sine", frequency=1), seconds=15)

print(solution.check())
print(f"The true error is {case.error(solution):.1e}")
