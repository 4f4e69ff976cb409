"""The error of pieces between two rounds, at no cost. The verdict has a better estimate, at the cost of a solve."""

from dataclasses import dataclass, replace

import numpy as np

from pinnkit.decomposition import sample_pieces, sampled_fields, sizes_in_pieces
from pinnkit.model import FieldModel, Size
from pinnkit.problem import Problem

_LEAST_AMPLIFICATION = 1e-3
_LEAST_SHARE = 1e-3  # of the worst field's change, that any field is taken to have


@dataclass(frozen=True)
class Gauge:
    """The error is taken to fall as the loss does, so the last change of the fields gives the ratio of the two.

    loss: the root of the pieces' errors.
    amplification: the worst field's relative error, over that.
    evenness: the geometric mean of the fields' errors, over the worst.
    """

    loss: float = 0.0
    amplification: float = 1.0
    evenness: float = 1.0

    def started(
        self, problem: Problem, stated: dict[str, Size], model: FieldModel, loss: float, load: float
    ) -> "Gauge":
        """After a solve that has none to compare with. The loss is in the stated sizes, which may be far too large."""
        if self.loss:
            return replace(self, loss=loss)
        sizes = sizes_in_pieces(problem, model, sample_pieces(problem, model, np.random.default_rng(0)), stated)
        return Gauge(loss, max(1.0, load * min(stated[field].spread / own.spread for field, own in sizes.items())))

    def compared(
        self, problem: Problem, stated: dict[str, Size], earlier: FieldModel, model: FieldModel, loss: float
    ) -> "Gauge":
        """After a solve of the same problem as the `earlier` one."""
        samples = sample_pieces(problem, model, np.random.default_rng(0))
        sizes = sizes_in_pieces(problem, model, samples, stated)
        new, old = (sampled_fields(problem, own, samples) for own in (model, earlier))
        changes = np.sqrt([masses @ ((own - old[f][0]) / sizes[f].spread) ** 2 for f, (own, masses) in new.items()])
        change = max(float(changes.max()), 1e-300)
        if loss < 0.9 * self.loss:
            amplification = max(change / (self.loss - loss), _LEAST_AMPLIFICATION)
        else:
            amplification = max(self.amplification, 3 * change / max(loss, 1e-300))
        return Gauge(loss, amplification, float(np.exp(np.log((changes / change).clip(_LEAST_SHARE)).mean())))
