"""A heated wire in its insulation, in SI units: two fields joined at an interface. Writes two_materials.png."""

import matplotlib.pyplot as plt
import numpy as np

import pinnkit as pk

inner, outer = 2e-3, 5e-3  # m
k_wire, k_cover, power = 1.5, 0.3, 4e6  # W/(m K), W/m³
cable, wire = pk.Disk(radius=outer), pk.Disk(radius=inner)
problem = pk.Problem(
    cable,
    fields=["T1", "T2"],
    terms=[
        pk.Equation(lambda lap_T1: k_wire * lap_T1 + power, on=wire, name="wire"),
        pk.Equation(lambda lap_T2: k_cover * lap_T2, on=cable - wire, name="insulation"),
        pk.Interface("T1", "T2", flux=(k_wire, k_cover)),
        pk.Dirichlet(T2=293.15),
    ],
)
solution = pk.solve(problem, tolerance=1e-2)

exact = 293.15 + power * inner**2 * (np.log(outer / inner) / (2 * k_cover) + 1 / (4 * k_wire))
print(solution.status)
print(f"Temperature at the centre: {solution.predict(x=0, y=0)['T1']:.3f} K; exactly {exact:.3f} K")

figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.7), layout="constrained")
pk.plot.field(solution, ["T1", "T2"], ax=left)
pk.plot.field(solution, ["T1", "T2"], ax=right, y=0)
figure.savefig("two_materials.png", dpi=150)
