"""One training solves the heat equation for a tenfold range of diffusivity. Writes parametric.png."""

import matplotlib.pyplot as plt
import numpy as np

import pinnkit as pk

problem = pk.Problem(
    pk.Box(x=(0, 1), t=(0, 1)) * pk.Parameters(a=(0.02, 0.2)),
    fields=["u"],
    terms=[
        pk.Equation(lambda u_t, u_xx, a: u_t - a * u_xx, name="heat"),
        pk.Initial(u=lambda x: np.sin(np.pi * x) + 0.5 * np.sin(2 * np.pi * x)),
        pk.Dirichlet(u=0),
    ],
)
solution = pk.solve(problem, tolerance=1e-3)

print(solution.status)
print(f"Relative L2 error over all a: {pk.problems.parametric_heat().error(solution):.1e}")
slope = solution.evaluate("u_a", x=0.5, t=1, a=0.1)
print(f"Sensitivity du/da at the middle: {slope:.4f}; exactly {-(np.pi**2) * np.exp(-0.1 * np.pi**2):.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.7), layout="constrained")
pk.plot.snapshots(solution, times=5, axes=left, a=0.1)
pk.plot.slices(solution, along="a", values=5, axes=right, t=1)
figure.savefig("parametric.png", dpi=150)
