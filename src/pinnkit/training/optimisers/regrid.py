"""Changing the grids of a model's KAN layers between stages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from pinnkit.model import layer_inputs
from pinnkit.nn import KANLayer
from pinnkit.nn.kan import checked_grid
from pinnkit.objective import Objective


class Regrid(ABC):
    """An entry of `stages` that changes every KAN layer, by the values that reach it from the training points."""

    @abstractmethod
    def change(self, layer: KANLayer, inputs: Tensor) -> None: ...

    def apply(self, objective: Objective) -> Objective:
        """Change the model in place, and return the objective of its new parameters."""
        if not any(isinstance(module, KANLayer) for module in objective.model.modules()):
            raise ValueError(f'{type(self).__name__} needs a model with a KAN. Pass one, or model="kan".')
        for layer, inputs in layer_inputs(objective.model, objective.coordinates).items():
            self.change(layer, inputs)
        return objective.of_model(objective.model)


@dataclass(frozen=True)
class RefineGrid(Regrid):
    """Add cells up to `grid`, where the points lie. The function changes by rounding only."""

    grid: int

    def __post_init__(self) -> None:
        checked_grid(self.grid)

    def change(self, layer: KANLayer, inputs: Tensor) -> None:
        if self.grid > layer.grid:
            layer.refine(self.grid, inputs)


@dataclass(frozen=True)
class AdaptGrid(Regrid):
    """Move the cells onto the points, and refit the edges to their old functions. `grid` also sets their number."""

    grid: int | None = None

    def __post_init__(self) -> None:
        checked_grid(1 if self.grid is None else self.grid)

    def change(self, layer: KANLayer, inputs: Tensor) -> None:
        layer.adapt(inputs, self.grid)
