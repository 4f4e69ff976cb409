"""Find a rod's diffusivity and initial temperature from five noisy sensors. Writes rod.png."""

import pinnkit as pk

case = pk.problems.rod(noise=0.01)
solution = pk.solve(case.problem)

print(solution.summary())
print(f"Classical least squares: a = {pk.reference.invert(case.problem).unknowns['a'].value:.6f}; the truth is 0.1")
solution.plot(exact=case.exact, t=0).savefig("rod.png", dpi=150)
