"""Steady heat in a round plate with a hot pipe through it, off centre. Writes plate_with_hole.png."""

import matplotlib.pyplot as plt
import numpy as np

import pinnkit as pk

radius, offset = 0.3, 0.4
plate, pipe = pk.Disk(), pk.Disk((offset, 0), radius)
problem = pk.Problem(
    plate - pipe,
    fields=["T"],
    terms=[
        pk.Equation(lambda lap_T: lap_T, name="conduction"),
        pk.Dirichlet(T=80, on=pipe.boundary, name="pipe"),
        pk.Dirichlet(T=20, on=plate.boundary, name="rim"),
    ],
)
solution = pk.solve(problem, tolerance=1e-3)

angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
flow = 2 * np.pi * solution.evaluate(lambda T_n: -T_n, x=np.cos(angle), y=np.sin(angle)).mean()
exact = 2 * np.pi * (80 - 20) / np.arccosh((1 + radius**2 - offset**2) / (2 * radius))
print(solution.status)
print(f"Heat flow through the rim: {flow:.3f}; exactly {exact:.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.7), layout="constrained")
pk.plot.domain(problem, ax=left)
pk.plot.field(solution, ax=right)
figure.savefig("plate_with_hole.png", dpi=150)
