"""The objective: one weighted residual vector, its squared norm and its Jacobian."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.model.fields import FieldModel
from pinnkit.nn.combined import count_trained, parameter_columns, trained_parameters
from pinnkit.objective.assembly import assemble
from pinnkit.objective.batch import Batch
from pinnkit.objective.collocation import MOST_FRESH_POINTS, Collocation, default_count
from pinnkit.objective.linearisation import Lineariser
from pinnkit.objective.penalties import penalised_layers
from pinnkit.objective.shards import cut, passes, residuals
from pinnkit.objective.sizes import Size, estimate_sizes, residual_scale
from pinnkit.objective.weighting import Prior, TermWeights, Weighting
from pinnkit.optim.compiled import Compiler
from pinnkit.optim.jacobian import Jacobian
from pinnkit.optim.team import ALONE, Team
from pinnkit.problem.binding import ProblemError, blame
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem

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
        balanced: bool = True,
        team: Team = ALONE,
    ) -> None:
        # Until one large block has been freed, glibc gives each step's memory back to the system, and faulting it in
        # again takes up to half of a step. This block is never touched.
        torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")
        self.problem, self.team, self.rng = problem, team, np.random.default_rng(seed)
        self.model = assemble(problem, model, scaling=scaling, device=device, dtype=dtype)
        self.find_parameters()
        self.rows = rows or (1000 if problem.axes.width == 1 else min(max(2 * self.size, 1000), 2500))
        self.collocations = [
            Collocation(problem, self.model, c, None if c.readings else default_count(problem, c, self.rows), self.rng)
            for c in problem.constraints
        ]
        self.weighting = Weighting(problem)
        self.prior: Prior | None = None
        self.lineariser = Lineariser(self)
        if problem.transforms or problem.embedded:
            self._find_imposed()
        self.balance() if balanced else self.refresh()
        if require_finite:
            self._require_finite()

    def find_parameters(self) -> None:
        """Take up a change of the model's parameters, as after refining a KAN."""
        self._parameters, self.penalised = trained_parameters(self.model), penalised_layers(self.model)
        if not self._parameters:
            raise ProblemError("Every parameter of the model is frozen. Set requires_grad on those to train.")
        self.columns, self.size = parameter_columns(self.model), count_trained(self.model)

    def __getstate__(self) -> dict:
        kept = ("problem", "team", "rng", "model", "rows", "collocations", "weighting", "prior")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state)
        self.find_parameters()
        self.lineariser = Lineariser(self)
        self.refresh()

    def successor(self, model: FieldModel, rows: int) -> "Objective":
        """The objective of another model, with this one's noise levels, strictness and held-out readings."""
        successor = Objective(self.problem, model, seed=self.rng, rows=rows, require_finite=False, team=self.team)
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
    def weights(self) -> TermWeights:
        """Each term's weights, one per component. Assign to one to fix it, as `weight=` does."""
        return TermWeights(self.weighting, self.refresh)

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
        for layer in self.penalised:
            shares["penalty"] = shares.get("penalty", 0) + layer.penalty()
        return shares

    def resample(self) -> None:
        """Redraw the points of every term that does not list its own."""
        for collocation in self.collocations:
            if not collocation.is_complete:
                self.redraw(collocation)

    def redraw(self, collocation: Collocation) -> None:
        if collocation.adaptive:
            pool = collocation.draw(max(len(collocation.batch), min(4 * len(collocation.batch), 2**16)))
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
        if self.weighting.automatic:
            self.weighting.balance(self._row_norms())
        self.refresh()

    def _row_norms(self) -> dict[Constraint, np.ndarray]:
        """The mean squared norm of the Jacobian's rows, for each component of each constraint."""
        norms = {}
        for batch in self.batches:
            batch = batch.thinned(max(16, min(_BALANCE_POINTS, 2**23 // self.size)))
            squares = batch.data.new_zeros(batch.constraint.size, len(batch), dtype=torch.float64)
            for component, _, block in batch.gradients(self.columns)[1]:
                squares[component] += torch.linalg.vector_norm(block, dim=1, dtype=torch.float64).square()
            norms[batch.constraint] = (squares.cpu().numpy() * self.weighting.precision(batch) ** 2).mean(axis=1)
        return norms

    def refresh(self) -> None:
        """Take up a change of points or weights."""
        factors = [self.model.tensor(self.weighting.factors(batch)) for batch in self.batches]
        self.pieces = cut(self.batches, factors, self.team)
        self.own_pieces = [piece for piece in self.pieces if piece.rank == self.team.rank]
        self._passes = passes(self.own_pieces)
        self._state = [*self.model.parameters(), *self.model.buffers()]
        self.ridge = (self.weighting.chi_square_weight * self.prior.precision).sqrt().double() if self.prior else None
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
        physics = self._gathered([part for group in self._passes for part in residuals(group)])
        return self.with_prior([physics, *(layer.penalty_rows() for layer in self.penalised)])

    def _gathered(self, parts: Sequence[Tensor]) -> Tensor:
        """The physics' rows, from those of this rank's pieces in the order of the passes."""
        pieces = [piece for group in self._passes for piece in group]
        if self.team.size == 1:
            return torch.cat([parts[i] for i in sorted(range(len(parts)), key=lambda i: pieces[i].rows.start)])
        out = self._parameters[0].new_zeros(self.height)
        for piece, part in zip(pieces, parts, strict=True):
            out[piece.rows] = part
        return self.team.sum(out)

    def differentiate(self, compiler: Compiler | None = None) -> tuple[Tensor, Tensor]:
        """The residual vector and the loss's flat gradient, a few thousand points at a time."""
        parts, gradient = list[Tensor](), self._parameters[0].new_zeros(self.size)
        for group in self._passes:
            run = partial(self._pass, partial(residuals, group))
            if compiler is None:
                residual, own = run()
            else:
                tensors = [tensor for piece in group for tensor in (piece.factor, *piece.batch.tensors())]
                residual, own = compiler(run, self._state + tensors, tuple((p.term, len(p.batch)) for p in group))
            gradient += own
            parts += residual.clone().split([piece.rows.stop - piece.rows.start for piece in group])
        residual, gradient = self._gathered(parts), self.team.sum(gradient)
        if not self.penalised and self.prior is None:
            return residual, gradient
        rows, own = self._pass(lambda: [self.with_prior([layer.penalty_rows() for layer in self.penalised])])
        return torch.cat([residual, rows]), gradient + own

    @torch.enable_grad()
    def _pass(self, rows: Callable[[], list[Tensor]]) -> tuple[Tensor, Tensor]:
        residual = torch.cat(rows())
        if not residual.requires_grad:  # these terms reach only frozen parameters
            return residual, residual.new_zeros(self.size)
        gradients = torch.autograd.grad(residual, self._parameters, 2 * residual.detach(), materialize_grads=True)
        return residual.detach(), torch.cat([gradient.reshape(-1) for gradient in gradients])

    def shares(self, residual: Tensor) -> Tensor:
        """Each constraint's share of the loss."""
        return torch.stack([part.dot(part) for part in residual[: self.height].split(self._heights)])

    def loss_shares(self) -> tuple[float, dict[Constraint, float]]:
        """The loss of the physics, and of each fitted column of readings."""
        with torch.no_grad():
            shares = dict(zip(self.problem.constraints, self.shares(self.residual()).tolist(), strict=True))
        return sum(s for c, s in shares.items() if not c.readings), {c: shares[c] for c in self.problem.observations}

    def linearise(self) -> tuple[Tensor, Jacobian]:
        """The residual vector and its dense Jacobian, in float64. The next call overwrites the Jacobian."""
        if self.height * self.size > MOST_JACOBIAN_ENTRIES:
            raise ValueError(
                f"The Jacobian of {self.height:,} rows by {self.size:,} parameters needs "
                f"{8e-9 * self.height * self.size:.1f} GB, and the limit is {8e-9 * MOST_JACOBIAN_ENTRIES:.1f} GB. "
                "Use fewer points or a smaller model."
            )
        return self.lineariser.dense()

    def linear_model(self) -> tuple[Tensor, Jacobian]:
        """The same for an optimiser, in whichever form suits its size."""
        return self.lineariser.best()

    def require_jacobian_fits(self) -> None:
        self.lineariser.require_fit()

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

    @property
    def can_be_traced(self) -> bool:
        """A trace would freeze what NumPy computes from the points."""
        parts = [part for constraint in self.problem.constraints for part in constraint.parts]
        return not any(bound.uses_numpy for part in parts for bound in part.expressions)

    def release(self) -> None:
        """Free the Jacobian's memory."""
        self.lineariser.release()

    def with_prior(self, parts: list[Tensor]) -> Tensor:
        if self.prior is not None and self.ridge is not None:
            vector = torch.cat([parameter.reshape(-1) for parameter in self._parameters])
            parts = [*parts, self.ridge.to(vector) * (vector - self.prior.mean)]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _find_imposed(self) -> None:
        """A condition that a transform or an embedding meets already has a Jacobian of pure rounding."""
        for batch, norms in zip(self.batches, self._row_norms().values(), strict=True):
            scale = residual_scale(self.problem, *batch.thinned(_BALANCE_POINTS).sensitivities(), self.stated_sizes)
            if batch.constraint.kind != "integral":
                rounding = 1e3 * torch.finfo(batch.data.dtype).eps * scale.cpu().numpy()
                self.weighting.imposed[batch.constraint] = norms < rounding**2

    @torch.no_grad()
    def _require_finite(self) -> None:
        for batch in (batch.thinned(MOST_FRESH_POINTS) for batch in self.batches):
            with blame(batch.constraint.name):
                batch.constraint.require_finite(
                    batch.residuals().isfinite().all(dim=0).cpu().numpy(),
                    batch.points,
                    "Mend the function there. If it needs a field above zero, use pk.Field(name, positive=True).",
                )
