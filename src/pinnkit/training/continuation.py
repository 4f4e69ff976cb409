"""Continuation: a nonlinear problem is approached from fields at rest, which are constant, under a rising load.

The load s stands for the problem r(u) = (1 − s) r(rest). With u − rest = s·v, that is the problem for v with its
nonlinear parts made s times as strong. For a flow, s is a factor on the Reynolds number.
"""

from dataclasses import dataclass

_RETREAT = 4.0  # until some load has been solved
_RISE = 2.5
_LEAST_LOAD, _LEAST_RISE = 1e-4, 1.1


@dataclass(frozen=True)
class Load:
    """The last one that was `solved`, and the one to try `next`. The whole load is tried first."""

    solved: float = 0.0
    next: float = 1.0

    @property
    def is_stuck(self) -> bool:
        return self.next < _LEAST_LOAD or (self.next < 1 and self.next < _LEAST_RISE * self.solved)

    def after(self, is_solved: bool) -> "Load":
        if is_solved:  # a step that had to be shortened lengthens again by degrees
            rise = min((self.next / self.solved) ** 2, _RISE) if self.solved else _RISE
            return Load(self.next, min(self.next * max(rise, _LEAST_RISE**2), 1.0))
        return Load(self.solved, (self.solved * self.next) ** 0.5 if self.solved else self.next / _RETREAT)
