"""Find a rod's diffusivity and initial temperature from five thermometers, with no network."""

import numpy as np

import pinnkit as pk

DIFFUSIVITY = 0.1  # only the readings know it


def temperature(x, t):
    decay = np.exp(-DIFFUSIVITY * np.pi**2 * t)
    return decay * np.sin(np.pi * x) + 0.5 * decay**4 * np.sin(2 * np.pi * x)


def heat(a, u_t, u_xx):
    return u_t - a * u_xx


def rod(noise):
    x, t = (grid.ravel() for grid in np.meshgrid([0.1, 0.3, 0.5, 0.7, 0.9], np.linspace(0, 1, 21)))
    readings = temperature(x, t) + np.random.default_rng(0).normal(0, noise, x.size)
    # With no Initial term, the initial temperature is one of the things to find.
    return pk.Problem(
        pk.Box(x=(0, 1), t=(0, 1)),
        terms=[pk.Equation(heat), pk.Dirichlet(u=0), pk.Observations({"x": x, "t": t, "u": readings})],
        unknowns={"a": pk.Unknown(1.0, positive=True)},
    )


def show(label, fit):
    x, a = np.linspace(0, 1, 201), fit.unknowns["a"]
    worst = np.abs(fit.predict(x=x, t=0)["u"] - temperature(x, 0)).max()
    print(f"{label:24} a = {a}, off by {abs(a.value / DIFFUSIVITY - 1):.1e}; u(x, 0) within {worst:.1e}")


show("Chebyshev", pk.reference.invert(rod(noise=0)))
show("Crank-Nicolson", pk.reference.invert(rod(noise=0), "crank_nicolson", n=99, steps=200))
# More sines let the initial temperature follow the noise, and hardly move the diffusivity.
for sines in (2, 6, 9):
    show(f"noise 0.01, {sines} sines", pk.reference.invert(rod(noise=0.01), basis="sines", modes=sines))
