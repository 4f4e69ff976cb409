"""Which derivatives a jet carries, and the combinatorics of the chain and product rules for them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

# A derivative is the sorted tuple of the columns that it is taken along: (0, 0, 1) is ∂³/∂x²∂y.
Index = tuple[int, ...]


def _splits(index: Index) -> Iterator[tuple[Index, Index]]:
    """Every way to deal the differentiations to two factors, with repeats."""
    positions = range(len(index))
    for size in range(len(index) + 1):
        for chosen in combinations(positions, size):
            yield tuple(index[p] for p in chosen), tuple(index[p] for p in positions if p not in chosen)


def partitions(index: Index) -> Iterator[tuple[Index, ...]]:
    """Every partition of the differentiations into blocks, with repeats: the terms of Faà di Bruno's formula."""
    if not index:
        yield ()
        return
    for companions, rest in _splits(index[1:]):
        for blocks in partitions(rest):
            yield tuple(sorted([(index[0], *companions), *blocks]))


class Plan:
    """The channels of a jet: the value, the derivatives by rising order, then the Laplacian if there is one."""

    def __init__(self, indices: frozenset[Index], laplacian: tuple[int, ...]) -> None:
        wanted = {(), *indices, *((column,) for column in laplacian)}
        closed = {part for index in wanted for part, _ in _splits(index)}
        # The Laplacian's columns come first, so that its gradient is one slice of channels.
        self.indices = sorted(closed, key=lambda i: (len(i), len(i) == 1 and i[0] not in laplacian, i))
        self.channel = {index: channel for channel, index in enumerate(self.indices)}
        self.laplacian = laplacian
        self.gradient = slice(1, 1 + len(laplacian))
        self.size = len(self.indices) + bool(laplacian)
        self.order = max(len(self.indices[-1]), 2 * bool(laplacian))
        higher = [index for index in self.indices if len(index) > 1]
        # (channel, channels to multiply, multiplicity) for each nonlinear term of the chain rule
        self.chain_terms = [
            (self.channel[index], tuple(self.channel[block] for block in blocks), count)
            for index in higher
            for blocks, count in Counter(partitions(index)).items()
            if len(blocks) > 1
        ]
        # (channel, left factor, right factor, multiplicity) for each cross term of the product rule
        self.product_terms = [
            (self.channel[index], self.channel[left], self.channel[right], count)
            for index in higher
            for (left, right), count in Counter(_splits(index)).items()
            if left and right
        ]
        # Δ(pq) = pΔq + 2∇p·∇q + qΔp
        self.product_terms += [(self.size - 1, channel, channel, 2) for channel in range(self.size)[self.gradient]]


_cached_plan = cache(Plan)


def plan_for(indices: Iterable[Index] = (), laplacian: Iterable[int] = ()) -> Plan:
    """The smallest plan that holds these derivatives, and the Laplacian over these columns."""
    return _cached_plan(frozenset(tuple(sorted(index)) for index in indices), tuple(laplacian))


VALUE_ONLY = plan_for()
