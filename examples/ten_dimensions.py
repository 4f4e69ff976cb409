"""Poisson's equation in ten dimensions, where no grid fits, checked without its exact solution."""

import pinnkit as pk

case = pk.problems.high_dimensional_poisson(10)
# The solution is a sum of sines, which one sine layer can match exactly. Other problems take longer.
solution = pk.solve(case.problem, pk.nn.MLP([10, 24, 1], "sine", frequency=1), tolerance=1e-4)

print(solution.check())
print(f"The true error is {case.error(solution):.1e}")
