"""The model, in physical units, as a program that runs without pinnkit: through torch.export, or in ONNX."""

import copy

import numpy as np
import torch

from pinnkit.io.writing import Location, replacing, require_extra, suffix_of
from pinnkit.training.result import Result


def export_model(result: Result, path: Location, dtype: torch.dtype | None) -> None:
    suffix = suffix_of(path, (".pt2", ".onnx"))
    if dtype not in (None, torch.float32, torch.float64):
        raise TypeError(f"dtype must be torch.float64 or torch.float32; got {dtype}.")
    if suffix == ".onnx":
        require_extra("onnxscript", "onnx")
    model = copy.deepcopy(result.model).to("cpu", dtype).requires_grad_(False).eval()
    example = model.tensor(result.problem.sample(37, np.random.default_rng(0)).coordinates)
    program = torch.export.export(model, (example,), dynamic_shapes=({0: torch.export.Dim("points")},))
    with replacing(path) as draft:
        if suffix == ".pt2":
            with draft.open("wb") as file:
                torch.export.save(program, file)
        else:
            from pinnkit.io.onnx_graph import translated

            draft.write_bytes(translated(program, result.problem))
