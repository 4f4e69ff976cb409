"""The model, in physical units, as a program that runs without pinnkit: through torch.export, or in ONNX."""

import copy

import numpy as np
import torch
from torch import Tensor, fx, nn

from pinnkit.inference.result import Result
from pinnkit.io.portable import Portable
from pinnkit.io.writing import Location, replacing, require_extra, suffix_of
from pinnkit.problem import Setting


class _Wrapped(nn.Module):
    """A model that repeats each field along its periodic axes, as `predict` does."""

    ends: Tensor

    def __init__(self, model: nn.Module, setting: Setting, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.periodic = model, [setting.periodic.get(field, ()) for field in setting.fields]
        ends = np.stack([setting.domain.low, setting.domain.high, setting.domain.margin], axis=1)
        self.register_buffer("ends", torch.tensor(ends, dtype=dtype, device="cpu"))

    def forward(self, points: Tensor) -> Tensor:
        values = {columns: self.model(self._wrap(points, columns)) for columns in dict.fromkeys(self.periodic)}
        return torch.stack([values[columns][:, i] for i, columns in enumerate(self.periodic)], dim=-1)

    def _wrap(self, points: Tensor, columns: tuple[int, ...]) -> Tensor:
        wrapped = list(points.to(self.ends.dtype).unbind(dim=-1))
        for column in columns:
            x, (low, high, margin) = wrapped[column], self.ends[column].unbind()
            turns = ((x - low) / (high - low)).floor()
            wrapped[column] = torch.where((x < low - margin) | (x > high + margin), x - turns * (high - low), x)
        return torch.stack(wrapped, dim=-1)


def export_model(result: Result, path: Location, dtype: torch.dtype | None) -> None:
    suffix = suffix_of(path, (".pt2", ".onnx"))
    if dtype not in (None, torch.float32, torch.float64):
        raise TypeError(f"dtype must be torch.float64 or torch.float32; got {dtype}.")
    model = copy.deepcopy(result.model).to("cpu", dtype).requires_grad_(False).eval()
    example = model.tensor(result.problem.sample(37, np.random.default_rng(0)).coordinates)
    whole = _Wrapped(model, result.problem, example.dtype).eval() if result.problem.periodic else model
    exported = Portable(whole).eval() if suffix == ".onnx" else whole
    program = torch.export.export(exported, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    graphs = [part.graph for part in program.graph_module.modules() if isinstance(part, fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        node.meta.pop("stack_trace", None)  # it holds the paths of this machine
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".pt2":
            torch.export.save(program, file)
        else:
            file.write(_as_onnx(program, result.problem))


def _as_onnx(program: torch.export.ExportedProgram, setting: Setting) -> bytes:
    optimiser = require_extra("onnxscript.optimizer", "onnx")
    with np.errstate(over="ignore"):  # nan_to_num's limit does not fit the exporter's float32
        onnx = torch.onnx.export(
            program, input_names=["points"], output_names=["fields"], optimize=False, verbose=False
        )
    assert onnx is not None
    # The whole optimiser would also drop a factor that is merely near one.
    optimiser.fold_constants(onnx.model)
    optimiser.remove_unused_nodes(onnx.model)
    onnx.model.metadata_props.update(columns=",".join(setting.axes.labels), fields=",".join(setting.fields))
    for node in onnx.model.graph:
        node.metadata_props.clear()  # tracebacks, with the paths of the machine that exported it
    return onnx.model_proto.SerializeToString()
