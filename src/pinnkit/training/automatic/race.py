"""Choosing the default network: small ones of several designs each get a short trial."""

import numpy as np

from pinnkit.inference.misfit import Misfit
from pinnkit.inference.noise import looks_noisy
from pinnkit.model import designs
from pinnkit.model.designs import Design
from pinnkit.objective.sizes import Size, estimate_sizes
from pinnkit.objective.spectrum import given_frequencies
from pinnkit.problem.binding import ProblemError
from pinnkit.training.automatic.pilot import Pilot
from pinnkit.training.loop import Track

_LOOSE_GRIP = 5e-2  # below this residual, finer waves need not be tried
_GRIP = 1e-2  # a network has the solution's shape
_RUNAWAY = 1e-4  # no other design need be tried
_MOST_ROUNDS = 7


class Race:
    """Runs the `heats` in turn, until there is a `winner`."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.problem = pilot, pilot.problem
        self.tracks: dict[Design, Track] = {}
        self.sizes = estimate_sizes(self.problem)
        wave_vectors = given_frequencies(self.problem, self.sizes, pilot.rng)
        self.heats = designs.heats(wave_vectors, pilot.family)
        self.heats_run = 0
        self.winner: Design | None = None

    def advance(self) -> None:
        """Give the next design its first trial, or decide the present heat."""
        heat = self.heats[0]
        if design := next((design for design in heat if design not in self.tracks), None):
            self.tracks[design] = track = self._enter(design, self.sizes)
            self._advance(design, 1)
            runaway = _RUNAWAY * (10 if design is designs.ADDITIVE else 1)  # its steps are dear, and its grid coarse
            if self._is_within(design, 30) and track.score > runaway:
                self._advance(design, 1)
            while runaway < track.score and self._is_surging(design):
                self._advance(design, 1)
            if track.score < _GRIP:
                self.sizes = track.reviews[-1].sizes
            if track.score < max(runaway, self.pilot.goal(track)) or self._leaves_only_noise(track, 3e-3):
                self.winner = design
            return
        self._second_trials(heat)
        self.heats, self.heats_run = self.heats[1:], self.heats_run + 1
        if self._has_grip(_LOOSE_GRIP) or not self.heats:
            self.winner = self._ranking()[0]

    def _enter(self, design: Design, sizes: dict[str, Size]) -> Track:
        model = designs.build(self.problem, design, sizes, self.pilot.rng)
        try:
            return self.pilot.enter(model)
        except ProblemError:  # as for √u: a residual may be finite only near the fields' means
            designs.quieten(model)
            return self.pilot.enter(model)

    def _second_trials(self, heat: list[Design]) -> None:
        """More rounds for those that are close to the lead."""
        while not self._has_grip() and (design := self._most_hopeful(heat)):
            self._advance(design, 1)
        for margin, places in ((20, 3), (4, 2)):
            close = [d for d in self._ranking()[:places] if self._is_within(d, margin)]
            for design in close if len(close) > 1 else ():
                if design in heat and self._rounds(design) < _MOST_ROUNDS - 1 and not looks_noisy(self.tracks[design]):
                    self._advance(design, 2)

    def _most_hopeful(self, heat: list[Design]) -> Design | None:
        """The best design that is still gaining. A front forms late, so the deep one gets three rounds, and more
        while it is near or is bad only between its points.
        """
        for design in self._ranking():
            scores = [review.score for review in self.tracks[design].reviews]
            is_gaining = len(scores) > 1 and 1.5 * scores[-1] < scores[-2] and design is self._ranking()[0]
            is_near = len(scores) < 3 or self._is_within(design, 10) or self.tracks[design].reviews[-1].lags
            if design in heat and len(scores) < _MOST_ROUNDS and (is_gaining or (design.is_deep and is_near)):
                return design
        return None

    def _is_surging(self, design: Design) -> bool:
        """A leader that gains fast goes on at once, so that a first answer comes early."""
        scores = [review.score for review in self.tracks[design].reviews[-2:]]
        is_fast = 1 < self._rounds(design) < _MOST_ROUNDS and 2.5 * scores[-1] < scores[0]
        return is_fast and design is self._ranking()[0] and scores[-1] > self.pilot.goal(self.tracks[design])

    def _rounds(self, design: Design) -> int:
        return len(self.tracks[design].reviews)

    def _standing(self, design: Design) -> float:
        """The geometric mean of the physics' residual and each misfit, so that one noisy column hides no other."""
        track = self.tracks[design]
        findings = min(track.reviews[-2:], key=lambda review: review.score)
        values = [findings.physics, *(findings.findings[c].relative for c in self.problem.observations)]
        mean = np.exp(np.log(np.fmin(np.maximum(values, 0.1 * track.score + 1e-300), np.inf)).mean())
        # Noise hides small differences, and then the earlier, smoother design is the safer one.
        return float(mean) * (1 + 0.03 * list(self.tracks).index(design))

    def _ranking(self) -> list[Design]:
        return sorted(self.tracks, key=self._standing)

    def _leader(self) -> Track:
        return self.tracks[self._ranking()[0]]

    def _is_within(self, design: Design, margin: float) -> bool:
        return self._standing(design) < margin * self._standing(self._ranking()[0])

    def _has_grip(self, residual: float = _GRIP) -> bool:
        leader = self._leader()
        has_shape = any(r.physics < residual and r.misfit < 0.3 for r in leader.reviews[-2:])
        return has_shape or self._leaves_only_noise(leader, model_error=0.3)

    def _leaves_only_noise(self, track: Track, model_error: float) -> bool:
        """Whether each misfit is noise, or else below `model_error`, so that no other design would do better."""
        findings, model = track.reviews[-1], track.objective.model
        if not (findings.physics < min(findings.misfit, 0.1) and findings.misfit < 0.9 and looks_noisy(track)):
            return False
        return all(
            findings.findings[c].relative < model_error or not Misfit.of(self.problem, model, c).is_structured
            for c in self.problem.observations
        )

    def _advance(self, design: Design, rounds: int) -> None:
        track = self.tracks[design]
        for _ in range(rounds):
            if track.reviews and track.score <= self.pilot.goal(track):
                break
            if designs.rescale(track.objective.model, self.pilot.round(track).sizes):
                track.objective.balance()
        track.objective.release()
