"""The truth of hard_cases.poisson_ms by scikit-fem. As a script, it shows how that converges.

PINNKIT_DATA=path/to/PINNacle/ref python benchmarks/many_materials.py

The solution is singular wherever four materials meet, so the mesh is graded geometrically towards every cell's edges.
"""

import time

import numpy as np
import skfem
from scipy.sparse import diags_array, kron
from scipy.sparse.linalg import splu
from skfem.helpers import dot, grad

GRADING, DEGREE, LAYERS = 0.25, 5, 6


def nodes(layers):
    near = 2 * GRADING ** np.arange(layers, 0, -1)
    cell = np.concatenate([[0], near, [2], 4 - near[::-1]])
    return np.append((np.arange(-10, 10, 4)[:, None] + cell).ravel(), 10)


def reference(a, f, x, y, degree=DEGREE, layers=LAYERS):
    """At (x, y), the u with −∇·(a∇u) = f on [−10, 10]² and ∂u/∂n + u = 0, from PINNacle's tables of a and f."""
    # The mesh is a product, and a and f are sums of products, so every matrix is built from those of a line.
    line = skfem.Basis(skfem.MeshLine(nodes(layers)), skfem.ElementLinePp(degree), intorder=2 * degree + 4)

    def on_each_cell(form):
        return [form.assemble(line, inside=1.0 * ((line.global_coordinates()[0] + 10) // 4 == i)) for i in range(5)]

    stiffness = on_each_cell(skfem.BilinearForm(lambda u, v, w: w.inside * dot(grad(u), grad(v))))
    mass = on_each_cell(skfem.BilinearForm(lambda u, v, w: w.inside * u * v))
    flat = np.array(on_each_cell(skfem.LinearForm(lambda v, w: w.inside * v)))
    bump = np.array(on_each_cell(skfem.LinearForm(lambda v, w: w.inside * abs(np.sin(np.pi * (w.x[0] + 10) / 4)) * v)))
    for cell, end in ((0, 0), (4, -1)):  # the outward flux is a·u
        stiffness[cell] = stiffness[cell] + diags_array(1.0 * (np.arange(line.N) == line.nodal_dofs[0, end]))
    matrix = sum(a[i, j] * (kron(stiffness[i], mass[j]) + kron(mass[i], stiffness[j])) for i, j in np.ndindex(5, 5))
    load = flat.T @ f[..., 0, 0] @ flat + bump.T @ f[..., 1, 1] @ bump
    factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    u = factors.solve(load.ravel()).reshape(load.shape)
    # A new element each time, since ElementLinePp keeps its values for any later points that are as many.
    along_x, along_y = (line.with_element(skfem.ElementLinePp(degree)).probes(at[None]) for at in (x, y))
    return np.sum((along_x @ u) * along_y.toarray(), axis=1)


def main():
    from hard_cases import many_material_tables, uniform

    tables, at, results = many_material_tables(), uniform(x=(-10, 10), y=(-10, 10)), {}
    for setting in [(3, 2), (4, 4), (DEGREE, LAYERS), (6, 8)]:
        started = time.perf_counter()
        results[setting] = reference(*tables, **at, degree=setting[0], layers=setting[1]), time.perf_counter() - started
    finest = results[setting][0]
    print("| Degree | Layers | Seconds | Difference from the last |\n|---|---|---|---|")
    for (degree, layers), (u, seconds) in results.items():
        print(f"| {degree} | {layers} | {seconds:.1f} | {np.linalg.norm(u - finest) / np.linalg.norm(finest):.1e} |")


if __name__ == "__main__":
    main()
