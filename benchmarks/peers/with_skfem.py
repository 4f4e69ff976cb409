"""scikit-fem: quadrilaterals of high order, on a mesh that is made for the problem."""

from dataclasses import replace

import numpy as np
import skfem
from scipy.sparse.linalg import splu
from skfem.helpers import dot, grad


def between_rings(index):
    """The quadrilaterals of a table of vertex numbers, with a row for each ring from the innermost."""
    return np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]]).reshape(4, -1)


def corner_mesh(layers, grading):
    """Nested Ls that shrink towards the corner, about three squares. Also the function that finds a point's element."""
    outline = np.array([1, 1 + 1j, 1j, -1 + 1j, -1, -1 - 1j, -1j])
    z = np.append(grading ** np.arange(layers, -1, -1)[:, None] * outline, 0)
    squares = np.array([[len(z) - 1, first, first + 1, first + 2] for first in (0, 2, 4)]).T
    elements = np.hstack([between_rings(np.arange(len(z) - 1).reshape(-1, 7)), squares])
    mesh = skfem.MeshQuad(np.array([z.real, z.imag]), elements)
    return mesh, lambda x, y: mesh.element_finder()(x, y)


def ring_mesh(statement, layers, per_side):
    """Curved rings from the disc out to the square. Also the function that finds a point's element."""
    (low, high), [(centre, radius)] = statement.ends, statement.discs
    corners = np.array([low + 1j * low, high + 1j * low, high + 1j * high, low + 1j * high, low + 1j * low]) - centre
    count = 4 * per_side
    rays = np.interp(np.arange(2 * count) / (2 * per_side), np.arange(5), corners)  # through vertices and midpoints
    z = centre + rays * np.linspace(radius / abs(rays), 1, 2 * layers + 1)
    index, vertices = np.arange((layers + 1) * count).reshape(-1, count), z[::2, ::2].ravel()
    elements = between_rings(np.hstack([index, index[:, :1]]))
    mesh = skfem.MeshQuad2.from_mesh(skfem.MeshQuad(np.array([vertices.real, vertices.imag]), elements))
    ring, ray = np.divmod(np.arange(layers * count), count)
    nodes = np.empty_like(mesh.doflocs)
    for dofs, (out, along) in zip(mesh.dofs.element_dofs, (2 * skfem.ElementQuad2.doflocs).astype(int), strict=True):
        node = z[2 * ring + out, (2 * ray + along) % (2 * count)]
        nodes[:, dofs] = node.real, node.imag

    def find(x, y):
        offset = x + 1j * y - centre
        angle = lambda direction: np.angle(direction * rays[0].conjugate()) % (2 * np.pi)
        ray = np.searchsorted(angle(rays[2::2]), angle(offset))
        reach = lambda part: (np.where(part(offset) > 0, high, low) - part(centre)) / part(offset)
        to_square = np.minimum(reach(np.real), reach(np.imag))
        share = (abs(offset) - radius) / (abs(offset) * to_square - radius)
        return np.minimum(share * layers, layers - 1).astype(int) * count + ray

    return replace(mesh, doflocs=nodes), find


def steady(statement, seed, degree, layers, grading=None, per_side=None):
    mesh, find = corner_mesh(layers, grading) if statement.notched else ring_mesh(statement, layers, per_side)
    basis = skfem.Basis(mesh, skfem.ElementQuadP(degree), intorder=2 * degree + 1)
    square = statement.wavenumber**2
    matrix = skfem.BilinearForm(lambda u, v, _: dot(grad(u), grad(v)) - square * u * v).assemble(basis)
    u = basis.boundary(intorder=2 * degree + 1).project(lambda x: statement.boundary(*x))
    inner, load, u, free = skfem.condense(matrix, np.zeros(basis.N), x=u, D=basis.get_dofs())
    u[free] = splu(inner.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01, options={"SymmetricMode": True}).solve(load)

    def predict(points):
        cells = find(*points.T)
        local = np.full((2, len(points), 1), 0.5)
        for _ in range(8):  # the mapping's own inverse fails for a point that is just across a curved side
            miss = points.T[:, :, None] - basis.mapping.F(local, tind=cells)
            local = local + np.einsum("ij...,j...->i...", basis.mapping.invDF(local, tind=cells), miss)
        shape = lambda k: np.asarray(basis.elem.gbasis(basis.mapping, local, k, tind=cells)[0])[:, 0]
        return sum(u[dofs[cells]] * shape(k) for k, dofs in enumerate(basis.element_dofs))

    return predict
