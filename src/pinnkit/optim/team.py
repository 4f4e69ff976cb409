"""The processes that share one solve through torch.distributed. Each holds the whole model and some of the points."""

import atexit
from dataclasses import dataclass, field

import torch
import torch.distributed as dist
from torch import Tensor, nn


class LostRank(RuntimeError):
    """Another process has died or fallen out of step, so the job must end."""


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @staticmethod
    def join(device: torch.device) -> "Team":
        """The default process group, which is started here under torchrun. Without one, this process alone."""
        if not dist.is_available():
            return Team()
        if dist.is_torchelastic_launched() and not dist.is_initialized():
            # The group outlives this solve, and a later one may use the other kind of device.
            dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
            atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
        return Team(dist.get_rank(), dist.get_world_size(), device) if dist.is_initialized() else Team()

    def sum(self, tensor: Tensor) -> Tensor:
        """Add up a contiguous tensor over the ranks, in place."""
        if self.size > 1:
            try:
                dist.all_reduce(tensor)
            except RuntimeError as error:
                raise LostRank(f"Rank {self.rank} lost contact with another rank. See that rank's output.") from error
        return tensor

    def first(self, value: float) -> float:
        """The first rank's value, so that all decide alike."""
        if self.size == 1:
            return value
        return float(self.sum(torch.tensor(0.0 if self.rank else value, dtype=torch.float64, device=self.device)))

    @torch.no_grad()
    def share(self, model: nn.Module) -> None:
        """Give every rank the first one's weights."""
        for tensor in (*model.parameters(), *model.buffers()) if self.size > 1 else ():
            if tensor.is_floating_point():
                tensor.copy_(self.sum(torch.zeros_like(tensor) if self.rank else tensor.contiguous().clone()))

    def agree(self, *values: float) -> bool:
        gaps = [abs(value - self.first(value)) > 1e-5 * abs(value) for value in values]
        return self.size == 1 or not self.sum(torch.tensor(float(any(gaps)), device=self.device))

    def require_same(self, *values: float) -> None:
        if not self.agree(*values):
            raise ValueError(
                "The ranks were given different problems, data, models or seeds. Make them the same, or pass "
                "distributed=False to let each rank solve its own."
            )


ALONE = Team()
