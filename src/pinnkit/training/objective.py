"""The objective: one weighted residual vector, its squared norm and its Jacobian."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry.places import Points
from pinnkit.nn.combined import trained_parameters
from pinnkit.problem.binding import Bound, ProblemError, blame
from pinnkit.problem.constraints import Constraint, Part
from pinnkit.problem.problem import Problem
from pinnkit.training.assembly import assemble
from pinnkit.training.batch import Batch
from pinnkit.training.collocation import Collocation, default_count
from pinnkit.training.compiled import Compiler
from pinnkit.training.jacobian import Block, Jacobian
from pinnkit.training.model import FieldModel
from pinnkit.training.penalties import penalised_layers, penalty_block
from pinnkit.training.scaling import Size, estimate_sizes
from pinnkit.training.weighting import Prior, Weighting

MOST_JACOBIAN_ENTRIES = 250_000_000
_BALANCE_POINTS = 512


class Objective:
    """The loss of a model on a problem, for your own training loop.

    The model is trained in place. `objective.model` wraps it in input and output scaling, unless `scaling` is
    false, and so works in physical units. `rows` sets the number of points for terms that state none.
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
    ) -> None:
        self.problem, self.rng = problem, np.random.default_rng(seed)
        self.model = assemble(problem, model, scaling=scaling, device=device, dtype=dtype)
        self.find_parameters()
        self.rows = rows or (1000 if problem.axes.width == 1 else min(max(2 * self.size, 1000), 2500))
        self.collocations = [
            Collocation(problem, self.model, c, None if c.readings else default_count(problem, c, self.rows), self.rng)
            for c in problem.constraints
        ]
        self.weighting = Weighting(problem)
        self.prior: Prior | None = None
        self._buffers: dict[Constraint, Tensor] = {}
        self.balance()
        if require_finite:
            self._require_finite()

    def find_parameters(self) -> None:
        """Take up a change of the model's parameters, as after refining a KAN."""
        self._parameters, self._penalised = trained_parameters(self.model), penalised_layers(self.model)
        if not self._parameters:
            raise ProblemError("Every parameter of the model is frozen. Set requires_grad on those to train.")
        ends = list(accumulate((p.numel() for p in self._parameters), initial=0))
        self.columns = {id(p): slice(*ends[i : i + 2]) for i, p in enumerate(self._parameters)}
        self.size = ends[-1]

    def __setstate__(self, state: dict) -> None:
        self.__dict__.update(state)
        self.find_parameters()

    def successor(self, model: FieldModel, rows: int) -> "Objective":
        """The objective of another model, with this one's noise levels, strictness and held-out readings."""
        successor = Objective(self.problem, model, seed=self.rng, rows=rows, require_finite=False)
        successor.weighting = self.weighting.copy()
        for mine, theirs in zip(self.collocations, successor.collocations, strict=True):
            theirs.held_out, theirs.density = mine.held_out, mine.density
        return successor

    @cached_property
    def stated_sizes(self) -> dict[str, Size]:
        return estimate_sizes(self.problem)

    @property
    def batches(self) -> list[Batch]:
        return [collocation.batch for collocation in self.collocations]

    @property
    def coordinates(self) -> np.ndarray:
        """The training points of all terms."""
        return np.concatenate([batch.points.coordinates for batch in self.batches])

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """Each term's weights, one per component."""
        return {c.label: self.weighting.weights[c] for c in self.problem.constraints}

    def parameters(self) -> Iterator[nn.Parameter]:
        """What to train: the model's parameters and the unknown constants."""
        return iter(self._parameters)

    def loss(self) -> Tensor:
        """The sum over the terms of weight × mean squared residual."""
        return self.residual().square().sum()

    def terms(self) -> dict[str, Tensor]:
        """Each term's share of the loss, by its name."""
        shares: dict[str, Tensor] = {}
        for constraint, share in zip(self.problem.constraints, self.shares(self.residual()), strict=True):
            shares[constraint.name] = shares.get(constraint.name, 0) + share
        for layer in self._penalised:
            shares["penalty"] = shares.get("penalty", 0) + layer.penalty()
        return shares

    def resample(self) -> None:
        """Redraw the points of every term that does not list its own."""
        for collocation in self.collocations:
            if not collocation.is_complete:
                self.redraw(collocation)

    def redraw(self, collocation: Collocation) -> None:
        if collocation.adaptive:
            pool = collocation.draw(4 * len(collocation.batch))
            with torch.no_grad():
                collocation.adapt(pool, pool.residuals())
        else:
            collocation.resize(collocation.count)
        self.refresh()

    def resize(self, rows: int, readings: int | None = None) -> None:
        """Draw new points, for about `rows` rows of the equations and at most `readings` per observed column."""
        self.rows = rows
        for collocation in self.collocations:
            constraint = collocation.constraint
            count = collocation.density * default_count(self.problem, constraint, rows)
            collocation.resize(readings if constraint.readings else count)
        self.refresh()

    def balance(self) -> None:
        """Set the automatic weights, so that each term's Jacobian has unit norm."""
        norms = {}
        for batch in self.batches:
            batch = batch.thinned(max(16, min(_BALANCE_POINTS, 2**23 // self.size)))
            squares = batch.data.new_zeros(batch.constraint.size, len(batch), dtype=torch.float64)
            for component, _, block in batch.gradients(self.columns)[1]:
                squares[component] += torch.linalg.vector_norm(block, dim=1, dtype=torch.float64).square()
            norms[batch.constraint] = (squares.cpu().numpy() * self.weighting.precision(batch) ** 2).mean(axis=1)
        self.weighting.balance(norms)
        self.refresh()

    def refresh(self) -> None:
        """Take up a change of points or weights."""
        self._factors = [self.model.tensor(self.weighting.factors(batch)) for batch in self.batches]
        self._ridge = (self.weighting.chi_square_weight * self.prior.precision).sqrt() if self.prior else None
        self._heights = [len(batch) * batch.constraint.size for batch in self.batches]

    def vector(self) -> Tensor:
        """A flat copy of the parameters."""
        return torch.cat([p.detach().reshape(-1) for p in self._parameters])

    @torch.no_grad()
    def assign(self, vector: Tensor) -> None:
        for parameter in self._parameters:
            parameter.copy_(vector[self.columns[id(parameter)]].view_as(parameter))

    def residual(self) -> Tensor:
        """The weighted residual vector, whose squared norm is the loss."""
        parts = [(batch.residuals() * f).flatten() for batch, f in zip(self.batches, self._factors, strict=True)]
        return self._with_prior(parts + [layer.penalty_rows() for layer in self._penalised])

    def differentiate(self, compiler: Compiler | None = None) -> Sequence[Tensor]:
        """The residual vector, then the loss's gradient in each parameter."""
        return compiler(self._pass, self.tensors(), tuple(self._heights)) if compiler else self._pass()

    @torch.enable_grad()
    def _pass(self) -> tuple[Tensor, ...]:
        residual = self.residual()
        gradients = torch.autograd.grad(residual, self._parameters, 2 * residual.detach(), materialize_grads=True)
        return residual.detach(), *gradients

    def tensors(self) -> list[Tensor]:
        """All that `residual` reads and training may change."""
        tensors = [*self.model.parameters(), *self.model.buffers(), *self._factors]
        return tensors + [tensor for batch in self.batches for tensor in batch.tensors()]

    def shares(self, residual: Tensor) -> Tensor:
        """Each constraint's share of the loss."""
        return torch.stack([part.dot(part) for part in residual[: self.height].split(self._heights)])

    def loss_shares(self) -> tuple[float, dict[Constraint, float]]:
        """The loss of the physics, and of each fitted column of readings."""
        with torch.no_grad():
            shares = dict(zip(self.problem.constraints, self.shares(self.residual()).tolist(), strict=True))
        return sum(s for c, s in shares.items() if not c.readings), {c: shares[c] for c in self.problem.observations}

    def linearise(self) -> tuple[Tensor, Jacobian]:
        """The residual vector and its Jacobian, in float64. The next call overwrites the Jacobian."""
        self.require_jacobian_fits()
        parts, blocks, top = [], [], 0
        for batch, factor in zip(self.batches, self._factors, strict=True):
            residuals, pieces = batch.gradients(self.columns, factor)
            reach = self._reach(batch)
            matrix = self._buffer(batch, reach.stop - reach.start)
            unwritten = {(k, c.start): c for k in range(len(matrix)) for c in self.columns.values()}
            for component, columns, piece in pieces:
                target = matrix[component, :, columns.start - reach.start : columns.stop - reach.start]
                target.copy_(piece) if unwritten.pop((component, columns.start), None) else target.add_(piece)
            for (component, start), columns in unwritten.items():
                if reach.start <= start < reach.stop:
                    matrix[component, :, start - reach.start : columns.stop - reach.start] = 0
            parts.append(residuals.flatten())
            emphasis = self.weighting.emphasis.get(batch.constraint, 1.0)
            blocks.append(Block(slice(top, top + residuals.numel()), reach, matrix.flatten(0, 1), emphasis))
            top += residuals.numel()
        for layer in self._penalised:
            rows, block = penalty_block(layer, self.columns, top)
            parts.append(rows)
            blocks.append(block)
            top += len(rows)
        with torch.no_grad():
            ridge = None if self._ridge is None else self._ridge.double()
            return self._with_prior(parts).double(), Jacobian(blocks, self.size, ridge)

    def gradients_of(self, expression: Bound, coordinates: np.ndarray) -> Tensor:
        """The `(N, parameters)` Jacobian of any expression at some points."""
        constraint = replace(self.problem.constraints[0], parts=[Part([expression])], readings=None, shift=None)
        batch = Batch(self.model, constraint, Points.inside(coordinates))
        gradients = batch.data.new_zeros(len(batch), self.size)
        for _, columns, block in batch.gradients(self.columns)[1]:
            gradients[:, columns] += block
        return gradients

    @property
    def height(self) -> int:
        """The length of the residual vector, without penalties and the prior."""
        return sum(self._heights)

    @property
    def jacobian_fits(self) -> bool:
        return self.height * self.size <= MOST_JACOBIAN_ENTRIES

    @property
    def most_readings(self) -> int:
        """How many readings of each column a Jacobian has room for, beside the physics."""
        return max(100, MOST_JACOBIAN_ENTRIES // (4 * self.size * max(len(self.problem.observations), 1)))

    def require_jacobian_fits(self) -> None:
        if not self.jacobian_fits:
            raise ValueError(
                f"The Jacobian of {self.height:,} rows by {self.size:,} parameters needs "
                f"{8e-9 * self.height * self.size:.1f} GB, and the limit is {8e-9 * MOST_JACOBIAN_ENTRIES:.1f} GB. "
                "Use fewer points or a smaller model, or train with pk.Adam and pk.LBFGS."
            )

    def release(self) -> None:
        """Free the Jacobian's memory."""
        self._buffers.clear()

    def _with_prior(self, parts: list[Tensor]) -> Tensor:
        if self.prior is not None and self._ridge is not None:
            parts.append(self._ridge * (torch.cat([p.reshape(-1) for p in self._parameters]) - self.prior.mean))
        return torch.cat(parts)

    def _reach(self, batch: Batch) -> slice:
        """The span of the parameters that a batch depends on."""
        modules: list[nn.Module] = [branch for branch, _, _ in batch.evaluations[0].passes]
        modules += [self.model.constants[q.owner] for q in batch.constraint.quantities if q.kind == "constant"]
        spans = [self.columns[id(p)] for module in modules for p in trained_parameters(module)]
        return slice(min((s.start for s in spans), default=0), max((s.stop for s in spans), default=0))

    def _buffer(self, batch: Batch, width: int) -> Tensor:
        # Reused between steps: fresh memory of this size costs as much in page faults as filling it.
        shape = (batch.constraint.size, len(batch), width)
        if batch.constraint not in self._buffers or self._buffers[batch.constraint].shape != shape:
            self._buffers[batch.constraint] = batch.data.new_empty(shape, dtype=torch.float64)
        return self._buffers[batch.constraint]

    @torch.no_grad()
    def _require_finite(self) -> None:
        for batch in self.batches:
            with blame(batch.constraint.name):
                batch.constraint.require_finite(
                    batch.residuals().isfinite().all(dim=0).cpu().numpy(),
                    batch.points,
                    "Mend the function there. If it needs a field above zero, use pk.Field(name, positive=True).",
                )
