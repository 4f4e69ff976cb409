"""A `Strategy`, and the scheduler that it gives for a request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from pinnkit.strategy import candidates
from pinnkit.strategy.candidates.networks import GivenModel
from pinnkit.strategy.candidates.time_windows import TimeWindows
from pinnkit.strategy.candidates.widen import Widen
from pinnkit.strategy.scheduler import Scheduler
from pinnkit.strategy.search import Candidate
from pinnkit.training.clock import Clock
from pinnkit.training.request import Request


def candidate_classes(kind: Any = Candidate) -> dict[str, type[Candidate]]:
    """Every subclass that has been defined, by name."""
    return {n: c for own in kind.__subclasses__() for n, c in ({own.__name__: own} | candidate_classes(own)).items()}


_FILES = [import_module(f"{candidates.__name__}.{own.name}").__name__ for own in iter_modules(candidates.__path__)]
CANDIDATES = tuple(kind for _, kind in sorted(candidate_classes().items()) if kind.__module__ in _FILES)


@dataclass
class Strategy:
    """What default training does. The `moves` are made in turn, and the `candidates` then compete for each round.

    A class among the candidates stands for its default settings. With none, the last model just trains on.
    """

    moves: Sequence[Candidate] = field(default_factory=list)
    candidates: Sequence[Candidate | type[Candidate]] = CANDIDATES

    def __repr__(self) -> str:
        moves = "".join(f"\n    {move!r}," for move in self.moves) + "\n" * bool(self.moves)
        kinds = (kind.__name__ if isinstance(kind, type) else repr(kind) for kind in self.candidates)
        return f"Strategy(moves=[{moves}], candidates=[{', '.join(kinds)}])"


def scheduler_for(request: Request, clock: Clock) -> Scheduler:
    strategy, given = request.strategy or Strategy(), request.starting_models(clock.team)
    first = TimeWindows(request.window_ends) if request.window_ends else GivenModel() if given else None
    moves, kinds = list(strategy.moves or filter(None, [first])), list(strategy.candidates)
    if not all(
        isinstance(own, Candidate) for own in moves + [k for k in kinds if k not in candidate_classes().values()]
    ):
        raise TypeError(f"A strategy holds moves, such as pk.strategy.Widen(); got {[*moves, *kinds]}.")
    if first and not isinstance(moves[0], type(first) | TimeWindows):
        raise ValueError(f"model= or windows= asks for {first}, and the strategy starts with {moves[0]}. Drop one.")
    scheduler = Scheduler(request, request.problem, clock, kinds, given, waiting=moves)
    notes = [f"The scan of the data found that {feature}." for feature in request.problem.features[:5]]
    notes += ["model= was given, so no other network was tried, and no time windows were added."] * bool(given)
    if given and not given[0].is_default and not any(isinstance(own, Widen) for own in moves + kinds):
        scheduler.stall = "More steps and points stopped helping, and a model of your own is not widened"
        notes.append(
            "A model of your own keeps its size. To let its MLP and KAN parts grow, pass "
            "strategy=pk.Strategy(candidates=[*pk.strategy.CANDIDATES, pk.strategy.Widen()])."
        )
    scheduler.decisions.notes += notes
    return scheduler
