"""pykan with `speed()`. It supplies the network and an L-BFGS, and leaves the residual to nested autograd."""

import kan
import torch
import with_autograd
from statements import ADAM_THEN, DEGREE, GRID, STEP_WIDTHS


def network(widths, grid, seed):
    model = kan.KAN(list(widths), grid=grid, k=DEGREE, seed=seed, auto_save=False).speed()
    model.symbolic_fun.requires_grad_(False)  # speed() leaves these unused
    return model


def solve(race):
    race.settings = f"KAN [inputs, 5, 5, 1], grid 10, cubic, `speed()`; {ADAM_THEN} a grid update and its own L-BFGS"
    make_network = lambda statement: network([statement.width, 5, 5, 1], 10, race.seed)
    field, inside, closure = with_autograd.build(race, torch.float64, make_network)
    with_autograd.train(race, field, closure, kan.LBFGS, lambda: field.network.update_grid(field.scale(inside)))


def step(laps):
    with_autograd.step(laps, lambda _: network(STEP_WIDTHS["KAN"], GRID, laps.seed))
