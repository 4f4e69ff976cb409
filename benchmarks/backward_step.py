"""The truth of hard_cases.ns_cg by scikit-fem. As a script, it shows how that converges and what the file solves.

PINNKIT_DATA=path/to/PINNacle/ref python benchmarks/backward_step.py

The solution is singular at the step's corner, and v falls to 0 in a thin layer at the outlet, so the mesh of
Taylor-Hood triangles is graded geometrically towards both.
"""

import time

import numpy as np
import skfem
from scipy.sparse import block_array
from scipy.sparse.linalg import splu

VISCOSITY, CELLS, LAYERS = 0.01, 8, 10


def triangles(cells, layers):
    """A mesh with `cells` to a unit of length, halved `layers` times about the corner and thrice at the outlet."""
    columns = np.union1d(np.linspace(0, 4, 4 * cells + 1), 4 - 0.5 ** np.arange(1, 4) / cells)
    mesh = skfem.MeshTri.init_tensor(columns, np.linspace(0, 2, 2 * cells + 1))
    mesh = mesh.remove_elements(mesh.elements_satisfying(lambda x: (x[0] < 2) & (x[1] > 1)))
    for layer in range(layers):
        near = 2 / cells / 2**layer
        mesh = mesh.refined(mesh.elements_satisfying(lambda x, near=near: np.hypot(x[0] - 2, x[1] - 1) < near))
    return skfem.MeshTri(mesh.p, mesh.t)  # which sorts the vertices, so that neighbours agree on an edge's nodes


def reference(x, y, cells=CELLS, layers=LAYERS, resistance=0.0):
    """At (x, y), the fields u, v and p of the flow over the step, quartic in the velocity and cubic in the pressure.

    The outlet has v = 0 and a normal stress of `resistance`·min(u, 0)², which is none in the stated problem.
    PINNacle's file fits a resistance of 100.
    """
    mesh = triangles(cells, layers)
    velocity = skfem.Basis(mesh, skfem.ElementTriP4(), intorder=11)
    pressure = velocity.with_element(skfem.ElementTriP3())
    is_outlet = mesh.p[0, mesh.facets].min(axis=0) == 4
    outlet = velocity.boundary(np.flatnonzero(is_outlet), intorder=12)

    def derivatives(i, j):
        return skfem.BilinearForm(lambda trial, test, _: trial.grad[i] * test.grad[j]).assemble(velocity)

    def mass(weight, basis=velocity):
        return skfem.BilinearForm(lambda trial, test, _: weight * trial * test).assemble(basis)

    def transport(u, v):
        return skfem.BilinearForm(lambda trial, test, _: (u * trial.grad[0] + v * trial.grad[1]) * test).assemble(
            velocity
        )

    # The stress has the symmetric gradient, so that p = 2·VISCOSITY·u_x is the outlet's natural condition.
    xx, xy, yy = (VISCOSITY * derivatives(*pair) for pair in [(0, 0), (0, 1), (1, 1)])
    along_x, along_y = (
        skfem.BilinearForm(lambda trial, test, _, i=i: -trial.grad[i] * test).assemble(velocity, pressure)
        for i in (0, 1)
    )
    stokes = block_array([[2 * xx + yy, xy, along_x.T], [xy.T, xx + 2 * yy, along_y.T], [along_x, along_y, None]])

    state = np.zeros(stokes.shape[0])
    u, v, p = np.split(state, [velocity.N, 2 * velocity.N])
    inlet = velocity.get_dofs(lambda x: x[0] == 0).all()
    u[inlet] = 4 * velocity.doflocs[1, inlet] * (1 - velocity.doflocs[1, inlet])
    closed = velocity.get_dofs(np.setdiff1d(mesh.boundary_facets(), np.flatnonzero(is_outlet))).all()
    free = np.setdiff1d(np.arange(len(state)), [*closed, *(velocity.N + velocity.get_dofs().all())])

    for iteration in range(30):
        residual, jacobian = stokes @ state, stokes
        if iteration:  # Newton's method starts from Stokes flow
            U, V = velocity.interpolate(u), velocity.interpolate(v)
            carried = transport(np.array(U), np.array(V))
            held = mass(resistance * np.minimum(np.array(outlet.interpolate(u)), 0), outlet)
            residual[: 2 * velocity.N] += np.concatenate([(carried - held) @ u, carried @ v])
            change = block_array(
                [[carried - 2 * held + mass(U.grad[0]), mass(U.grad[1])], [mass(V.grad[0]), carried + mass(V.grad[1])]]
            )
            change.resize(stokes.shape)
            jacobian = stokes + change
        step = splu(jacobian.tocsr()[free][:, free].tocsc()).solve(residual[free])
        state[free] -= step
        if np.linalg.norm(step) < 1e-6 * np.linalg.norm(state):
            break
    else:
        raise RuntimeError("Newton's method did not converge.")

    # A few points at a time, since one that is hard to place sends all of them on a search of every triangle.
    batches = np.array_split(np.array([x, y]), len(x) // 200 + 1, axis=1)
    fields = {"u": (velocity, u), "v": (velocity, v), "p": (pressure, p)}
    return {
        name: np.concatenate([basis.probes(at) @ values for at in batches]) for name, (basis, values) in fields.items()
    }


def main():
    from hard_cases import Truth, comsol

    file, results = comsol("ns_0_obstacle.dat", "uv"), {}
    for setting in [(4, 6, 0), (CELLS, LAYERS, 0), (12, 14, 0), (CELLS, LAYERS, 100)]:
        started = time.perf_counter()
        results[setting] = reference(file.at["x"], file.at["y"], *setting), time.perf_counter() - started
    finest = Truth(file.at, {name: results[12, 14, 0][0][name] for name in "uv"})
    print("| Cells | Layers | Resistance to backflow | Seconds | Difference from the finest | From the file |")
    print("|---|---|---|---|---|---|")
    for (cells, layers, resistance), (found, seconds) in results.items():
        differences = f"{finest.error_of(found):.1e} | {file.error_of(found):.1e}"
        print(f"| {cells} | {layers} | {resistance} | {seconds:.1f} | {differences} |")


if __name__ == "__main__":
    main()
