"""Default training on one problem or time window: the race, then the climb."""

from pinnkit.model.designs import Design, design_of_model
from pinnkit.model.fields import FieldModel
from pinnkit.training.automatic.climb import Climb
from pinnkit.training.automatic.pilot import SOLVED, Pilot
from pinnkit.training.automatic.race import Race
from pinnkit.training.loop import Snapshot, Stop


class Attempt:
    """A given `model` needs no race, and grows only if it is a default one."""

    def __init__(self, pilot: Pilot, model: FieldModel | None = None, design: Design | None = None) -> None:
        self.pilot, self.run, self.model, self.design = pilot, pilot.run, model, design
        if model is not None and design is None:
            self.design = design_of_model(pilot.problem, model)
        self.race = Race(pilot) if model is None else None
        self.climb: Climb | None = None
        self.has_raced = model is None

    @property
    def score(self) -> float:
        best = self.run.best
        return best.review.score if best and best.review else float("inf")

    @property
    def is_misfitted(self) -> bool:
        """Whether a given model has levelled off far from the solution."""
        return not self.has_raced and bool(self.climb and self.climb.plateaus) and self.score > SOLVED

    def snapshot(self) -> Snapshot | None:
        return self.run.outcome()

    def tightened(self, shortfall: float) -> "Attempt | None":
        is_noisy = self.climb is not None and self.climb.noise is not None  # then the readings limit the error
        return self if not is_noisy and self.pilot.tighten(self.score, shortfall) else None

    def advance(self) -> Stop | None:
        if self.climb is not None:
            return self.climb.advance()
        if self.model is not None:
            self.climb, self.model = Climb(self.pilot, self.pilot.enter(self.model), self.design), None
        elif self.race is not None:
            self.race.advance()
            if (winner := self.race.winner) is not None:
                self.climb, self.design, self.race = Climb(self.pilot, self.race.tracks[winner], winner), winner, None
        return None
