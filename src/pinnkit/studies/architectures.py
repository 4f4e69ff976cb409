"""The models that a study trains."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn

from pinnkit.nn import HPKM, KAN, MLP, DualNetwork
from pinnkit.nn.combined import working_modules
from pinnkit.problem import Problem

LEARNED = "learned"
_FIRST_LEARNED_XI = 0.5

Builder = Callable[[float], nn.Module]
Architecture = tuple[Sequence[int], Sequence[int]] | Builder


def seeded(seed: int, build: Callable[..., Any], *arguments: Any) -> Any:
    """What `build` makes from this seed. Torch's global random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build(*arguments)


def builders(problem: Problem, architectures: Architecture | Mapping[str, Architecture] | None) -> dict[str, Builder]:
    """A function from ξ to a model, for each architecture by name."""
    if architectures is None:
        return {"default": partial(_default, problem)}
    named = architectures if isinstance(architectures, Mapping) else {"hybrid": architectures}
    if not named or not all(isinstance(name, str) for name in named):
        raise ValueError(f"Name at least one architecture, each by a string; got the names {list(named)}.")
    return {name: _builder(problem, architecture) for name, architecture in named.items()}


def initial_model(build: Builder, xi: float | str, seed: int) -> nn.Module:
    model = seeded(seed, build, _FIRST_LEARNED_XI if xi == LEARNED else xi)
    if not isinstance(model, nn.Module):
        raise TypeError(f"An architecture's function must return a torch module; got {type(model).__name__}.")
    if xi != LEARNED:
        return model
    if not hybrids(model):
        raise ValueError(f'xi="learned" needs a model that holds a pk.nn.HPKM; got {type(model).__name__}.')
    return _learning(model)


def hybrids(model: nn.Module) -> list[HPKM]:
    return [module for module in model.modules() if isinstance(module, HPKM)]


def active_parameters(model: nn.Module) -> int:
    """The number of parameters, without those of a branch that ξ = 0 or 1 leaves idle."""
    return sum({id(p): p.numel() for part in working_modules(model) for p in part.parameters(recurse=False)}.values())


def _learning(model: nn.Module) -> nn.Module:
    if isinstance(model, HPKM):
        return HPKM(model.mlp, model.kan, _FIRST_LEARNED_XI, learn_xi=True)
    for name, child in list(model.named_children()):
        setattr(model, name, _learning(child))
    return model


def _builder(problem: Problem, architecture: Any) -> Builder:
    if callable(architecture) and not isinstance(architecture, nn.Module):
        return architecture
    if isinstance(architecture, list | tuple) and [isinstance(w, list | tuple) for w in architecture] == [True] * 2:
        return partial(_hybrid, problem, *architecture)
    raise TypeError(
        "An architecture is a pair of MLP and KAN widths, such as ([2, 20, 20, 1], [2, 5, 1]), or a function from ξ "
        f"to a new model, and several go in a dict by name; got {architecture!r}."
    )


def _hybrid(problem: Problem, mlp: Sequence[int], kan: Sequence[int], xi: float) -> HPKM:
    degree = max(map(problem.order, problem.fields)) + 3
    return HPKM(MLP(mlp), KAN(kan, degree=degree), xi)


def _default(problem: Problem, xi: float) -> nn.Module:
    def small(inputs: Sequence[str], outputs: int) -> HPKM:
        width = sum(len(problem.axes.columns(name)) if name in problem.axes else 1 for name in inputs)
        return _hybrid(problem, [width, 16, 16, outputs], [width, 5, outputs], xi)

    inputs = problem.names.inputs
    if len(set(map(frozenset, inputs.values()))) == 1:
        return small(next(iter(inputs.values())), len(inputs))
    return DualNetwork(**{field: small(names, 1) for field, names in inputs.items()})
