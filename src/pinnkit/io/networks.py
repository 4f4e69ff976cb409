"""Networks in a file. Those of pinnkit and torch's plain layers are described in full, and any other by its state."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry import as_declared
from pinnkit.io.container import Document, FileError, require
from pinnkit.nn import HPKM, KAN, MLP, Activation, DualNetwork, KANLayer, Partition, Pieces
from pinnkit.nn.splines import Splines

# Each with the arguments that define it.
_TORCH_ACTIVATIONS: dict[type[nn.Module], tuple[str, ...]] = {
    **dict.fromkeys((nn.Identity, nn.Tanh, nn.Sigmoid, nn.SiLU, nn.Mish, nn.ReLU, nn.Softsign), ()),
    nn.GELU: ("approximate",),
    nn.ELU: ("alpha",),
    nn.Softplus: ("beta", "threshold"),
}
_EDGE_WEIGHTS = ("base_weight", "spline_weight", "coefficients")
_TREE = ("axes", "cuts", "children", "leaves", "cells", "frames")
_HIGHEST_DEGREE = 100  # the splines' tables grow with its square


def as_array(tensor: Tensor) -> np.ndarray:
    """A copy, which later training leaves alone."""
    return tensor.detach().to("cpu", copy=True).numpy()


def _is_plain(module: nn.Module, *kinds: type) -> bool:
    """A subclass, a hook or a replaced method would compute something that the description misses."""
    is_patched = module._forward_hooks or module._forward_pre_hooks or {"forward", "jet"} & set(vars(module))
    return type(module) in kinds and not is_patched


class Describer:
    """Describes the networks of one model. A module or parameter that they share stays shared."""

    def __init__(self) -> None:
        self.has_own = False
        self._numbers: dict[nn.Module, int] = {}
        self._parameters: dict[int, Document] = {}

    def __call__(self, module: nn.Module) -> Document:
        if module in self._numbers:
            return {"kind": "repeat", "number": self._numbers[module]}
        number = self._numbers[module] = len(self._numbers)
        return self._described(module) | {"number": number}

    def _parameter(self, parameter: Tensor) -> Document:
        described = {"values": as_array(parameter), "trained": parameter.requires_grad}
        return self._parameters.setdefault(id(parameter), described)

    def _described(self, module: Any) -> Document:
        if _is_plain(module, nn.Linear):
            bias = None if module.bias is None else self._parameter(module.bias)
            return {"kind": "linear", "weight": self._parameter(module.weight), "bias": bias}
        if _is_plain(module, Activation):
            return {"kind": "activation", "name": module.name}
        if _is_plain(module, *_TORCH_ACTIVATIONS):
            arguments = {name: getattr(module, name) for name in _TORCH_ACTIVATIONS[type(module)]}
            return {"kind": "torch activation", "name": type(module).__name__, "arguments": arguments}
        if _is_plain(module, nn.Sequential):
            return {"kind": "sequence", "layers": list(map(self, module))}
        if _is_plain(module, MLP):
            layers, activations = list(map(self, module.layers)), list(map(self, module.activations))
            return {"kind": "mlp", "widths": module.widths, "layers": layers, "activations": activations}
        if _is_plain(module, KAN):
            return {"kind": "kan", "widths": module.widths, "layers": list(map(self, module.layers))}
        if _is_plain(module, KANLayer):
            splines = {"kind": "kan layer", "degree": module.degree, "knots": module.splines.knots}
            penalties = {"sparsity": module.sparsity, "smoothness": module.smoothness}
            return splines | penalties | {name: self._parameter(getattr(module, name)) for name in _EDGE_WEIGHTS}
        if _is_plain(module, HPKM):
            hybrid = {"kind": "hybrid", "mlp": self(module.mlp), "kan": self(module.kan), "xi": module.xi}
            if module.learn_xi:
                return hybrid | {"logit": self._parameter(module.logit)}
            return hybrid | {"rounded_xi": float(module._share)}
        if _is_plain(module, DualNetwork):
            networks = [self(getattr(module, field)) for field in module.fields]
            return {"kind": "dual", "fields": module.fields, "networks": networks}
        if _is_plain(module, Pieces):
            pieces = {"kind": "pieces", "partition": {name: getattr(module.partition, name) for name in _TREE}}
            if module.networks is None:
                return pieces | {"degree": module.layer.degree, "weights": self._parameter(module.weights)}
            return pieces | {"networks": list(map(self, module.networks))}
        self.has_own = True
        state = dict(module.named_buffers()) | module.state_dict()
        return {
            "kind": "own",
            "class": type(module).__name__,
            "state": [[name, as_array(v) if isinstance(v, Tensor) else v] for name, v in state.items()],
            "frozen": [name for name, parameter in module.named_parameters() if not parameter.requires_grad],
        }


class Builder:
    """Builds the networks of one model on the CPU.

    Each is made at its smallest and then takes the file's arrays, so no number in the file sets a size.
    """

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._modules: dict[int, nn.Module] = {}
        self._parameters: dict[int, nn.Parameter] = {}
        self._taken: set[nn.Module] = set()
        self._generator = torch.Generator()  # the global one is the user's

    def __call__(self, saved: Document, given: nn.Module | None) -> nn.Module:
        """`given` is the user's module for this place, or a network of the same layout that holds it. It is used up."""
        if saved["kind"] != "repeat":
            self._modules[saved["number"]] = self._built(saved, given)
        return self._modules[saved["number"]]

    def _parameter(self, saved: Document, shape: tuple[int, ...]) -> nn.Parameter:
        values = saved["values"]
        require(values.shape == shape, f"a parameter has the shape {values.shape} in place of {shape}")
        parameter = nn.Parameter(torch.tensor(values, dtype=self.dtype, device="cpu"), saved["trained"])
        return self._parameters.setdefault(id(values), parameter)

    def _each(self, saved: list[Document], given: nn.Module | None, kind: type, prefix: str) -> nn.ModuleList:
        return nn.ModuleList(self(item, part_of(given, kind, f"{prefix}{i}")) for i, item in enumerate(saved))

    def _built(self, saved: Document, given: nn.Module | None) -> nn.Module:
        module: Any
        match saved["kind"]:
            case "linear":
                outputs, inputs = saved["weight"]["values"].shape
                module = nn.Linear(inputs, outputs, device="meta")
                module.weight = self._parameter(saved["weight"], (outputs, inputs))
                module.bias = saved["bias"] and self._parameter(saved["bias"], (outputs,))
            case "activation":
                module = Activation(saved["name"])
            case "torch activation":
                module = {kind.__name__: kind for kind in _TORCH_ACTIVATIONS}[saved["name"]](**saved["arguments"])
            case "sequence":
                module = nn.Sequential(*self._each(saved["layers"], given, nn.Sequential, ""))
            case "mlp":
                module = MLP([1, 1], generator=self._generator)
                module.widths, module.layers = saved["widths"], self._each(saved["layers"], given, MLP, "layers.")
                module.activations = self._each(saved["activations"], given, MLP, "activations.")
            case "kan":
                module = KAN([1, 1], generator=self._generator)
                module.widths, module.layers = saved["widths"], self._each(saved["layers"], given, KAN, "layers.")
            case "kan layer":
                module = self._kan_layer(saved)
            case "hybrid":
                module = self._hybrid(saved, given)
            case "dual":
                pairs = zip(saved["fields"], saved["networks"], strict=True)
                module = DualNetwork(**{f: self(network, part_of(given, DualNetwork, f)) for f, network in pairs})
            case "pieces":
                module = self._pieces(saved, given)
            case "own":
                module = self._own(saved, given)
            case other:
                raise ValueError(f"a network is of the unknown kind {other!r}")
        return module

    def _kan_layer(self, saved: Document) -> KANLayer:
        degree, knots, (outputs, inputs, count) = saved["degree"], saved["knots"], saved["coefficients"]["values"].shape
        require(degree < min(count, _HIGHEST_DEGREE), "a KAN's degree does not match its splines")
        require(knots.shape == (inputs, count + degree + 1), "a KAN's knots do not match its splines")
        penalties = {name: saved[name] for name in ("sparsity", "smoothness")}
        layer = KANLayer(1, 1, 1, degree, generator=self._generator, **penalties)
        layer.widths, layer.splines = [inputs, outputs], Splines(knots, degree)
        for name, rank in zip(_EDGE_WEIGHTS, (2, 2, 3), strict=True):
            setattr(layer, name, self._parameter(saved[name], (outputs, inputs, count)[:rank]))
        return layer

    def _hybrid(self, saved: Document, given: nn.Module | None) -> HPKM:
        mlp, kan = (self(saved[name], part_of(given, HPKM, name)) for name in ("mlp", "kan"))
        if "logit" in saved:
            hybrid = HPKM(mlp, kan, learn_xi=True)
            hybrid.logit = self._parameter(saved["logit"], ())
        else:
            hybrid = HPKM(mlp, kan, saved["xi"])
            hybrid._share.fill_(saved["rounded_xi"])
        return hybrid

    def _pieces(self, saved: Document, given: nn.Module | None) -> Pieces:
        partition = Partition(*(np.array(saved["partition"][name]) for name in _TREE))
        require(partition.is_sound, "the pieces do not form a tree of boxes")
        if "networks" in saved:
            require(len(saved["networks"]) == len(partition), "the networks do not match the pieces")
            pieces = Pieces(partition, nn.Identity())
            pieces.networks = self._each(saved["networks"], given, Pieces, "networks.")
            return pieces
        inputs, outputs = partition.cells.shape[2], saved["weights"]["values"].shape[1]
        weights = self._parameter(
            saved["weights"], (len(partition), outputs, math.comb(saved["degree"] + inputs, inputs))
        )
        pieces = Pieces(partition, outputs=outputs, degree=saved["degree"])
        pieces.weights = weights
        return pieces

    def _own(self, saved: Document, given: nn.Module | None) -> nn.Module:
        remedy = "Build the model as you did for solve, and pass it as pk.load(path, model=...)."
        if given is None:
            raise FileError(f"holds the weights of a {saved['class']}, and a file never holds code. {remedy}")
        module = (copy.deepcopy(given) if given in self._taken else given).to("cpu", self.dtype)
        self._taken.add(given)
        state = {n: torch.tensor(v, device="cpu") if isinstance(v, np.ndarray) else v for n, v in saved["state"]}
        try:
            with torch.no_grad():
                for name in (dict(module.named_buffers()).keys() - module.state_dict().keys()) & state.keys():
                    module.get_buffer(name).copy_(state.pop(name))  # it is not persistent
            module.load_state_dict(state)
        except RuntimeError as error:
            raise FileError(f"holds a {saved['class']} that model= does not match. {remedy} {error}") from error
        for name, parameter in module.named_parameters():
            parameter.requires_grad_(name not in saved["frozen"])
        return module


def part_of(given: nn.Module | None, kind: type, path: str) -> nn.Module | None:
    """The part of a network of this `kind`. Any other module stands for itself, wherever it is wanted."""
    if given is None or not _is_plain(given, kind):
        return given
    modules = dict(given.named_modules(remove_duplicate=False))
    return modules.get(as_declared(path, modules))
