"""ScimBa's JAX version, with its own samplers."""

import jax
import jax.numpy as jnp
import scimba_jax
from scimba_jax.domains.meshless_domains.domains_1d import Segment1D
from scimba_jax.domains.meshless_domains.domains_nd import HypercubeND
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_jax.nonlinear_approximation.integration.monte_carlo_time import UniformTimeSampler
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.networks.scalar_param import ScalarParam
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.abstract_residuals import InteriorResidual
from scimba_jax.physical_models.boundary_residuals import DirichletResidual
from scimba_jax.physical_models.data_residuals import CollocDataResidual
from scimba_jax.physical_models.initial_residuals import ProjectionResidual


def build(meter, optimiser, steps, resample):
    """Yields the projector after each round of `steps`. ScimBa's functions take time first, then space."""
    statement, dimension = meter.statement, len(meter.statement.space)
    span = tuple(map(float, statement.bounds[-1])) if statement.asks_for("u_t") else None
    kind, bounds = "t_x" if span else "x", [tuple(map(float, pair)) for pair in statement.bounds[:dimension]]
    domain = Segment1D(bounds[0], True) if dimension == 1 else HypercubeND(bounds, True)
    join = lambda *parts: jnp.concatenate(parts[::-1], axis=-1)

    class Residual(InteriorResidual):
        def construct_residual(self, u, a=None):
            return statement.apply(
                u=lambda: u, u_t=u.d_t, u_x=lambda: u.gradient("x"), lap=lambda: u.laplacian("x"), a=lambda: a
            )

    model, common = AbstractPhysicalModel(domain, span), {"size": 1, "model_type": kind, "time_domain": span}
    source = lambda *parts: statement.source(jnp, join(*parts))
    boundary = lambda *parts: statement.boundary(jnp, join(*parts[:-1]))  # the last part is the normal
    model.physical_residuals[domain.get_label()] = Residual(domain, f_rhs=source, **common)
    model.add_on_every_boundary(DirichletResidual, f_rhs=boundary, **common)
    if statement.initial:
        model.add_initial_condition(ProjectionResidual, model_type=kind, f_rhs=lambda x: statement.initial(jnp, x))
    if statement.readings:
        points, values = map(jnp.asarray, statement.readings)
        model.add_data_residual("readings", CollocDataResidual(1, kind, (*split(points, statement), values)))
    samplers = ([UniformTimeSampler(span)] if span else []) + [DomainSampler(domain)]
    sampler = TensorizedSampler(samplers, kind, ic=bool(statement.initial), data_samplers=model.data_residuals)

    key, network_key = jax.random.split(jax.random.PRNGKey(meter.seed))
    networks = [MLP(statement.width, 1, list(statement.hidden), statement.activation, key=network_key)]
    networks += [ScalarParam(0.0)] if statement.asks_for("a") else []
    centre, factor = map(jnp.asarray, statement.scaling)
    scale = lambda *parts: ((join(*parts) - centre) * factor,)
    outputs = [lambda u, *_: u, lambda log_a, *_: jnp.exp(log_a)][: len(networks)]
    space = ApproximationSpace({"x": dimension}, [(each, "scalar", None) for each in networks], kind, scale, outputs)

    weights = {label: [statement.weight] for label in model.physical_residuals | model.data_residuals}
    projector = Projector(model, space, sampler, optimiser, weights=weights | {domain.get_label(): [1.0]})
    counts = [max(1, count) for count in statement.counts] + [len(statement.readings[1]) if statement.readings else 1]
    while True:
        next_key, projector = projector.project_scan(key, projector.space, steps, *counts, resample=resample)
        key = next_key if resample else key  # the same key draws the same points
        jax.block_until_ready(projector.space)
        yield projector


def split(points, statement):
    return (points[:, -1:], points[:, :-1]) if statement.asks_for("u_t") else (points,)


def solve(race, optimiser):
    if optimiser == "ENG":
        race.settings = (
            "float64; energy natural gradient with its default damping and line search; new points each step"
        )
        rounds = build(race, optimiser, 1, True)
    else:
        race.settings = "float64; SS-Broyden; fixed random points"
        rounds = build(race, optimiser, 25, False)
    projector = next(rounds)
    predict = lambda points: projector.evaluate(*split(points, race.statement))
    constant = lambda: jnp.exp(projector.space.models[1].value)
    while not race.check(predict, constant):
        projector = next(rounds)


def step(laps):
    scimba_jax.set_default_dtype(jnp.float32)
    for projector in build(laps, "Adam", laps.steps, False):
        if laps.mark():
            laps.parameters = int(projector.space.ndof)
            return
