"""Training from start to finish: running a request until its judge is content or nothing helps."""

import copy
import math
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch

from pinnkit.display import progress_bar
from pinnkit.geometry.axes import TIME
from pinnkit.model import designs
from pinnkit.model.fields import FieldModel
from pinnkit.model.windows import Marched, obstacle_to_marching
from pinnkit.objective.sizes import estimate_sizes
from pinnkit.optim.team import ALONE, Team
from pinnkit.training.automatic.attempt import Attempt
from pinnkit.training.automatic.evolution import Evolution
from pinnkit.training.automatic.marching import FixedMarch
from pinnkit.training.automatic.pilot import Pilot
from pinnkit.training.history import Reason, Status, Verdict
from pinnkit.training.loop import Plan, Run, Snapshot, Stop
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.request import Request
from pinnkit.training.session import Session
from pinnkit.training.staged import Staged

_GO_ON = "Go on from here with solve(problem, solution.model)."
AFTER_A_BREAK: dict[Reason, str] = {
    "running": "",
    "interrupted": _GO_ON,
    "stopped": _GO_ON,
    "failed": "Mend that, then go on from here with solve(problem, solution.model).",
    "diverged": "Lower the learning rate, or check that the residuals stay finite for all field values.",
}


@dataclass(frozen=True)
class Outcome:
    """`reason` and `cause` say why training stopped, which is not whether it solved the problem."""

    snapshot: Snapshot
    reason: Reason
    cause: str
    seconds: float

    @property
    def unjudged(self) -> Verdict:
        text = self.cause if self.reason == "running" else f"{self.cause}; this is the best model up to then"
        return Verdict(Status(self.reason, f"{text}. {AFTER_A_BREAK.get(self.reason, '')}".strip()))


class Keeper(Protocol):
    """Keeps the state of a run, so that it can be resumed. `keep` follows each advance of the plan."""

    def resume(self, session: Session) -> Plan | None: ...
    def keep(self, session: Session, plan: Plan, stop: Stop | None) -> None: ...


def outcome_of(session: Session, snapshot: Snapshot, stop: Stop | None) -> Outcome:
    stop = stop or Stop("running", "Training goes on")
    return Outcome(snapshot, stop.reason, stop.cause, session.elapsed)


def train(
    request: Request,
    judge: Callable[[Outcome], float],
    watch: Callable[[Outcome], bool] | None = None,
    keeper: Keeper | None = None,
) -> Outcome:
    """`judge` sees the outcome at each stop, and gives its error over the tolerance. While that is above one, a run
    that has met its goal for the residual goes on to a lower one.

    `watch` sees the best model after each round, and ends the run by returning true.
    """
    team = Team.join(request.device) if request.distributed else ALONE
    steps = sum(stage.steps for stage in request.stages or () if isinstance(stage, Stage)) * (request.windows or 1)
    bar = progress_bar(total=steps or None, disable=not request.progress or team.rank > 0, unit=" steps")
    session = Session(request.seconds, bar, team, request.device, request.dtype, request.scaling)
    plan: Plan | None = None

    def after_review() -> None:
        snapshot = plan and plan.snapshot()
        if watch and snapshot and team.first(watch(outcome_of(session, snapshot, None))):
            raise Stop("stopped", "A callback stopped training")

    session.after_review = after_review if watch else session.after_review
    try:
        with torch.inference_mode(False), torch.enable_grad():
            plan = _resumed(session, keeper) or _plan(request, session)
            if keeper and not session.earlier:  # so that even a run cut short in its first advance can be resumed
                keeper.keep(session, plan, None)
            while True:
                try:
                    stop, is_resumable = plan.advance(), True
                except Stop as early:
                    stop, is_resumable = early, False
                if stop is not None:
                    outcome = _final(session, plan, stop)
                    shortfall = math.inf if stop.reason == "diverged" else team.first(judge(outcome))
                    if stop.reason == "converged" and 1 < shortfall < math.inf and (later := plan.tightened(shortfall)):
                        plan, stop = later, None
                if keeper and is_resumable:
                    keeper.keep(session, plan, stop)
                if stop is not None:
                    return replace(outcome, seconds=session.elapsed)
    except KeyboardInterrupt:
        stop = Stop("interrupted", "Training was interrupted")
        if plan is None or plan.snapshot() is None:
            raise
    except Exception as error:
        if not session.has_stepped or team.size > 1:
            raise
        stop = Stop("failed", f"Training raised {error!r}")
        warnings.warn(f"{traceback.format_exc()}Training stopped, and the best model so far is returned.", stacklevel=6)
    finally:
        bar.close()
    return _final(session, plan, stop)


def _final(session: Session, plan: Plan | None, stop: Stop) -> Outcome:
    snapshot = plan.snapshot() if plan else None
    assert snapshot is not None
    snapshot.model.zero_grad()
    return outcome_of(session, snapshot, stop)


def _resumed(session: Session, keeper: Keeper | None) -> Plan | None:
    plan = keeper.resume(session) if keeper else None
    if plan and (reached := plan.snapshot()):
        session.bar.n = session.bar.last_print_n = session.bar.initial = len(reached.history)
    return plan


def _plan(request: Request, session: Session) -> Plan:
    problem, stages, given = request.problem, request.stages, copy.deepcopy(request.model)
    pilot = Pilot(problem, Run(session), np.random.default_rng(request.seed), request.tolerance, request.family)
    if given is None and stages is not None:
        given = designs.build(problem, designs.general(request.family), estimate_sizes(problem), pilot.rng)
    starts: list[FieldModel] = []
    for model in given.windows if isinstance(given, Marched) else [] if given is None else [given]:
        starts.append(session.place(problem, model))
        session.team.share(starts[-1])
    if session.team.size > 1:
        sizes = estimate_sizes(problem).values()
        moments = [moment for size in sizes for moment in (size.mean, size.spread)]
        session.team.require_same(request.seed, len(problem.constraints), problem.spread.sum(), np.sum(moments))
    if isinstance(given, Marched) or (request.windows or 1) > 1:
        return FixedMarch(pilot, _stops(request), starts, stages)
    if stages is not None:
        return Staged(pilot.run, pilot.objective(starts[0]), stages)
    if starts or request.windows == 1 or obstacle_to_marching(problem):
        return Attempt(pilot, starts[0] if starts else None)
    return Evolution(pilot)


def _stops(request: Request) -> list[float]:
    """Equal windows, or those of a model that has some, continued to the end at the length of its last."""
    first, last = request.problem.domain.bounds[TIME].tolist()
    if not isinstance(model := request.model, Marched):
        return np.linspace(first, last, (request.windows or 1) + 1)[1:].tolist()
    kept = [edge for edge in model.edges if first < edge <= last] or [first]
    count = int(np.ceil((last - kept[-1]) / (model.edges[-1] - model.edges[-2]) - 1e-9))
    return [edge for edge in [*kept, *np.linspace(kept[-1], last, min(count, 100) + 1)[1:].tolist()] if edge > first]
