"""How a residual depends on the fields, from the operations that compute it.

Trial values could not show this: a threshold may lie anywhere.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

_LINEAR_STEPS = {"AccumulateGrad", "Add", "Sub", "Rsub", "Neg", "Sum", "Mean", "Stack", "Cat", "Select"}
_LINEAR_STEPS |= {"Slice", "Unbind", "View", "Unsqueeze", "Squeeze", "Expand", "Alias", "Clone", "ToCopy"}
_JUMPS = {"item", "tolist", "__bool__", "__float__", "sign", "sgn", "floor", "ceil", "round", "trunc", "heaviside"}
_KINKS = {"abs", "__abs__", "relu", "clamp", "clamp_min", "clamp_max", "clip", "max", "min", "maximum", "minimum"}


def is_affine(result: Tensor) -> bool:
    """Whether every step that made `result` is linear in the leaves. An unlisted step counts as nonlinear."""
    pending: list[Any] = [result.grad_fn] if result.grad_fn else []
    seen = set(pending)
    while pending:
        step = pending.pop()
        name, inputs = type(step).__name__.split("Backward")[0], [f for f, _ in step.next_functions]
        varying = [source for source in inputs if source is not None]
        is_scaling = len(varying) == 1 and (name == "Mul" or (name == "Div" and inputs[0] is not None))
        if not (name in _LINEAR_STEPS or is_scaling):
            return False
        pending += [source for source in varying if source not in seen]
        seen.update(varying)
    return True


class BreakWatcher(TorchFunctionMode):
    """Collects "jump" and "kink" for operations on the fields. The test in `where(u > 0, 1, 2)` leaves no graph."""

    def __init__(self) -> None:
        super().__init__()
        self.breaks: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if any(isinstance(value, Tensor) and value.requires_grad for value in (*args, *(kwargs or {}).values())):
            name = getattr(func, "__name__", "")
            reads_no_value = name.endswith(("_like", "_as")) or name.startswith("new_") or name == "to"
            is_cut_off = isinstance(result, Tensor) and not result.requires_grad and not reads_no_value
            if is_cut_off or name in _JUMPS:
                self.breaks.add("jump")
            elif name in _KINKS:
                self.breaks.add("kink")
        return result
