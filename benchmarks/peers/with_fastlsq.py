"""FastLSQ: random sines over the whole domain, and one least-squares solve."""

import warnings

import fastlsq
import numpy as np
import torch

warnings.filterwarnings("ignore", "solve_lstsq", RuntimeWarning)  # QR's warning of a low rank; the error is measured


def steady(statement, seed, features, bandwidth, spread=1, rows=1.5, edge=16, weight=1, method="qr"):
    """Three blocks of features, whose bandwidths differ by the factor `spread`. `weight` is on the boundary's rows."""
    torch.manual_seed(seed)
    solver = fastlsq.FastLSQSolver(2)
    for power in (-1, 0, 1):
        solver.add_block(features // 3, bandwidth * spread**power)
    inside, rim = statement.sample(features, rows, edge, seed)
    operator, size = fastlsq.Op.laplacian(d=2), bandwidth**2 + statement.wavenumber**2
    if statement.wavenumber:
        operator = operator + statement.wavenumber**2 * fastlsq.Op.identity(d=2)
    equation = operator.apply(solver.basis, torch.from_numpy(inside))
    matrix = torch.cat([equation, weight * size * solver.basis.evaluate(torch.from_numpy(rim))])
    values = np.concatenate([statement.source(*inside.T), weight * size * statement.boundary(*rim.T)])
    solver.beta = fastlsq.solve_lstsq(matrix, torch.from_numpy(values)[:, None], method=method, rcond=1e-15)
    return lambda points: torch.cat([solver.predict(part) for part in torch.from_numpy(points).split(500)]).numpy()
