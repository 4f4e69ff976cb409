"""Steady flow past a cylinder at Reynolds number 20, as Schäfer and Turek stated it. Writes cylinder.png."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import pinnkit as pk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tolerance", type=float, default=1e-3)
viscosity, radius = 1e-3, 0.05


def navier_stokes(u, v, u_x, u_y, v_x, v_y, lap_u, lap_v, p_x, p_y):
    return u * u_x + v * u_y + p_x - viscosity * lap_u, u * v_x + v * v_y + p_y - viscosity * lap_v, u_x + v_y


channel, cylinder = pk.Box(x=(0, 2.2), y=(0, 0.41)), pk.Disk((0.2, 0.2), radius)
problem = pk.Problem(
    channel - cylinder,
    fields=["u", "v", "p"],
    terms=[
        pk.Equation(navier_stokes),
        pk.Dirichlet(u=lambda y: 1.2 * y * (0.41 - y) / 0.41**2, v=0, on=channel.face(x=0), name="inlet"),
        *(pk.Dirichlet(u=0, v=0, on=wall) for wall in (channel.face(y=0), channel.face(y=0.41), cylinder.boundary)),
        pk.Equation(lambda p, u_x, v_x: (viscosity * u_x - p, v_x), on=channel.face(x=2.2), name="outlet"),
    ],
)
solution = pk.solve(problem, tolerance=parser.parse_args().tolerance)


def drag(p, u_x, u_y, v_x, normal):
    """The normal points out of the fluid."""
    return (p - 2 * viscosity * u_x) * normal[:, 0] - viscosity * (u_y + v_x) * normal[:, 1]


angle = np.linspace(0, 2 * np.pi, 720, endpoint=False)
force = 2 * np.pi * radius * solution.evaluate(drag, x=0.2 + radius * np.cos(angle), y=0.2 + radius * np.sin(angle))
print(solution.status)
print(f"Drag coefficient: {500 * force.mean():.6f}; the reference is 5.579535")

figure, (top, bottom) = plt.subplots(2, 1, figsize=(9.6, 4.4), layout="constrained")
pk.plot.field(solution, "u", ax=top)
pk.plot.pieces(solution, "p", ax=bottom)
figure.savefig("cylinder.png", dpi=150)
