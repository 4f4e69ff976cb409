"""The record of what training tried, found and chose."""

import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from pinnkit.display import html_table, text_table
from pinnkit.optim import State

NO_SEARCH = (
    "stages= was given, so nothing was chosen: no other network was tried, the model was not widened, and any noise "
    "in readings was not fitted. Default training goes on from here with solve(problem, solution.model)."
)
NO_RIVALS = "model= was given, so no other network was tried, and no time windows were added."
NO_WIDENING = (
    "A model of your own keeps its size. To let its MLP and KAN parts grow, pass "
    "strategy=pk.Strategy(candidates=[*pk.strategy.CANDIDATES, pk.strategy.Widen()])."
)


def as_typed(move: Any) -> str:
    """A dataclass without the fields that have their defaults."""
    shown = sorted((own.name for own in fields(move) if getattr(move, own.name) != own.default), key="rounds".__eq__)
    return f"{type(move).__name__}({', '.join(f'{name}={getattr(move, name)!r}' for name in shown)})"


def label_of(move: Any) -> str:
    """Its rounds show in the steps, and the moves within time windows have rows of their own."""
    return re.sub(r", moves=\(\(.*", ")", repr(replace(move, rounds=type(move).rounds)))


def reason_for(offers: list[tuple[float, str, Any]]) -> str:
    """From the forecasts with their names, the least first."""
    rivals = [f", against {work:.2g} for {name}" for work, name, _ in offers if name != offers[0][1]]
    return f"forecast {offers[0][0]:.2g}{''.join(rivals[:1])}" if rivals or offers[0][0] else "first in order"


@dataclass(frozen=True)
class Decision:
    """One move, and what came of it before that trial's next move.

    trial: the number of the model that it made or changed.
    move: the candidate, as it would be typed.
    reason: its forecast, beside that of the next best.
    steps, work: those that followed. Work is a count of operations, in nominal seconds.
    parameters, residual: the model's size and its relative residual at fresh points, after them.
    chosen: whether it is part of the solution. The other trials lost.
    window: the interval of time that it concerns, if the problem was cut.
    """

    trial: int
    move: str
    reason: str
    steps: int = 0
    work: float = 0.0
    parameters: int = 0
    residual: float = math.inf
    chosen: bool = False
    window: tuple[float, float] | None = None


class Decisions(list[Decision]):
    """Each move in the order that it was made, with `notes` on what was found and what was ruled out."""

    def __init__(self, decisions: Iterable[Decision] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(decisions)
        self.notes = list(notes)

    def credit(self, trial: int, steps: int, work: float, parameters: int, residual: float) -> None:
        """Add a round to a trial's last move."""
        index, old = next((i, own) for i, own in reversed([*enumerate(self)]) if own.trial == trial)
        steps, work = old.steps + steps, old.work + work
        self[index] = replace(old, steps=steps, work=work, parameters=parameters, residual=residual)

    def state(self) -> State:
        return {"moves": list(map(vars, self)), "notes": self.notes}

    @staticmethod
    def restored(state: State) -> "Decisions":
        moves = (Decision(**move | {"window": move["window"] and tuple(move["window"])}) for move in state["moves"])
        return Decisions(moves, state["notes"])

    def _rows(self) -> list[list[str]]:
        rows = [["window", "trial", "move", "steps", "work", "parameters", "residual", "result", "why"]]
        for own in self:
            window = "t = {:.4g} to {:.4g}".format(*own.window) if own.window else ""
            figures = [str(own.steps), f"{own.work:.1f}", str(own.parameters), f"{own.residual:.1e}"]
            rows.append([window, str(own.trial), own.move, *figures, "chosen" if own.chosen else "lost", own.reason])
        return [row[not any(own.window for own in self) :] for row in rows]

    def __repr__(self) -> str:
        return "\n".join([*[text_table(self._rows())] * bool(self), *(textwrap.fill(note, 120) for note in self.notes)])

    def _repr_html_(self) -> str:
        notes = html_table([["Notes"], *([line] for note in self.notes for line in textwrap.wrap(note, 120))])
        return f"<div>{html_table(self._rows()) * bool(self)}{notes}</div>"
