"""Crank-Nicolson: a march through time on a grid in space."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from pinnkit.reference.blocks import Frame
from pinnkit.reference.errors import NEVER, Deadline, NotConverged, OutOfReach
from pinnkit.reference.grid import Grid, roughness
from pinnkit.reference.initial import InitialState
from pinnkit.reference.newton import newton
from pinnkit.reference.pointwise import Given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.statement import Statement, trial_points
from pinnkit.reference.system import System

_JUMP = 0.4  # a second difference above this share of a field's range marks a jump
_DAMPED_STEPS = 2


def marching_column(statement: Statement) -> int:
    """The column of time, if a march can take the problem."""
    time = statement.time
    if time is None or not statement.order(None, time):
        raise OutOfReach("crank_nicolson needs a derivative in t. Use finite_differences or chebyshev.")
    if max(residual.order(None, time) for residual in (*statement.equations, *statement.conditions)) > 2:
        raise OutOfReach("crank_nicolson takes up to second derivatives in t. Use chebyshev.")
    return time


class MarchingScheme:
    """Rows with a time derivative hold halfway through a step, and all others at its end."""

    method = "crank_nicolson"

    def __init__(self, statement: Statement, grid: Grid, tolerance: float = 1e-10) -> None:
        self.tolerance = tolerance  # of Newton's method in each step
        self.statement, self.time = statement, marching_column(statement)
        self.grid, self.clock = grid, grid.lines[self.time]
        columns = [column for column in grid.columns if column != self.time]
        space = Grid([grid.lines[column] for column in columns], columns)
        initial, lasting = [], []
        for condition in statement.conditions:
            constraint = condition.constraint
            times = trial_points(constraint).coordinates[:, self.time] - self.clock.low
            is_seam = constraint.shift is not None and constraint.shift[self.time]
            is_at_start = times.max() <= statement.domain.margin[self.time] and not is_seam
            if is_at_start and constraint.place.dimension == len(space.lines):
                initial.append(condition)
            elif np.ptp(times) > 0 and space.lines:
                lasting.append(condition)
            else:
                raise OutOfReach(
                    f"Term {constraint.name!r} is neither an initial state nor a lasting condition, and "
                    "crank_nicolson only marches forward. Use chebyshev."
                )
        self.initial = InitialState(statement, space, initial, self.time)
        self.system = System(statement, space, lasting)
        self._is_second_order = statement.order(None, self.time) == 2
        self._diffuses = not self._is_second_order and any(statement.order(None, c) in (2, 4) for c in space.columns)

    @np.errstate(all="ignore")
    def solve(self, given: Given, start: GridSolution | None = None, deadline: Deadline = NEVER) -> GridSolution:
        """A march needs no `start`: each step begins from the last."""
        states = np.empty((self.clock.size, self.system.size))
        states[0], rate = self.initial(given)
        began = deadline.clock()
        for done in self._advance(given, deadline, states, rate):
            # The first steps are the slowest, so their pace is trusted only after an eighth, and then by half.
            pace = (deadline.clock() - began) / done if 8 * done > len(states) else 0.0
            deadline.require(pace * (len(states) - done) / 2)
        if not np.isfinite(states[-1]).all():
            raise NotConverged("The solution overflowed. Check the equation's signs, or raise steps.")
        shaped = states.reshape(len(states), -1, *self.system.grid.shape)
        values = {f: np.moveaxis(shaped[:, i], 0, self.time) for i, f in enumerate(self.statement.fields)}
        return GridSolution(self.statement.problem, self.grid, values, self.method)

    def _advance(self, given: Given, deadline: Deadline, states: np.ndarray, rate: np.ndarray) -> Iterator[int]:
        """Fill in the states, yielding after each step how many are known. It restarts where the data break."""
        pieces, length = self.clock.pieces, self.clock.size // self.clock.pieces
        nodes, sites = self.clock.nodes.reshape(pieces, -1), self.clock.sites.reshape(pieces, -1)
        is_algebraic = not all(self.statement.order(field, self.time) for field in self.statement.fields)
        for piece, (times, own) in enumerate(zip(nodes, states.reshape(pieces, length, -1), strict=True)):
            dt, is_restart = (times[-1] - times[0]) / (length - 1), sites[piece, 0] > times[0]
            step = partial(self._step, given, deadline, (sites[piece, 0], sites[piece, -1]))
            own[0] = states[max(piece * length - 1, 0)]
            if is_restart or (is_algebraic and piece == 0):
                # Over a vanishing step the evolving fields stand still, and the others fall in line with them.
                own[0] = step(own[0], rate, times[0], 1e-10 * dt, 1.0)
            is_rough = self._diffuses and (is_restart or piece == 0 < pieces - 1)
            for i, time in enumerate(times[:-1]):
                if not (is_rough and i < _DAMPED_STEPS):
                    guess = 3 * (own[i] - own[i - 1]) + own[i - 2] if i > _DAMPED_STEPS else None
                    own[i + 1] = step(own[i], rate, time, dt, 0.5, guess, check=piece == i == 0)
                    is_rough = piece == i == 0 and self._diffuses and self._has_jump(own[:2])
                if is_rough and i < _DAMPED_STEPS:
                    # Crank-Nicolson lets a jump ring for ever. A few backward half steps damp it at second order.
                    half = step(own[i], rate, time, dt / 2, 1.0)
                    own[i + 1] = step(half, rate, time + dt / 2, dt / 2, 1.0)
                if self._is_second_order:
                    rate = 2 * (own[i + 1] - own[i]) / dt - rate
                yield piece * length + i + 2

    def rounding(self, result: GridSolution) -> dict[str, float]:
        """The RMS size of each field's rounding errors in the latest result. Those of the steps add at random."""
        peaks = [np.maximum(array.max(self.time), -array.min(self.time)) for array in result.values.values()]
        return {name: math.sqrt(self.clock.size) * size for name, size in self.system.rounding(peaks).items()}

    def _has_jump(self, pair: np.ndarray) -> bool:
        """Whether the initial state jumps, within itself or to the boundary values that follow it."""
        is_inside = self.system.layout.free.all(axis=0).reshape(self.system.grid.shape)
        return any(
            roughness(np.where(is_inside, old, new)[None]) > _JUMP * np.ptp([old, new]) + 1e-9 * abs(old).max()
            for old, new in zip(*map(self.system.fields, pair), strict=True)
        )

    def _step(
        self,
        given: Given,
        deadline: Deadline,
        window: tuple[float, float],
        state: np.ndarray,
        rate: np.ndarray,
        time: float,
        dt: float,
        theta: float,
        guess: np.ndarray | None = None,
        check: bool = False,
    ) -> np.ndarray:
        """The state U after `dt`. At the share θ of the step, u = θU + (1 − θ)u₀ and u_t = (U − u₀)/dt;
        u_t is also the θ-mean of the old and new rates, which makes u_tt = (u_t − rate)/(θ dt).
        The data are read within `window`, on this side of any break.
        """
        gains, offsets = [theta, 1 / dt], [(1 - theta) * state, -state / dt]
        if self._is_second_order:
            gains.append(1 / (theta * dt * dt))
            offsets.append((offsets[1] - rate) / (theta * dt))
        end, middle = (min(max(time + share * dt, window[0]), window[1]) for share in (1, theta))
        self.system.prepare(given, Frame(end), Frame(middle, tuple(gains), tuple(offsets)))
        for start in (state,) if guess is None else (guess, state):
            try:
                return newton(self.system, start, deadline, tolerance=self.tolerance, check=check)
            except NotConverged as error:
                failure, self.system.factors = error, None
        raise NotConverged(f"At t={time:.6g}: {failure} Raise steps and n, or check that nothing blows up.")
