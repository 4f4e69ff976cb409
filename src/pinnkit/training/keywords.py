"""Answering slips in a call of `solve`: another library's keyword, or a strategy that is not made of moves."""

import functools
import inspect
import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

from pinnkit.geometry import unknown_name

_REMEDIES = {
    "stages=pk.Adam(steps=1000), or limit the run with seconds=": (
        "epochs n_epochs num_epochs max_epochs iterations n_iter iters maxiter max_iter max_iters max_iterations "
        "steps n_steps num_steps max_steps"
    ),
    "stages=pk.Adam(steps=1000, lr=1e-3)": "lr learning_rate schedule scheduler",
    "stages=[pk.Adam(1000), pk.LBFGS(1000)]": "optimizer optimiser optim method solver",
    "progress=": "verbose verbosity quiet silent disp display_every log_every",
    "tolerance=": "tol rtol atol ftol eps accuracy",
    "seconds=": "time_limit timeout max_time time max_seconds budget",
    "seed=": "random_state random_seed rng",
    "model=pk.nn.MLP([2, 20, 20, 1])": "net network layers hidden width depth activation",
    "device=": "gpu cuda accelerator",
    "dtype=": "precision",
    "checkpoint=": "resume save_path model_save_path",
    "points= on a term, as in pk.Equation(function, points=1000)": "points n_points num_domain num_boundary batch_size",
    "weight= on a term, as in pk.Dirichlet(u=0, weight=100)": "weight weights loss_weights",
}


def explains_keywords[**Arguments, Returned](solve: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """A wrapper, because `**others` would show in the signature."""
    offered = inspect.signature(solve).parameters

    @functools.wraps(solve)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        for name in options:
            if name not in offered:
                remedy = next((remedy for remedy, names in _REMEDIES.items() if name.lower() in names.split()), None)
                advice = f"Unknown keyword {name!r}. Use {remedy}." if remedy else None
                raise TypeError(f"solve: {advice or unknown_name(name, offered, 'keyword')}")
        return solve(*arguments, **options)

    return checked


def require_moves(kind: type, moves: Any, candidates: Any) -> None:
    """A strategy's two lists, of instances of `kind` and, among the candidates, its subclasses."""
    if not (isinstance(moves, list | tuple) and isinstance(candidates, list | tuple)):
        raise TypeError(
            f"A strategy holds two lists, and TimeWindows one list for each window; got {moves}, {candidates}."
        )
    for move in [*moves, *(own for own in candidates if not (isinstance(own, type) and issubclass(own, kind)))]:
        if not isinstance(move, kind):
            raise TypeError(f"A strategy holds moves, such as pk.strategy.Widen(); got {move!r}.")
        for within in getattr(move, "moves", ()):  # one list for each time window
            require_moves(kind, within, ())
        move.check()  # type: ignore[attr-defined]


def require_above(move: Any, floor: int, **sorts: type) -> None:
    """That each named setting of a move is a finite number of its sort."""
    for name, sort in sorts.items():
        if not (isinstance(value := getattr(move, name), sort) and floor < value < math.inf):  # type: ignore[operator]
            raise ValueError(f"{name}= needs a {'whole ' * (sort is Integral)}number above {floor}; got {move}.")
