"""The objective: one weighted residual vector, its squared norm and its Jacobian."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit import memory
from pinnkit.decomposition import pieced_branches, with_seams
from pinnkit.model import FieldModel, Size
from pinnkit.nn.combined import count_trained, parameter_columns, trained_parameters
from pinnkit.objective.assembly import assemble
from pinnkit.objective.batch import Batch
from pinnkit.objective.collocation import MOST_FRESH_POINTS, Collocation, default_count, draw
from pinnkit.objective.linearisation import linearise
from pinnkit.objective.sizes import estimate_sizes, residual_scale
from pinnkit.objective.system import ResidualSystem
from pinnkit.objective.weighting import TermWeights, Weighting
from pinnkit.optim import ALONE, Compiler, Jacobian, State, Team
from pinnkit.problem import Constraint, Problem, ProblemError, blame

_BALANCE_POINTS = 512


class Objective:
    """The loss of a model on a problem, for your own training loop.

    The model is trained in place. `objective.model` wraps it in input and output scaling, unless `scaling` is
    false, and so works in physical units. `rows` sets the number of points for terms that state none.

    Its points and weights are frozen values. `update` takes new ones, and all that follows from them is renewed
    when it is next needed.
    """

    def __init__(
        self,
        problem: Problem,
        model: nn.Module,
        *,
        seed: int | np.random.Generator = 0,
        rows: int | None = None,
        scaling: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        require_finite: bool = True,
        sizes: dict[str, Size] | None = None,
        team: Team = ALONE,
    ) -> None:
        memory.keep_freed_blocks()
        self.team, self.rng = team, np.random.default_rng(seed)
        self.stated_sizes = sizes or estimate_sizes(problem)
        self.model = assemble(problem, model, scaling=scaling, sizes=self.stated_sizes, device=device, dtype=dtype)
        self.problem = problem = with_seams(problem, self.model)
        self.size = count_trained(self.model)
        if not self.size:
            raise ProblemError("Every parameter of the model is frozen. Set requires_grad on those to train.")
        self._rows = rows or (1000 if problem.axes.width == 1 else min(max(2 * self.size, 1000), 2500))
        if pieced_branches(self.model):  # a point costs only what one piece does
            self._rows = rows or max(self._rows, 2 * self.size)
        counts = {
            c: c.count or (None if c.readings else default_count(problem, c, self.rows)) for c in problem.constraints
        }
        points = [Collocation(problem, draw(problem, self.model, c, n, self.rng), n) for c, n in counts.items()]
        self._weighting, self._is_balanced = Weighting.of(problem), False
        self.update(points)
        if problem.transforms or problem.embedded:
            self.update(imposed=self._imposed())
        if require_finite:
            self._require_finite()

    def update(
        self, collocations: Iterable[Collocation] | None = None, *, rows: int = 0, balance: bool = True, **weights: Any
    ) -> None:
        """Take new points, drawn for `rows`, or new values for fields of the `Weighting`.

        The weights that are not stated follow, unless `balance` is false.
        """
        self._collocations: tuple[Collocation, ...] = self._collocations if collocations is None else (*collocations,)
        self._rows, self._weighting = rows or self._rows, replace(self._weighting, **weights)
        self._is_balanced &= not balance
        vars(self).pop("system", None)

    @property
    def collocations(self) -> tuple[Collocation, ...]:
        return self._collocations

    @property
    def batches(self) -> list[Batch]:
        return [collocation.batch for collocation in self._collocations]

    @property
    def coordinates(self) -> np.ndarray:
        """The training points of all terms."""
        return np.concatenate([batch.points.coordinates for batch in self.batches])

    @property
    def rows(self) -> int:
        return self._rows

    @property
    def weighting(self) -> Weighting:
        """As it was last given. `system.weighting` is balanced."""
        return self._weighting

    @cached_property
    def system(self) -> ResidualSystem:
        """The residual vector of the present points and weights."""
        with torch.inference_mode(False), torch.no_grad():
            free = [batch for batch in self.batches if batch.constraint not in self._weighting.stated]
            if free and not self._is_balanced:
                self._weighting, self._is_balanced = self._weighting.rebalanced(self._row_norms(free)), True
            return ResidualSystem(self.model, self.batches, self._weighting, self.team)

    @property
    def height(self) -> int:
        """The length of the residual vector, without penalties and the prior."""
        return sum(len(batch) * batch.constraint.size for batch in self.batches)

    @property
    def weights(self) -> TermWeights:
        """Each term's weights, one per component. Assign to one to fix it, as `weight=` does."""
        return TermWeights(lambda: self.system.weighting, lambda own: self.update(stated=own.stated, balance=False))

    def parameters(self) -> Iterator[nn.Parameter]:
        """What to train: the model's parameters and the unknown constants."""
        return iter(trained_parameters(self.model))

    def loss(self) -> Tensor:
        """The sum over the terms of weight × mean squared residual."""
        return self.residual().square().sum()

    def terms(self) -> dict[str, Tensor]:
        """Each term's share of the loss, by its name."""
        shares: dict[str, Tensor] = {}
        for constraint, share in zip(self.problem.constraints, self.system.shares(self.residual()), strict=True):
            shares[constraint.name] = shares.get(constraint.name, 0) + share
        for layer in self.system.penalised:
            shares["penalty"] = shares.get("penalty", 0) + layer.penalty()
        return shares

    def resample(self) -> None:
        """Redraw the points of every term that does not list its own."""
        self.update([own if own.is_complete else own.redrawn(self.rng) for own in self._collocations], balance=False)

    def balance(self) -> None:
        """Renew the automatic weights, so that each term's Jacobian has unit norm."""
        self.update()

    def vector(self) -> Tensor:
        """A flat copy of the parameters."""
        return self.system.vector()

    def assign(self, vector: Tensor) -> None:
        self.system.assign(vector)

    def residual(self) -> Tensor:
        """The weighted residual vector, whose squared norm is the loss."""
        return self.system.residual()

    def differentiate(self, compiler: Compiler | None = None) -> tuple[Tensor, Tensor]:
        """The residual vector and the loss's flat gradient, a few thousand points at a time."""
        return self.system.differentiate(compiler)

    def linearise(self) -> tuple[Tensor, Jacobian]:
        """The residual vector and its Jacobian, in float64 and in the form that suits its size."""
        return linearise(self.system)

    def of_model(self, model: FieldModel) -> "Objective":
        """The same points and weights for a model with other parameters. A prior on the old ones is dropped."""
        other = copy.copy(self)
        other.model, other.size = model, count_trained(model)
        other.update([replace(own, batch=own.batch.of_model(model)) for own in self._collocations], prior=None)
        return other

    def state(self) -> State:
        """All but the model, as plain data."""
        generator, points = self.rng.bit_generator, [collocation.state() for collocation in self._collocations]
        random = [generator.state, generator.seed_seq.state]  # type: ignore[attr-defined]
        weighting = self._weighting.state(self.problem)
        state = {"random": random, "points": points, "weighting": weighting}
        return state | {"rows": self._rows, "balanced": self._is_balanced}

    def restore(self, state: State) -> None:
        position, seed = state["random"]  # SciPy's designs spawn from the seed, which the position does not show
        self.rng = np.random.default_rng(np.random.SeedSequence(**seed))
        self.rng.bit_generator.state = position
        self._weighting, self._is_balanced = Weighting.restored(self.problem, state["weighting"]), state["balanced"]
        pairs = zip(self.problem.constraints, state["points"], strict=True)
        points = [Collocation.restored(self.problem, self.model, *pair) for pair in pairs]
        self.update(points, rows=state["rows"], balance=False)

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "system"}

    def _row_norms(self, batches: list[Batch]) -> dict[Constraint, np.ndarray]:
        """The mean squared norm of the Jacobian's rows, for each component of each constraint."""
        norms, columns = {}, parameter_columns(self.model)
        for batch in batches:
            batch = batch.thinned(max(16, min(_BALANCE_POINTS, 2**23 // self.size)))
            squares = batch.data.new_zeros(batch.constraint.size, len(batch), dtype=torch.float64)
            for component, _, block in batch.gradients(columns)[1]:
                squares[component] += torch.linalg.vector_norm(block, dim=1, dtype=torch.float64).square()
            norms[batch.constraint] = (squares.cpu().numpy() * self._weighting.precision(batch) ** 2).mean(axis=1)
        return norms

    def _imposed(self) -> Mapping[Constraint, np.ndarray]:
        """A condition that a transform or an embedding meets already has a Jacobian of pure rounding."""
        pointwise, imposed = [batch for batch in self.batches if batch.constraint.kind != "integral"], {}
        for batch, norms in zip(pointwise, self._row_norms(pointwise).values(), strict=True):
            scale = residual_scale(self.problem, *batch.thinned(_BALANCE_POINTS).sensitivities(), self.stated_sizes)
            imposed[batch.constraint] = norms < (1e3 * torch.finfo(batch.data.dtype).eps * scale.cpu().numpy()) ** 2
        return imposed

    @torch.no_grad()
    def _require_finite(self) -> None:
        for batch in (batch.thinned(MOST_FRESH_POINTS) for batch in self.batches):
            with blame(batch.constraint.name):
                batch.constraint.require_finite(
                    batch.residuals().isfinite().all(dim=0).cpu().numpy(),
                    batch.points,
                    "Mend the function there. If it needs a field above zero, use pk.Field(name, positive=True).",
                )
