"""A `Strategy`, and the scheduler that it gives for a request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import iter_modules
from textwrap import fill
from typing import Any

from pinnkit.strategy import candidates
from pinnkit.strategy.candidates.networks import GivenModel
from pinnkit.strategy.candidates.time_windows import TimeWindows
from pinnkit.strategy.candidates.widen import Widen
from pinnkit.strategy.scheduler import Scheduler
from pinnkit.strategy.search import Candidate
from pinnkit.training import NO_WIDENING, Clock, Decisions, Request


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
        moves = "".join(f"\n    {fill(repr(move), 115, subsequent_indent=' ' * 8)}," for move in self.moves)
        kinds = (kind.__name__ if isinstance(kind, type) else repr(kind) for kind in self.candidates)
        return f"Strategy(moves=[{moves}{'\n' * bool(moves)}], candidates=[{', '.join(kinds)}])"


def scheduler_for(request: Request, clock: Clock) -> Scheduler:
    strategy, given = request.strategy or Strategy(), request.starting_models(clock.team)
    first = TimeWindows(request.window_ends) if request.window_ends else GivenModel() if given else None
    moves, kinds = list(strategy.moves or filter(None, [first])), list(strategy.candidates)
    settings = [kind for kind in kinds if kind not in candidate_classes().values()]
    if strangers := [own for own in moves + settings if not isinstance(own, Candidate)]:
        raise TypeError(f"A strategy holds moves, such as pk.strategy.Widen(); got {strangers[0]!r}.")
    if first and not isinstance(moves[0], type(first) | TimeWindows):
        raise ValueError(f"model= or windows= asks for {first}, and the strategy starts with {moves[0]}. Drop one.")
    keeps_size = bool(given) and not given[0].is_default and not any(isinstance(own, Widen) for own in moves + kinds)
    notes = request.notes + [NO_WIDENING] * keeps_size
    return Scheduler(request, request.problem, clock, kinds, given, waiting=moves, decisions=Decisions(notes=notes))
