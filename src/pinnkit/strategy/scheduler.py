"""The one rule of default training: the next round goes to what is forecast to halve the residual for least work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pinnkit.optim import State
from pinnkit.strategy.pieced import LEAST_WORK, Pieced
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel
from pinnkit.training import NO_WIDENING, Decision, Decisions, Goal, Snapshot, Stop, label_of, reason_for

# The search ends when no forecast is within this multiple of a contender's work, without a time limit and with one.
PATIENCE, TIMED_PATIENCE = 4.0, 12.0
EFFORT = 120.0  # the work after which a search with no time limit ends; time windows get twice as much
USELESS = 0.15  # the residual from which time windows that stop short are the better result


@dataclass
class Scheduler(Search):
    """Makes the `waiting` moves, and then searches. The last move is `owed` some more rounds."""

    waiting: Sequence[Candidate] = ()
    goal: Goal = Goal()
    patience: float = 0.0  # in place of those
    owed: int = 0
    decisions: Decisions = field(default_factory=Decisions)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [own for kind in self.kinds for own in ([kind] if isinstance(kind, Candidate) else kind.defaults(self))]

    def advance(self) -> Stop | None:
        effort = EFFORT * (1 + any(own.inner_decisions() for own in self.contenders))
        if self.work > effort and not (self.request.seconds or self.goal.fixed or self._committed()):
            return Stop("time limit", "The default effort was spent")
        if (contender := self._committed() or self._choose()) is None:
            if single := SingleModel.leading(self):
                single.finish()
            limit = ", and a model of your own is not widened" * (NO_WIDENING in self.decisions.notes)
            if isinstance(self.leader, Pieced) and self.leader.obstacle:
                return self.leader.obstacle
            return Stop("stalled", f"More training stopped helping{limit}")
        self.clock.reserve = self.leader.verdict_seconds if isinstance(self.leader, Pieced) else 0.0
        (steps, work, _), self.owed = contender.effort(), max(self.owed - 1, 0)
        contender.moves[-1] = replace(contender.moves[-1], rounds=contender.moves[-1].rounds + 1)
        try:
            stop = contender.advance(self.goal.after(self.work, self.request))
        finally:
            new_steps, new_work, parameters = contender.effort()
            self.work += new_work - work
            self.decisions.credit(contender.number, new_steps - steps, new_work - work, parameters, contender.residual)
        is_done = self.leader is not None and self.leader.meets(self.goal.after(self.work, self.request))
        return stop or (Stop("converged", "The goal was reached") if is_done else None)

    def _committed(self) -> Contender | None:
        """That of the last move, while it is owed rounds or, if the move was given, until that is complete."""
        last = next((own for own in self.contenders if own.number == self.decisions[-1].trial), None)
        return last if last and (self.owed or (last.is_unfinished and self.decisions[-1].reason == "given")) else None

    def _choose(self) -> Contender | None:
        if self.waiting:
            move, *self.waiting = self.waiting
            return self._make(move, "given")
        target = min(self.leader.residual if self.leader else 1.0, 1e300) / 2
        offers: list[tuple[float, str, Any]]
        offers = [(own.forecast(target), f"more of trial {own.number}", own) for own in self.contenders]
        offers += [(own.forecast(self), type(own).__name__, own) for own in self.candidates]
        offers = sorted((offer for offer in offers if offer[0] < math.inf), key=lambda offer: offer[0])
        patience = self.patience or (TIMED_PATIENCE if self.request.seconds else PATIENCE)
        least = LEAST_WORK * isinstance(self.leader, Pieced)
        if offers and offers[0][0] <= patience * (max(self.most_work, least) or math.inf):
            return self._make(best, reason_for(offers)) if isinstance(best := offers[0][2], Candidate) else best
        if not self.contenders:
            raise ValueError("The strategy makes no model. List a pk.strategy.Network in its moves or candidates.")
        return None

    def _make(self, move: Candidate, reason: str) -> Contender:
        if (contender := move.apply(self)) not in self.contenders:
            contender.number, contender.moves = 1 + max((own.trial for own in self.decisions), default=0), []
            self.contenders.append(contender)
        contender.moves.append(replace(move, rounds=0))
        self.decisions.append(Decision(contender.number, label_of(move), reason))
        self.owed = move.rounds
        return contender

    def tighten(self, shortfall: float) -> bool:
        assert self.leader is not None
        if (best := self.snapshot()) and not best.is_noisy:  # or else the readings limit the error
            self.goal = self.goal.tightened(self.leader.residual, shortfall)
        return self.goal.shortfall == shortfall and not self.leader.meets(self.goal.after(self.work, self.request))

    def snapshot(self) -> Snapshot | None:
        for winner in sorted(self.contenders, key=lambda c: min(c.residual, USELESS if c.is_unfinished else math.inf)):
            if best := winner.snapshot():
                return replace(best, decisions=self.record(winner), moves=tuple(winner.moves))
        return None

    def record(self, winner: Contender | None) -> Decisions:
        """The decisions, with those that led to the `winner` marked."""
        own = [replace(d, chosen=winner is not None and d.trial == winner.number) for d in self.decisions]
        inner = [replace(d, chosen=d.chosen and c is winner) for c in self.contenders for d in c.inner_decisions()]
        return Decisions(own + inner, self.decisions.notes)

    def state(self) -> State:
        contenders = [own.state() | {"number": own.number, "moves": own.moves} for own in self.contenders]
        state = {name: getattr(self, name) for name in ("given", "waiting", "owed", "work")}
        return {"own": state, "goal": vars(self.goal), "contenders": contenders, "decisions": self.decisions.state()}

    def restore(self, state: State) -> None:
        vars(self).update(state["own"], goal=Goal(**state["goal"]))
        self.decisions = Decisions.restored(state["decisions"])
        for own in state["contenders"]:
            contender = own["moves"][0].restored(self, own) or SingleModel.resumed(self.problem, self.clock, own)
            self.contenders.append(contender)
            contender.number, contender.moves = own["number"], own["moves"]
