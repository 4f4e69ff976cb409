"""DeepXDE, on the backend that DDE_BACKEND names."""

import deepxde as dde
import numpy as np
from statements import ADAM_THEN, LOSS_SCALE

IS_JAX = dde.backend.backend_name == "jax"
if IS_JAX:
    import jax
    import jax.numpy as xp
else:
    import torch as xp


class Until(dde.callbacks.Callback):
    def __init__(self, is_over):
        super().__init__()
        self.is_over = is_over

    def on_epoch_end(self):
        if IS_JAX:
            jax.block_until_ready(self.model.params)
        self.model.stop_training = self.is_over(self.model.train_state.step)


def build(meter, precision, is_hard=False):
    """A model, the logarithm of its constant in a list, and a function that trains it until `is_over(steps)`."""
    dde.config.set_default_float(precision)
    dde.config.set_random_seed(meter.seed)
    if IS_JAX:
        dde.config.set_default_autodiff("forward")
    statement = meter.statement
    inside, known, values = (part.astype(precision) for part in statement.sample(meter.seed))
    centre, factor = (xp.asarray(part.astype(precision)) for part in statement.scaling)
    variables = [dde.Variable(0.0)] if statement.asks_for("a") else []
    value = (lambda pair: pair[0]) if IS_JAX else (lambda tensor: tensor)  # on JAX, values come with their functions

    def residual(x, u, unknowns=variables):
        found = statement.apply(
            u=lambda: value(u),
            u_t=lambda: value(dde.grad.jacobian(u, x, i=0, j=statement.width - 1)),
            u_x=lambda: value(dde.grad.jacobian(u, x, i=0, j=0)),
            lap=lambda: sum(value(dde.grad.hessian(u, x, i=axis, j=axis)) for axis in statement.space),
            a=lambda: xp.exp(unknowns[0]),
        )
        return found - statement.source(xp, x if IS_JAX else x.detach())

    box = dde.geometry.Hypercube(*zip(*statement.bounds, strict=True))
    network = dde.nn.FNN(statement.widths, statement.activation, "Glorot normal")
    network.apply_feature_transform(lambda x: (x - centre) * factor)
    if is_hard:
        network.apply_output_transform(lambda x, u: box.boundary_constraint_factor(x, "Cinf") * u)
    conditions = [] if is_hard else [dde.icbc.PointSetBC(known, values)]
    equation = residual if IS_JAX else lambda x, u: residual(x, u)  # torch would take a third argument for a field
    model = dde.Model(dde.data.PDE(box, equation, conditions, anchors=inside), network)
    weights = [LOSS_SCALE] + [LOSS_SCALE * statement.weight] * len(conditions)

    def train(optimiser, is_over, **options):
        model.compile(optimiser, loss_weights=weights, external_trainable_variables=variables, verbose=0, **options)
        model.train(iterations=10**9, display_every=10**9, callbacks=[Until(is_over)], verbose=0)

    return model, variables, train


def solve(race):
    is_hard = race.problem == "helmholtz" and not IS_JAX
    model, variables, train = build(race, "float32" if IS_JAX else "float64", is_hard)
    check = lambda _: race.check(model.predict, lambda: np.exp((variables[0].value if IS_JAX else variables[0]).item()))
    if IS_JAX:
        race.settings = "float32; forward mode; Adam 3e-3, times 0.9 every 2000 steps (this backend has no L-BFGS)"
        train("adam", check, lr=3e-3, decay=("exponential", 2000, 0.9))
        return
    race.settings = f"{ADAM_THEN} L-BFGS, and NNCG if that stalls (not on the rod); hard boundary on Helmholtz"
    dde.optimizers.set_LBFGS_options(maxiter=10**9, gtol=0)
    dde.optimizers.LBFGS_options.update(iter_per_step=50, fun_per_step=200)  # how often callbacks run
    dde.optimizers.set_NNCG_options(mu=1e-2 * LOSS_SCALE, cgmaxiter=200)
    train("adam", lambda steps: check(steps) or race.adam_is_over(steps), lr=1e-3)
    for optimiser in ("L-BFGS", "L-BFGS" if variables else "NNCG"):  # NNCG refuses an unknown constant
        if not race.is_over:
            train(optimiser, check)


def step(laps):
    model, _, train = build(laps, "float32")
    train("adam", lambda steps: steps % laps.steps == 0 and laps.mark(), lr=1e-3)
    arrays = jax.tree.leaves(model.params) if IS_JAX else model.net.parameters()
    laps.parameters = sum(int(np.prod(array.shape)) for array in arrays)
