"""The test points and true values that every library is measured on, taken from pinnkit's cases."""

import numpy as np
from statements import STATEMENTS

import pinnkit.problems
from pinnkit.geometry.functions import call_on_arrays, parameter_defaults
from pinnkit.problem.terms import Observations


def write_truth(name, path):
    case, statement = getattr(pinnkit.problems, name)(), STATEMENTS[name]
    domain = case.problem.domain

    def exact(points):
        named = domain.axes.split(points)
        arguments = {axis: named[axis] for axis in parameter_defaults(case.exact["u"])}
        return call_on_arrays(case.exact["u"], arguments, len(points))[:, None]

    points = np.random.default_rng(20_270_104).uniform(domain.low, domain.high, (20_000, len(domain.low)))
    np.testing.assert_array_equal(statement.bounds, np.column_stack([domain.low, domain.high]))
    _check(statement, exact, points[:500], case.constants.get("a"))
    arrays = {"points": points, "truth": np.array(case.constants["a"]) if case.constants else exact(points)}
    for term in case.problem.terms:
        if isinstance(term, Observations):
            arrays |= {"sensors": domain.axes.join({axis: term.table[axis] for axis in domain.axes})[0]}
            arrays |= {"readings": term.table["u"][:, None]}
    np.savez(path, **arrays)


def _check(statement, exact, points, a, h=1e-5):
    """The case's solution must satisfy the peers' statement: its conditions, and its equation by differences."""
    _, known, values = statement.sample(0)
    np.testing.assert_allclose(exact(known), values, atol=1e-7)
    u, shifts = exact(points), h * np.eye(statement.width)
    slope = lambda axis: (exact(points + shifts[axis]) - exact(points - shifts[axis])) / (2 * h)
    bend = lambda axis: (exact(points + shifts[axis]) - 2 * u + exact(points - shifts[axis])) / h**2
    found = statement.apply(
        u=lambda: u,
        u_t=lambda: slope(-1),
        u_x=lambda: slope(0),
        lap=lambda: sum(map(bend, statement.space)),
        a=lambda: a,
    )
    np.testing.assert_allclose(found, statement.source(np, points), atol=1e-3)
