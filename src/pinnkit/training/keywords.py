"""Answering a keyword that `solve` lacks, such as another library's, with the one that it has."""

import functools
import inspect
from collections.abc import Callable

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
