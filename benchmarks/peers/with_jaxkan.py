"""jaxKAN. It supplies the network; derivatives and optimisers come from JAX and optax."""

from itertools import count

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxkan.models.KAN import KAN
from statements import ADAM_THEN, DEGREE, GRID, STEP_WIDTHS


def build(meter, network):
    """The parameters (weights, log a), the field and the loss."""
    statement, (graph, weights, rest) = meter.statement, nnx.split(network, nnx.Param, ...)
    inside, known, values = map(jnp.asarray, statement.sample(meter.seed))
    centre, factor = map(jnp.asarray, statement.scaling)

    def field(parameters, x):
        return nnx.merge(graph, parameters[0], rest)((x - centre) * factor)

    def along(function, axis):
        return lambda x: jax.jvp(function, (x,), (jnp.zeros_like(x).at[:, axis].set(1),))[1]

    def loss(parameters):
        u, axes = lambda x: field(parameters, x), statement.space
        bend = lambda axis: along(along(u, axis), axis)(inside)
        found = statement.apply(
            u=lambda: u(inside),
            u_t=lambda: along(u, -1)(inside),
            u_x=lambda: along(u, 0)(inside),
            lap=lambda: jax.vmap(bend)(jnp.array(axes)).sum(0) if len(axes) > 2 else sum(map(bend, axes)),
            a=lambda: jnp.exp(parameters[1]),
        )
        misfit = statement.weight * jnp.mean((u(known) - values) ** 2)
        return jnp.mean((found - statement.source(jnp, inside)) ** 2) + misfit

    return jax.tree.map(lambda array: array.astype(float), (weights, jnp.zeros(()))), field, loss


def descend(optimiser, loss, parameters):
    """Yields the parameters after each step."""

    @jax.jit
    def update(parameters, state):
        if optax.tree.get(state, "value") is None:
            value, gradient = jax.value_and_grad(loss)(parameters)
        else:  # the line search has them already
            value, gradient = optax.value_and_grad_from_state(loss)(parameters, state=state)
        change, state = optimiser.update(gradient, state, parameters, value=value, grad=gradient, value_fn=loss)
        return optax.apply_updates(parameters, change), state

    state = jax.tree.map(lambda array: array.astype(array.dtype), optimiser.init(parameters))  # weak types recompile
    while True:
        parameters, state = jax.block_until_ready(update(parameters, state))
        yield parameters


def solve(race):
    race.settings = f"Chebyshev KAN [inputs, 10, 10, 1], degree 5; forward mode; {ADAM_THEN} optax's L-BFGS"
    jax.config.update("jax_enable_x64", True)
    network = KAN([race.statement.width, 10, 10, 1], "chebyshev", {"D": 5, "flavor": "exact"}, race.seed)
    parameters, field, loss = build(race, network)
    field = jax.jit(field)
    check = lambda: race.check(lambda points: field(parameters, points), lambda: jnp.exp(parameters[1]))
    adam = descend(optax.adam(1e-3), loss, parameters)
    for steps in count(1):
        parameters = next(adam)
        if check() or race.adam_is_over(steps):
            break
    lbfgs = descend(optax.lbfgs(memory_size=100), loss, parameters)
    while not check():
        parameters = next(lbfgs)


def step(laps):
    parameters, _, loss = build(laps, KAN(STEP_WIDTHS["KAN"], "spline", {"k": DEGREE, "G": GRID}, laps.seed))
    laps.parameters = sum(array.size for array in jax.tree.leaves(parameters[0]))
    adam = descend(optax.adam(1e-3), loss, parameters)
    laps.repeat(lambda: next(adam))
