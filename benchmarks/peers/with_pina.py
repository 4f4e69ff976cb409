"""PINA, through its solver and its Lightning trainer."""

import torch
from lightning.pytorch.callbacks import LambdaCallback
from pina import Condition, LabelTensor, Trainer
from pina.equation import Equation
from pina.model import FeedForward, KolmogorovArnoldNetwork
from pina.operator import fast_grad, fast_laplacian
from pina.optim import TorchOptimizer
from pina.problem import BaseProblem
from pina.solver import PhysicsInformedSingleModelSolver
from pina.weighting import ScalarWeighting
from statements import ADAM_THEN, DEGREE, GRID, LBFGS, LOSS_SCALE, STEP_WIDTHS
from with_autograd import ACTIVATIONS, Field, initialise, prepare

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


def mlp(statement):
    activation = ACTIVATIONS[statement.activation]
    return initialise(FeedForward(statement.width, 1, layers=list(statement.hidden), func=activation))


def kan(statement):
    order = DEGREE + 1  # PINA counts the order, and the repeated knots at both ends
    return KolmogorovArnoldNetwork(STEP_WIDTHS["KAN"], spline_order=order, n_knots=2 * order + GRID - 1)


def build(meter, dtype, make_network):
    """A field, and a function that trains it until `is_over(steps)`."""
    statement, (inside, known, values) = meter.statement, prepare(meter, dtype)
    # The field holds the constant: InverseProblem would put it in a second parameter group, which L-BFGS refuses.
    field, source = Field(statement, make_network(statement)), statement.source(torch, inside)
    axes = [f"x{axis}" for axis in range(statement.width)]

    def residual(x, u):
        slopes = fast_grad(u, x, ["u"], axes).tensor if statement.asks_for("u_t") else None
        found = statement.apply(
            u=lambda: u.tensor,
            u_t=lambda: slopes[:, -1:],
            u_x=lambda: slopes[:, :1],
            lap=lambda: fast_laplacian(u, x, ["u"], axes[: len(statement.space)]).tensor,
            a=lambda: field.log_a.exp(),
        )
        return found - source

    class Problem(BaseProblem):
        input_variables, output_variables = axes, ["u"]
        conditions = {
            "inside": Condition(input=LabelTensor(inside, axes), equation=Equation(residual)),
            "known": Condition(input=LabelTensor(known, axes), target=LabelTensor(values, ["u"])),
        }

    def train(optimiser, is_over):
        def after_step(trainer, *_):
            trainer.should_stop = is_over(trainer.global_step)

        weighting = ScalarWeighting({"inside": LOSS_SCALE, "known": LOSS_SCALE * statement.weight})
        solver = PhysicsInformedSingleModelSolver(Problem(), field, optimiser, weighting=weighting)
        precision, callback = f"{torch.finfo(dtype).bits}-true", LambdaCallback(on_train_batch_end=after_step)
        options = {"max_epochs": -1, "accelerator": "cpu", "precision": precision, "shuffle": False}
        Trainer(solver, callbacks=[callback], **options, **QUIET).train()

    return field, train


def solve(race):
    race.settings = f"{ADAM_THEN} L-BFGS; its fast operators"
    field, train = build(race, torch.float64, mlp)
    train(TorchOptimizer(torch.optim.Adam, fused=True), lambda steps: field.check(race) or race.adam_is_over(steps))
    if not race.is_over:
        train(TorchOptimizer(torch.optim.LBFGS, **LBFGS), lambda _: field.check(race))


def step(laps):
    field, train = build(laps, torch.float32, {"MLP": mlp, "KAN": kan}[laps.network])
    laps.parameters = field.size()
    train(TorchOptimizer(torch.optim.Adam, fused=True), lambda steps: steps % laps.steps == 0 and laps.mark())
