"""Local networks on the pieces of a partition."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.derivatives import Jet, JetModule, Local, Outer, Tape, is_tracing, multiply, propagate
from pinnkit.nn.combined import count_trained, parameter_columns, trained_parameters
from pinnkit.nn.partition import Partition, lowered
from pinnkit.nn.sine_layer import SineLayer, harmonics

MOST_INPUTS = 4
_VALUES_AT_ONCE = 2**17  # points times units, so that they stay in the cache


class Pieces(JetModule):
    """One small network for each piece of [−1, 1]ⁿ. `solve` adds the seams that join them.

    partition: the number of equal pieces along each input, or the `partition` of other pieces.
    network: a module that each piece gets a copy of, as `networks[i]`, with all of its weights trained. By default
        the pieces share one frozen `layer` of sines of this `degree`, and each trains its own output `weights`.
    """

    axes: Tensor
    cuts: Tensor
    children_: Tensor
    numbers: Tensor
    centres: Tensor
    halves: Tensor

    def __init__(
        self,
        partition: Partition | Sequence[int],
        network: nn.Module | None = None,
        *,
        outputs: int = 1,
        degree: int = 8,
    ) -> None:
        super().__init__()
        own = partition if isinstance(partition, Partition) else Partition.grid(partition)
        self.inputs = own.cells.shape[2]
        if self.inputs > MOST_INPUTS:
            raise ValueError(f"Pieces take up to {MOST_INPUTS} axes; got {self.inputs}. Use one network.")
        if not isinstance(network, nn.Module | None):
            raise TypeError(f"The local network must be a torch.nn.Module, such as pk.nn.MLP; got {network!r}.")
        self.partition = own
        tree = {"axes": own.axes, "cuts": own.cuts, "children_": own.children.ravel(), "numbers": own.numbers}
        for name, array in (tree | {"centres": own.frames.mean(axis=1), "halves": own.sizes / 2}).items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        self.networks = None if network is None else nn.ModuleList(copy.deepcopy(network) for _ in range(len(own)))
        if network is None:
            self.layer = SineLayer(self.inputs, degree)
            self.weights = nn.Parameter(torch.zeros(len(own), outputs, self.layer.units, dtype=torch.float64))

    def extra_repr(self) -> str:
        return f"{len(self.partition)} pieces"

    def move_cuts(self, partition: Partition) -> None:
        """Take a partition that differs only in where its cuts lie."""
        self.partition = partition
        self.cuts.copy_(torch.from_numpy(partition.cuts))

    def locate(self, x: Tensor) -> Tensor:
        """The piece of each of `(N, inputs)` points."""
        if x.is_cpu and not (torch.compiler.is_compiling() or is_tracing()):
            return torch.from_numpy(self.partition.locate(x.detach().numpy()))
        starts = torch.arange(x.shape[0], device=x.device) * self.inputs  # no size follows the data, and none is read
        tree = self.axes, self.cuts, self.children_
        return self.numbers[lowered(*tree, 0 * starts, starts, x.detach().flatten(), self.partition.depth)]

    def jet(self, jet: Jet) -> Jet:
        return self.jet_in(self.locate(jet.value), jet)

    def jet_in(self, owners: Tensor, jet: Jet) -> Jet:
        """By the networks of the pieces `owners`, whether or not the points lie in those."""
        local = jet.holding(jet.shifted(-self.centres[owners]).data / self.halves[owners])
        if self.networks is not None:
            return self._by_networks(self.networks, owners, local)
        if jet.tape is not None or jet.data.is_cuda or torch.compiler.is_compiling():
            return self._by_layer(owners, local)
        size = max(256, _VALUES_AT_ONCE // self.layer.units)
        parts = zip(owners.split(size), local.data.split(size, dim=1), strict=True)
        return jet.holding(torch.cat([self._by_layer(own, jet.holding(data)).data for own, data in parts], dim=1))

    def _by_layer(self, owners: Tensor, local: Jet) -> Jet:
        orders, factors = _taylor_factors(local)
        units = self.layer.partials(local.value, orders)
        weights = self.weights.permute(1, 2, 0).index_select(2, owners)
        partials = torch.stack([(weights * own).sum(dim=1).T for own in units])
        data = (factors[..., None] * partials[:, None]).sum(dim=0)

        def rows(cotangent: Tensor) -> list[Local]:
            slopes = torch.einsum("pcn,cnf->pfn", factors.detach(), cotangent).contiguous()
            block = slopes.new_zeros(self.weights.shape[1:] + owners.shape)
            for partial, output in slopes.ne(0).any(dim=2).nonzero().tolist():
                block[output].addcmul_(units[partial], slopes[partial, output])
            return [Local(owners, block.flatten(0, 1).T, len(self.partition))]

        return local.holding(data).record([self.weights], rows)

    def _by_networks(self, networks: nn.ModuleList, owners: Tensor, local: Jet) -> Jet:
        if torch.compiler.is_compiling():  # every network runs on every point, so that no size follows the data
            every = torch.stack([propagate(network, local).data for network in networks])
            return local.holding(every.gather(0, owners[None, None, :, None].expand(1, *every.shape[1:]))[0])
        order, counts = owners.argsort(stable=True), owners.bincount(minlength=len(networks)).tolist()
        groups = [(n, rows) for n, rows in zip(networks, order.split(counts), strict=True) if len(rows)]
        groups, tapes, outputs = groups or [(networks[0], order)], [], []
        for network, rows in groups:
            tapes.append(None if local.tape is None else Tape())
            outputs.append(propagate(network, Jet(local.plan, local.data[:, rows], tapes[-1])).data)
        data = torch.cat(outputs, dim=1)[:, order.argsort()]

        def gradients(cotangent: Tensor) -> list[Local]:
            block = cotangent.new_zeros(len(owners), count_trained(networks[0]))
            for (network, rows), tape, output in zip(groups, tapes, outputs, strict=True):
                own = block.new_zeros(len(rows), block.shape[1])
                for columns, part in _point_gradients(network, tape or [], output, cotangent[:, rows]):
                    own[:, columns] += part
                block[rows] = own
            return [Local(owners, block, len(networks))]

        return local.holding(data).record(trained_parameters(networks[0])[:1], gradients)

    @torch.no_grad()
    def on(self, partition: Partition, degree: int) -> "Pieces":
        """The same function in frozen layers of a `degree`, on pieces that are each within one of these."""
        grid, fit = (self.centres.new_tensor(array) for array in _fitting(self.inputs, degree))
        with torch.device(self.centres.device):
            other = Pieces(partition, degree=degree, outputs=self(self.centres[:1]).shape[1]).to(self.centres.dtype)
        pieces = torch.arange(len(partition), device=grid.device)
        if self.networks is None and degree >= self.layer.degree:  # where nothing else changes, zeros are added
            count = len(self.partition)
            is_same = ((self.centres == other.centres[:count]) & (self.halves == other.halves[:count])).all(dim=1)
            other.weights[:count, :, : self.layer.units] = self.weights
            pieces = torch.cat([pieces[:count][~is_same], pieces[count:]])
        for own in pieces.split(256):
            points = other.centres[own, None] + other.halves[own, None] * grid
            owners = self.locate(other.centres[own]).repeat_interleave(len(grid))
            values = self.jet_in(owners, Jet.of_values(points.flatten(0, 1))).value
            other.weights[own] = (fit @ values.view(len(own), len(grid), values.shape[1])).mT
        return other


@cache
def _fitting(inputs: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid on [−1, 1]ⁿ, and the matrix from values there to a layer's output weights."""
    line = np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    grid = np.stack(np.meshgrid(*[line] * inputs), axis=-1).reshape(-1, inputs)
    with torch.device("cpu"):
        units = SineLayer(inputs, degree)(torch.from_numpy(grid)).numpy()
    return grid, np.linalg.solve(units.T @ units, units.T)


def _taylor_factors(jet: Jet) -> tuple[list[list[int]], Tensor]:
    """f(x + δ) = Σ Dᵃf(x) δᵃ/a!. These are the orders a that count, and the `(orders, channels, N)` jets of δᵃ/a!."""
    plan, inputs = jet.plan, jet.data.shape[2]
    one = torch.zeros_like(jet.data[..., 0])
    one[0] = 1
    if plan.size == 1:
        return [[0] * inputs], one[None]
    offsets, powers = jet.data * (1 - one[..., None]), {(0,) * inputs: one}
    for orders in harmonics(inputs, plan.order)[1:].tolist():
        column = int(np.argmax(orders))
        lower = tuple(order - (c == column) for c, order in enumerate(orders))
        if sum(orders) == 1:
            powers[tuple(orders)] = offsets[..., column]
        elif lower in powers:
            powers[tuple(orders)] = multiply(plan, powers[lower], offsets[..., column]) / orders[column]
    factors = torch.stack(list(powers.values()))
    is_used = factors.flatten(1).ne(0).any(dim=1) | (torch.arange(len(factors), device=factors.device) == 0)
    return [list(own) for own, used in zip(powers, is_used.tolist(), strict=True) if used], factors[is_used]


def _point_gradients(network: nn.Module, tape: Tape, out: Tensor, cotangent: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Each point's gradient in each of a network's parameters, with that parameter's columns."""
    columns = parameter_columns(network)
    reached = torch.autograd.grad(out, [own.output for own in tape], cotangent, retain_graph=True, allow_unused=True)
    for record, own in zip(tape, reached, strict=True):
        for parameter, block in zip(record.parameters, record.rows(own), strict=True) if own is not None else ():
            if id(parameter) in columns:
                block = block.dense() if isinstance(block, Outer | Local) else block
                yield columns[id(parameter)], block.reshape(out.shape[1], math.prod(parameter.shape))
