"""Crank-Nicolson: a march through time on a grid in space."""

import numpy as np

from pinnkit.reference.blocks import Frame
from pinnkit.reference.errors import NotConverged, OutOfReach
from pinnkit.reference.grid import Grid, roughness
from pinnkit.reference.initial import InitialState
from pinnkit.reference.lines import UniformLine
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


class March:
    """Rows with a time derivative hold halfway through a step, and all others at its end."""

    method = "crank_nicolson"

    def __init__(self, statement: Statement, space: Grid, steps: int, tolerance: float = 1e-10) -> None:
        self.tolerance = tolerance  # of Newton's method in each step
        self.statement, self.time = statement, marching_column(statement)
        domain = statement.problem.domain
        self.clock = UniformLine(domain.low[self.time], domain.high[self.time], steps - 1)
        self.grid = Grid([*space.lines[: self.time], self.clock, *space.lines[self.time :]])
        initial, lasting = [], []
        for condition in statement.conditions:
            constraint = condition.constraint
            times = trial_points(constraint).coordinates[:, self.time] - self.clock.low
            is_seam = constraint.shift is not None and constraint.shift[self.time]
            if (
                times.max() <= domain.margin[self.time]
                and not is_seam
                and constraint.place.dimension == len(space.lines)
            ):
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
    def solve(self, given: Given, start: GridSolution | None = None) -> GridSolution:
        """A march needs no `start`: each step begins from the last."""
        times, dt = self.clock.nodes, self.clock.spacing
        states = np.empty((len(times), self.system.size))
        states[0], rate = self.initial(given)
        if not all(self.statement.order(field, self.time) for field in self.statement.fields):
            # Over a vanishing step the evolving fields stand still, and the others fall in line with them.
            states[0] = self._step(given, states[0], rate, times[0], 1e-10 * dt, 1.0)
        is_rough = False
        for i, time in enumerate(times[:-1]):
            if not (is_rough and i < _DAMPED_STEPS):
                guess = 3 * (states[i] - states[i - 1]) + states[i - 2] if i > _DAMPED_STEPS else None
                states[i + 1] = self._step(given, states[i], rate, time, dt, 0.5, guess, check=i == 0)
                is_rough = i == 0 and self._diffuses and self._has_jump(states[:2])
            if is_rough and i < _DAMPED_STEPS:
                # Crank-Nicolson lets a jump ring for ever. A few backward half steps damp it at second order.
                half = self._step(given, states[i], rate, time, dt / 2, 1.0)
                states[i + 1] = self._step(given, half, rate, time + dt / 2, dt / 2, 1.0)
            if self._is_second_order:
                rate = 2 * (states[i + 1] - states[i]) / dt - rate
        if not np.isfinite(states[-1]).all():
            raise NotConverged("The solution overflowed. Check the equation's signs, or raise steps.")
        shaped = states.reshape(len(times), -1, *self.system.grid.shape)
        values = {f: np.moveaxis(shaped[:, i], 0, self.time) for i, f in enumerate(self.statement.fields)}
        return GridSolution(self.statement.problem, self.grid, values, self.method)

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
        """
        gains, offsets = [theta, 1 / dt], [(1 - theta) * state, -state / dt]
        if self._is_second_order:
            gains.append(1 / (theta * dt * dt))
            offsets.append((offsets[1] - rate) / (theta * dt))
        self.system.prepare(given, Frame(time + dt), Frame(time + theta * dt, tuple(gains), tuple(offsets)))
        for start in (state,) if guess is None else (guess, state):
            try:
                return newton(self.system, start, tolerance=self.tolerance, check=check)
            except NotConverged as error:
                failure, self.system.factors = error, None
        raise NotConverged(f"At t={time:.6g}: {failure} Raise steps and n, or check that nothing blows up.")
