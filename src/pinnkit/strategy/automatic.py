"""A `Strategy`, and the scheduler that it gives for a request."""

from dataclasses import dataclass, field
from importlib import import_module
from inspect import getmembers, isclass
from pkgutil import iter_modules
from textwrap import fill

from pinnkit.pieces import has_frozen_layers
from pinnkit.strategy import candidates
from pinnkit.strategy.candidates.local_networks import LocalNetworks
from pinnkit.strategy.candidates.networks import GivenModel
from pinnkit.strategy.candidates.time_windows import TimeWindows
from pinnkit.strategy.candidates.widen import Widen
from pinnkit.strategy.scheduler import Scheduler
from pinnkit.strategy.search import Candidate
from pinnkit.training import NO_WIDENING, Clock, Decisions, Request

_FILES = [import_module(f"{candidates.__name__}.{own.name}") for own in iter_modules(candidates.__path__)]
_CLASSES = [kind for file in _FILES for _, kind in getmembers(file, isclass) if kind.__module__ == file.__name__]
CANDIDATES = tuple(kind for kind in _CLASSES if issubclass(kind, Candidate))


@dataclass
class Strategy:
    """What default training does. The `moves` are made in turn, and the `candidates` then compete for each round.

    A class among the candidates stands for its default settings. With none, the last model just trains on.
    """

    moves: list[Candidate] = field(default_factory=list)
    candidates: list[Candidate | type[Candidate]] = field(default_factory=lambda: [*CANDIDATES])

    def __repr__(self) -> str:
        moves = "".join(f"\n    {fill(repr(move), 115, subsequent_indent=' ' * 8)}," for move in self.moves)
        kinds = (kind.__name__ if isinstance(kind, type) else repr(kind) for kind in self.candidates)
        return f"Strategy(moves=[{moves}{'\n' * bool(moves)}], candidates=[{', '.join(kinds)}])"


def scheduler_for(request: Request, clock: Clock) -> Scheduler:
    """A move that does not suit the request is refused before any training."""
    strategy, given = request.strategy or Strategy(), request.starting_models(clock.team)
    first = TimeWindows(request.window_ends) if request.window_ends else GivenModel() if given else None
    moves, kinds = [*strategy.moves] or [*filter(None, [first])], [*strategy.candidates]
    if first and not isinstance(moves[0], type(first) | TimeWindows):
        raise ValueError(f"{'model' if given else 'windows'}= rules out starting with {moves[0]}. Drop one of them.")
    keeps_size = bool(given) and not given[0].is_default and not any(isinstance(own, Widen) for own in moves + kinds)
    keeps_size = keeps_size and not has_frozen_layers(given[0])
    decisions = Decisions(notes=request.notes + [NO_WIDENING] * keeps_size)
    scheduler = Scheduler(request, request.problem, clock, kinds, given, waiting=moves, decisions=decisions)
    if request.family == "pieces" and (obstacle := LocalNetworks().obstacle(scheduler)):
        raise ValueError(f'The problem cannot be solved on pieces, because {obstacle}. Leave out "pieces".')
    for move in moves + [kind for kind in kinds if isinstance(kind, Candidate)]:
        if obstacle := move.obstacle(scheduler):
            raise ValueError(f"{move} cannot be made, because {obstacle}. Change or drop it.")
    return scheduler
