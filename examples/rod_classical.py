"""Find a rod's diffusivity and initial temperature from five thermometers, with no network."""

import numpy as np

import pinnkit as pk

exact, noisy = pk.problems.rod(), pk.problems.rod(noise=0.01)


def show(label, fit):
    found, truth = exact.compare(fit, "u", {"x": np.linspace(0, 1, 201), "t": np.zeros(201)})
    a, worst = fit.unknowns["a"], np.abs(found - truth).max()
    print(f"{label:24} a = {a}, off by {abs(a.value / exact.constants['a'] - 1):.1e}; u(x, 0) within {worst:.1e}")


show("Chebyshev", pk.reference.invert(exact.problem))
show("Crank-Nicolson", pk.reference.invert(exact.problem, "crank_nicolson", n=99, steps=200))
# More sines let the initial temperature follow the noise, and hardly move the diffusivity.
for sines in (2, 6, 9):
    show(f"noise 0.01, {sines} sines", pk.reference.invert(noisy.problem, basis="sines", modes=sines))
