"""Plain PyTorch with nested autograd. The other torch peers borrow what they do not bring themselves."""

from itertools import count, pairwise

import torch
from statements import ADAM_THEN, LBFGS, LOSS_SCALE
from torch import nn


class Sine(nn.Module):
    def forward(self, x):
        return x.sin()


ACTIVATIONS = {"tanh": nn.Tanh, "sin": Sine}


class Field(nn.Module):
    """A network on inputs scaled to [−1, 1], with the logarithm of the unknown constant if there is one."""

    def __init__(self, statement, network):
        super().__init__()
        self.network = network
        self.centre, self.factor = (torch.tensor(part.tolist()) for part in statement.scaling)
        self.log_a = nn.Parameter(torch.zeros(())) if statement.asks_for("a") else None

    def scale(self, x):
        return (x.as_subclass(torch.Tensor) - self.centre) * self.factor

    def forward(self, x):
        return self.network(self.scale(x))

    def trainable(self):
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def size(self):
        return sum(parameter.numel() for parameter in self.trainable())

    @torch.no_grad()
    def check(self, race):
        return race.check(lambda points: self(torch.from_numpy(points)), lambda: self.log_a.exp())


def prepare(meter, dtype):
    """Set the precision and the seed, and return the statement's points and values as tensors."""
    torch.set_default_dtype(dtype)
    torch.manual_seed(meter.seed)
    return [torch.tensor(part, dtype=dtype) for part in meter.statement.sample(meter.seed)]


def initialise(network):
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
    return network


def mlp(statement):
    layers = [(nn.Linear(*sizes), ACTIVATIONS[statement.activation]()) for sizes in pairwise(statement.widths)]
    return initialise(nn.Sequential(*sum(layers, ())[:-1]))


def build(meter, dtype, make_network):
    """A field, its points inside, and the closure that puts the loss's gradient into it."""
    statement, (inside, known, values) = meter.statement, prepare(meter, dtype)
    field, source = Field(statement, make_network(statement)), statement.source(torch, inside)
    parameters = field.trainable()
    inside.requires_grad_()
    slopes_of = lambda y: torch.autograd.grad(y.sum(), inside, create_graph=True)[0]

    def closure():
        u = field(inside)
        slopes = slopes_of(u)
        found = statement.apply(
            u=lambda: u,
            u_t=lambda: slopes[:, -1:],
            u_x=lambda: slopes[:, :1],
            lap=lambda: sum(slopes_of(slopes[:, axis])[:, axis, None] for axis in statement.space),
            a=lambda: field.log_a.exp(),
        )
        loss = LOSS_SCALE * (
            (found - source).square().mean() + statement.weight * (field(known) - values).square().mean()
        )
        field.zero_grad()
        loss.backward(inputs=parameters)
        return loss

    return field, inside.detach(), closure


def train(race, field, closure, lbfgs=torch.optim.LBFGS, between=lambda: None):
    adam = torch.optim.Adam(field.trainable(), fused=True)
    for steps in count():
        if field.check(race) or race.adam_is_over(steps):
            break
        adam.step(closure)
    between()
    optimiser = lbfgs(field.trainable(), **LBFGS)
    while not field.check(race):
        optimiser.step(closure)


def solve(race):
    race.settings = f"{ADAM_THEN} L-BFGS"
    field, _, closure = build(race, torch.float64, mlp)
    train(race, field, closure)


def step(laps, make_network=mlp):
    field, _, closure = build(laps, torch.float32, make_network)
    adam, laps.parameters = torch.optim.Adam(field.trainable(), fused=True), field.size()
    laps.repeat(lambda: adam.step(closure))
