"""pyrfm: random features on a grid of subdomains, and one dense least-squares solve."""

from itertools import combinations, product

import numpy as np
import pyrfm
import torch


def widened(activation, bandwidth):
    """pyrfm draws weights and biases from (−1, 1), and takes another range only as a class."""

    class Features({"tanh": pyrfm.RFTanH, "sin": pyrfm.RFSin}[activation]):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.weights *= bandwidth
            self.biases *= np.pi if activation == "sin" else bandwidth

    return Features


def steady(statement, seed, features, bandwidth, cells=1, activation="sin", grading=0, rows=1.5, edge=16, weight=1):
    """About `features` in all, on a grid of `cells` by `cells`. `weight` is on all rows but the equation's.

    grading: for the corner, the factor by which each line of the grid is nearer to it than the last.
    """
    even = breaks = np.linspace(*statement.ends, cells + 1)
    if grading:
        half = grading ** np.arange(cells // 2)
        breaks = np.concatenate([-half, [0], half[::-1]])
    inside, rim = (np.interp(points, even, breaks) for points in statement.sample(features, rows, edge, seed))
    places, owners = np.unique(np.searchsorted(breaks, inside) - 1, axis=0, return_inverse=True)  # no empty cells
    low, high = breaks[places], breaks[places + 1]
    model = pyrfm.RFMBase(
        dim=2,
        n_hidden=features // len(places),
        domain=statement.ends * 2,
        n_subdomains=[len(places)],
        centers=torch.from_numpy((low + high) / 2),
        radii=torch.from_numpy((high - low) / 2),
        rf=widened(activation, bandwidth),
        pou=pyrfm.PsiA,
        seed=seed,
    )
    groups = [inside[owners == index] for index in range(len(places))]
    equation = torch.block_diag(*equation_rows(model, statement, groups))
    boundary = model.features(torch.from_numpy(rim)).cat(dim=1)
    matrix = torch.cat([equation, boundary, *joining_rows(model, statement, places, low, high)])
    known = np.concatenate([statement.source(*np.concatenate(groups).T), statement.boundary(*rim.T)])
    values = torch.from_numpy(np.pad(known, (0, len(matrix) - len(known))))[:, None]
    scales = 1 / matrix.norm(dim=1, keepdim=True)  # as pyrfm scales rows by default, but for the weight
    scales[len(inside) :] *= weight
    model.compute(matrix.mul_(scales), rescaling_mode=None, verbose=False).solve(values * scales)
    return lambda points: model.forward(torch.from_numpy(points), batch_size=2000).numpy()


# The model's own methods for these rows evaluate every subdomain at every point, which takes longer than the solve.


def equation_rows(model, statement, groups):
    for features, points in zip(model.submodels.flat_data, map(torch.from_numpy, groups), strict=True):
        laplacian = features.second_derivative(points, 0, 0) + features.second_derivative(points, 1, 1)
        yield laplacian + statement.wavenumber**2 * features(points)


def joining_rows(model, statement, places, low, high):
    """Values and normal derivatives match on the sides that subdomains share."""
    along = (np.polynomial.chebyshev.chebpts1(round(1.5 * model.n_hidden**0.5))[:, None] + 1) / 2
    for (one, other), axis in product(combinations(range(len(places)), 2), (0, 1)):
        if (places[other] - places[one] == np.eye(2)[axis]).all():
            points = low[other] + along * (high[one] - low[other])
            points = torch.from_numpy(points[statement.keeps(points @ [1, 1j])])
            block = torch.zeros(2 * len(points), len(places), model.n_hidden)
            for index, sign in ((one, 1), (other, -1)):
                features = model.submodels.flat_data[index]
                block[:, index] = sign * torch.cat([features(points), features.first_derivative(points, axis)])
            yield block.flatten(1)
