"""How far a forward solution lies from the readings, and the search for the nearest one."""

import math

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.reference.blocks import Index
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.parameters import ParameterVector
from pinnkit.reference.pointwise import Pointwise
from pinnkit.reference.result import GridSolution
from pinnkit.reference.solvers import Scheme

_DECADES = 16  # how far from its start an unknown is looked for
_STEP = 1e-6  # of a difference quotient, relative to the parameter's size
_POOR_FIT = 0.15  # a misfit above this share of the readings' spread suggests a false minimum
_WINDOWS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


class ForwardMisfit:
    """The model's values less the readings, in units of `sigma`.

    Where the user states none, `sigma` starts as the spread of the column's readings.
    """

    def __init__(self, parameters: ParameterVector, scheme: Scheme) -> None:
        self.parameters, self.scheme, problem = parameters, scheme, parameters.problem
        self._functions = [Pointwise(c, c.fixed, parameters.statement.fields) for c in problem.observations if c.fixed]
        self.tables = [c.readings for c in problem.observations if c.readings]
        self.readings = np.concatenate([table.values for table in self.tables])
        self.table_of = np.repeat(np.arange(len(self.tables)), [len(table.values) for table in self.tables])
        spreads = [t.values.std() if np.ptp(t.values) else np.abs(t.values).max() or 1.0 for t in self.tables]
        self.spread = np.array(spreads)[self.table_of]
        self.sigma = self.spread.copy()
        for index, table in enumerate(self.tables):
            if table.sigma is not None:
                self.sigma[self.table_of == index] = table.sigma
        self.last: GridSolution | None = None

    def model(self, vector: np.ndarray) -> np.ndarray:
        """What the instruments would read. The solution is kept in `last`, where the next solve starts."""
        given = self.parameters.given(vector)
        self.last = result = self.scheme.solve(given, self.last)
        columns = []
        for function in self._functions:
            values = [result.derivative(d, function.points.coordinates) for d in function.derivatives]
            columns.append(function.residuals(values, given)[0])
        return np.concatenate(columns)

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        """Infinite where the forward problem has no solution, so that a search backs away."""
        try:
            return np.nan_to_num((self.model(vector) - self.readings) / self.sigma, nan=np.inf, posinf=np.inf)
        except OutOfReach:
            return np.full(len(self.readings), np.inf)

    def share(self, residuals: np.ndarray) -> float:
        """The size of some residuals relative to the readings' own spread."""
        return float(np.linalg.norm(residuals) / np.linalg.norm(self.spread / self.sigma))

    def jacobian(self, vector: np.ndarray, entries: np.ndarray, *, central: bool = False) -> np.ndarray:
        """Difference quotients for some entries. A linear scheme reuses its factors wherever it can."""
        base, steps = self(vector), _STEP * self.parameters.sizes(vector) * (30 if central else 1)
        anchor, columns = self.last, np.zeros((len(entries), len(base)))

        def shifted(entry: int, step: float) -> np.ndarray:
            self.last = anchor
            return self(vector + step * (np.arange(len(vector)) == entry))

        for column, entry in reversed(list(zip(columns, entries, strict=True))):
            step = steps[entry]
            for _ in range(3):  # a start in the wrong units needs a longer step to rise above rounding
                change = shifted(entry, step) - base
                if not self.share(change) < 1e-10 or entry < len(self.parameters.scales):
                    break
                step *= 1e3
            if central and self.share(change) < math.inf:
                change = (change + base - shifted(entry, -step)) / 2
            column[:] = np.nan_to_num(change / step, nan=0, posinf=0, neginf=0)
        self.last = anchor
        return columns.T

    def descend(
        self, vector: np.ndarray, entries: np.ndarray | None = None, rows: Index = slice(None), limit: int = 100
    ) -> np.ndarray:
        """The nearest minimum over some entries and some readings, or all."""
        free = np.arange(len(vector)) if entries is None else entries
        unit, sizes = np.linalg.norm(self.spread / self.sigma), self.parameters.sizes(vector)[free]

        def whole(change: np.ndarray) -> np.ndarray:
            return vector + np.bincount(free, change * sizes, len(vector))

        if not np.isfinite(self(vector)).all():
            return vector
        # In these variables the first trust region changes each parameter by about its own size.
        found = scipy.optimize.least_squares(
            lambda change: self(whole(change))[rows] / unit,
            np.zeros(len(free)),
            lambda change: self.jacobian(whole(change), free)[rows] * sizes / unit,
            xtol=1e-10,
            ftol=1e-8,
            gtol=None,
            max_nfev=limit,
        )
        return whole(found.x)

    def search(self) -> np.ndarray:
        """The best fit from starting values that may be far off."""
        parameters = self.parameters
        vector, coefficients = parameters.start, np.arange(len(parameters.scales), len(parameters.start))
        self.model(vector)  # a problem that cannot be solved at its start says why
        # With a zero initial state, the constants have no effect at all.
        if parameters.scales and len(coefficients) and parameters.problem.axes.width > 1:
            vector = self.descend(vector, coefficients, limit=6)
        for entry in range(len(parameters.scales)):
            vector = self._scan(vector, entry)
        vector = self.descend(vector)
        if self.share(self(vector)) > _POOR_FIT and (time := parameters.statement.time) is not None:
            vector = min(vector, self._widen(time), key=lambda candidate: self.share(self(candidate)))
        return vector

    def _scan(self, vector: np.ndarray, entry: int) -> np.ndarray:
        """Walk a constant through the powers of ten, across plateaus where rounding hides the slope."""
        is_plain = list(self.parameters.scales.values())[entry].is_plain
        best, least = vector, self.share(self(vector))
        for direction in (1, -1):
            trial, anchor = vector.copy(), self.last
            for _ in range(_DECADES):
                trial[entry] = trial[entry] * 10.0**direction if is_plain else trial[entry] + direction * math.log(10)
                if not (share := self.share(self(trial))) < 1.05 * least:
                    break
                if share < 0.8 * least:
                    best, least = trial.copy(), share
            self.last = anchor
        return best

    def _widen(self, time: int) -> np.ndarray:
        """Fit the earliest readings first: an oscillation has false minima only over many periods."""
        times = np.concatenate([table.coordinates[:, time] for table in self.tables])
        vector, self.last = self.parameters.start, None
        for window in _WINDOWS:
            rows = np.flatnonzero(times <= np.quantile(times, window))
            if len(rows) > len(vector):
                vector = self.descend(vector, rows=rows, limit=30)
        return vector
