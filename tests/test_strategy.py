"""The scheduler's rule, each candidate alone, and strategies that are read, edited, saved and run again."""

import math
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tqdm import tqdm

import pinnkit as pk
from pinnkit.optim import ALONE
from pinnkit.strategy import CANDIDATES, Candidate, FitNoise, GivenModel, MorePoints, Network, TimeWindows, Widen
from pinnkit.strategy.automatic import scheduler_for
from pinnkit.strategy.search import work_to_gain
from pinnkit.training import Clock, Goal, Request

X = np.linspace(0, 1, 41)
SMALL = Network(("sine",), 2.0, 20)


def waves(count=1.0):
    k = np.pi * count
    terms = [pk.Equation(lambda x, u, u_xx: u_xx + k**2 * (1 + x**2) * u), pk.Dirichlet(u=lambda x: 1 - x / 2)]
    return pk.Problem(pk.Box(x=(0, 0.9)), "u", terms)


def decay(noise=0.0):
    readings = np.exp(-1.3 * X) + noise * np.random.default_rng(0).standard_normal(len(X))
    terms = [pk.Equation(lambda u, u_t: u_t + 1.3 * u), pk.Observations({"t": X, "u": readings})]
    return pk.Problem(pk.Box(t=(0, 1)), "u", terms)


def oscillator(end=6.0):
    return pk.Problem(pk.Box(t=(0, end)), "u", [pk.Equation(lambda u, u_tt: u_tt + u), pk.Initial(u=1, u_t=0)])


def solve(problem, *arguments, **options):
    return pk.solve(problem, *arguments, progress=False, **options)


def scheduler(problem, *moves, candidates=(), rounds=0, model=None, **options):
    request = Request.of(problem, model, strategy=pk.Strategy(moves, candidates), **options)
    search = scheduler_for(request, Clock(None, tqdm(disable=True), ALONE))
    for _ in range(rounds):
        search.advance()
    return search


class Scripted:
    """A contender whose residual falls by a fixed `gain` in each round of unit work."""

    is_unfinished = False

    def __init__(self, residual, gain):
        self.residual, self.gain, self.rounds = residual, gain, 0

    def forecast(self, target):
        return math.log(self.residual / target) / math.log(self.gain) if self.gain > 1 else math.inf

    def effort(self):
        return self.rounds, float(self.rounds), 0

    def advance(self, goal):
        self.residual, self.rounds = self.residual / self.gain, self.rounds + 1

    def inner_decisions(self):
        return []

    def meets(self, goal):
        return self.residual <= goal


@dataclass(frozen=True)
class Offer(Candidate):
    price: float
    residual: float
    gain: float

    def forecast(self, search):
        return math.inf if any(own.moves[0].price == self.price for own in search.contenders) else self.price

    def apply(self, search):
        return Scripted(self.residual, self.gain)


def run(*offers, tolerance=1e-6):
    search = scheduler(waves(), candidates=offers, tolerance=tolerance)
    while (stop := search.advance()) is None:
        pass
    return stop, [(own.trial, own.steps) for own in search.decisions]


def test_a_fast_leader_keeps_every_round():
    stop, rounds = run(Offer(0, 1, 11), Offer(0.5, 1, 100))
    assert stop.reason == "converged" and rounds == [(1, 6)]


def test_a_slow_leader_gives_way_to_a_cheaper_forecast():
    assert run(Offer(0, 1e-2, 1.5), Offer(0.5, 1, 110))[1] == [(1, 1), (2, 3)]


def test_a_faster_contender_that_is_far_behind_waits():
    assert run(Offer(0, 1e-5, 1.9), Offer(0.5, 1, 3))[1] == [(1, 4), (2, 1)]


def test_the_search_ends_when_nothing_is_worth_its_work():
    stop, rounds = run(Offer(0, 1, 1), Offer(3, 1, 1), Offer(50, 1, 100))
    assert stop.reason == "stalled" and rounds == [(1, 1), (2, 1)]


def test_the_default_effort_ends_a_slow_descent():
    stop, rounds = run(Offer(0, 1, 1.2), tolerance=1e-12)
    assert stop.reason == "time limit" and rounds == [(1, 121)]


def test_a_forecast_recovers_a_power_law():
    rng = np.random.default_rng(0)
    for slope, work, factor in rng.uniform(1.1, 5, (20, 3)):
        assert ((work + work_to_gain(factor, slope, work)) / work) ** slope == pytest.approx(factor)
    assert work_to_gain(2, 0, 1) == math.inf


def test_the_goal_loosens_with_work_and_tightens_only_while_that_helps():
    free, stated = Request.of(waves()), Request.of(waves(), tolerance=1e-3)
    assert Goal().after(1, free) == 1e-10 < Goal().after(10, free) < Goal().after(100, free) == 1e-4
    tighter = Goal().tightened(1e-3, shortfall=10)
    assert Goal().after(1, stated) == 1e-3 and tighter.after(1, stated) < 1e-4
    assert tighter.tightened(1e-5, shortfall=9) is tighter
    assert Goal().tightened(1e-3, shortfall=1e6).tightened(1e-5, shortfall=1e6).ceiling == pytest.approx(1e-7)


def test_widening_keeps_the_fields_and_stops_at_its_limit():
    search = scheduler(waves(0.5), SMALL, rounds=2)
    leader, points = search.leader, search.leader.objective.model.tensor(X[:, None])
    before, size = leader.objective.model(points), leader.objective.size
    assert Widen().forecast(search) < math.inf == Widen(most=size).forecast(search)
    Widen(2.0).apply(search)
    assert 1.8 * size < leader.objective.size < 2.2 * size
    np.testing.assert_allclose(leader.objective.model(points).detach(), before.detach(), atol=1e-12)


def test_more_points_are_offered_only_to_an_overfitted_model():
    search = scheduler(waves(3), SMALL, rounds=2)
    assert MorePoints().forecast(search) == math.inf
    search = scheduler(waves(3), Network(("sine",), 9.0, 100))
    search.advance()
    search.leader.resize(6)
    for _ in range(2):
        search.leader.advance(0)
    height = search.leader.objective.height
    assert MorePoints().forecast(search) < search.leader.round_work
    assert MorePoints().apply(search).objective.height > height


def test_noise_is_fitted_only_where_there_is_some():
    exact, noisy = (scheduler(decay(noise), SMALL, rounds=3) for noise in (0, 0.02))
    assert FitNoise().forecast(exact) == math.inf and FitNoise().forecast(noisy) == 0
    (sigma,) = FitNoise().apply(noisy).objective.weighting.sigma.values()
    assert sigma == pytest.approx(0.02, rel=0.5)


def test_windows_are_offered_only_to_an_evolution_that_is_free_to_have_them():
    assert TimeWindows().forecast(scheduler(oscillator(), SMALL, rounds=2)) < math.inf
    assert TimeWindows().forecast(scheduler(oscillator(), SMALL, rounds=2, windows=1)) == math.inf
    assert TimeWindows().forecast(scheduler(waves(), SMALL, rounds=2)) == math.inf


def test_the_tuned_design_goes_first_only_if_the_data_are_mainly_fine_waves():
    def first(source):
        terms = [pk.Equation(lambda u_xx, x: u_xx - source(x)), pk.Dirichlet(u=0)]
        return Network.defaults(scheduler(pk.Problem(pk.Box(x=(0, 1)), "u", terms)))[0]

    assert first(lambda x: (90 * x).sin()).tuned and not first(lambda x: (-200 * (x - 0.5) ** 2).exp()).tuned


@pytest.fixture(scope="module")
def searched():
    strategy = pk.Strategy(candidates=[Network(("sigmoid",), 0.1, 8), Network(("sine",), 9.0, 20), Widen, MorePoints])
    return solve(waves(3), strategy=strategy, tolerance=1e-7)


def test_the_decisions_show_the_trials_that_lost(searched):
    decisions = searched.decisions
    lost, chosen = ([own for own in decisions if own.chosen == kept] for kept in (False, True))
    assert "sigmoid" in lost[0].move and lost[0].residual > 1e3 * chosen[-1].residual
    assert sum(own.steps for own in chosen) == len(searched.history) and chosen[-1].move == "Widen()"
    assert len(repr(decisions).splitlines()) == 1 + len(decisions) and "lost" in decisions._repr_html_()


def test_a_strategy_runs_again_with_no_search_to_the_same_model(searched):
    again = solve(waves(3), strategy=searched.strategy, tolerance=1e-7)
    assert all(own.chosen and own.reason == "given" for own in again.decisions)
    assert again.predict(x=X[:30])["u"].tolist() == searched.predict(x=X[:30])["u"].tolist()
    assert eval(repr(searched.strategy), vars(pk.strategy) | {"Strategy": pk.Strategy}) == searched.strategy


def test_a_strategy_can_be_edited(searched):
    strategy = searched.strategy
    strategy.moves = [replace(strategy.moves[0], size=100)]
    edited = solve(waves(3), strategy=strategy, tolerance=1e-5)
    assert edited.converged and edited.history[0]["parameters"] > 3 * searched.history[0]["parameters"]
    assert searched.strategy != strategy


def test_decisions_and_strategy_are_saved(searched, tmp_path):
    searched.save(tmp_path / "a.pk")
    pk.load(tmp_path / "a.pk").save(tmp_path / "b.pk")
    loaded = pk.load(tmp_path / "b.pk")
    assert loaded.decisions == searched.decisions and loaded.strategy == searched.strategy


def test_time_windows_run_again_and_are_saved(tmp_path):
    first = solve(oscillator(), strategy=pk.Strategy([TimeWindows()], [SMALL, Widen]), tolerance=1e-5)
    first.save(tmp_path / "a.pk")
    again = solve(oscillator(), strategy=pk.load(tmp_path / "a.pk").strategy, tolerance=1e-5)
    assert len(first.windows) > 1 and again.windows == first.windows
    assert {own.window for own in first.decisions if own.chosen} == {None, *first.windows}
    assert again.predict(t=6)["u"] == first.predict(t=6)["u"] == pytest.approx(np.cos(6), abs=1e-4)


def test_a_model_of_the_users_own_says_that_it_keeps_its_size_and_can_be_told_to_grow():
    model = pk.nn.MLP([1, 2, 1], "sine")
    kept = solve(waves(1.3), pk.nn.MLP([1, 1, 1]))
    assert "not widened" in kept.status and "pk.strategy.Widen()" in " ".join(kept.decisions.notes)
    grown = solve(waves(1.3), model, strategy=pk.Strategy([GivenModel(), Widen(3.0)], []), tolerance=1e-6)
    assert grown.converged and grown.network.widths == [1, 6, 1] and model.widths == [1, 2, 1]


def test_stages_say_that_they_fit_no_noise():
    solution = solve(decay(0.02), stages=pk.GaussNewton(2))
    assert "fits no noise" in solution.status and "not widened" in solution.decisions.notes[-1]
    assert solution.strategy is None


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"strategy": "fast"}, TypeError, "pk.Strategy"),
        ({"strategy": pk.Strategy([Widen])}, TypeError, "holds moves"),
        ({"strategy": pk.Strategy([Widen()])}, ValueError, "before it"),
        ({"strategy": pk.Strategy([], [])}, ValueError, "makes no model"),
        ({"strategy": pk.Strategy([GivenModel()])}, ValueError, "model= again"),
        ({"strategy": pk.Strategy([TimeWindows((3.0, 2.0))])}, ValueError, "ends that rise"),
        ({"strategy": pk.Strategy([SMALL]), "model": pk.nn.MLP([1, 1])}, ValueError, "model= rules out"),
        ({"strategy": pk.Strategy([SMALL]), "model": "kan"}, ValueError, "another kind"),
        ({"strategy": pk.Strategy([TimeWindows((3.0, 6.0))]), "windows": 1}, ValueError, "windows=1"),
        ({"strategy": pk.Strategy([TimeWindows(moves=(SMALL,))])}, TypeError, "for each window"),
        ({"strategy": pk.Strategy([SMALL, FitNoise()])}, ValueError, "no readings"),
        ({"strategy": pk.Strategy([SMALL, Widen(0.5)])}, ValueError, "factor= needs a number above 1"),
        ({"strategy": pk.Strategy([replace(SMALL, rounds=1.5)])}, ValueError, "rounds= needs a whole number"),
        ({"strategy": pk.Strategy(SMALL)}, TypeError, "two lists"),
        ({"strategy": pk.Strategy([SMALL]), "stages": pk.Adam()}, ValueError, "both say"),
    ],
)
def test_a_strategy_that_cannot_run_is_refused(options, error, text):
    with pytest.raises(error, match=text):
        solve(oscillator(), **options)


def test_a_saved_move_whose_class_is_missing_opens_and_cannot_run(tmp_path):
    @dataclass(frozen=True)
    class Own(Network):
        pass

    solve(waves(), strategy=pk.Strategy([Own(("sine",))], []), tolerance=1e-2).save(tmp_path / "a.pk")
    Own.__name__ = "Renamed"
    with pytest.raises(ValueError, match="has a move Own"):
        solve(waves(), strategy=pk.load(tmp_path / "a.pk").strategy)
    assert pk.Strategy().candidates == list(CANDIDATES)


class Wavelets(torch.nn.Module):
    def __init__(self, inputs, width, outputs):
        super().__init__()
        self.first, self.last = torch.nn.Linear(inputs, width), torch.nn.Linear(width, outputs)

    def forward(self, x):
        return self.last((z := self.first(x)).sin() * (-z * z).exp())


@dataclass(frozen=True)
class Gabor(pk.strategy.NewModel):
    width: int = 6

    def network(self, inputs, outputs):
        return Wavelets(inputs, self.width, outputs)


def test_a_new_model_of_the_users_is_seeded_resumed_loaded_and_run_again(tmp_path):
    options, path = {"strategy": pk.Strategy(candidates=[Gabor]), "tolerance": 1e-4}, tmp_path / "run.pk"
    state, whole = torch.get_rng_state(), solve(waves(0.5), **options)
    assert torch.equal(state, torch.get_rng_state()) and len(whole.history) > 10
    torch.manual_seed(1)
    solve(waves(0.5), **options, checkpoint=path, callbacks=lambda so_far: len(so_far.history) > 10)
    resumed = solve(waves(0.5), **options, checkpoint=path)
    again = solve(waves(0.5), strategy=pk.load(path).strategy, tolerance=1e-4)
    assert whole.predict(x=0.4) == resumed.predict(x=0.4) == pk.load(path).predict(x=0.4) == again.predict(x=0.4)
    given = solve(waves(0.5), pk.nn.MLP([1, 6, 1]), **options)
    assert [own.move for own in given.decisions] == ["GivenModel()"]


def test_a_class_named_like_a_candidate_disturbs_nothing(searched, tmp_path):
    searched.save(tmp_path / "a.pk")
    namesake = type("Widen", (Widen,), {})
    assert solve(waves(0.5), tolerance=1e-2).converged and pk.load(tmp_path / "a.pk").strategy == searched.strategy
    assert namesake not in CANDIDATES


def test_a_sweep_takes_a_strategy():
    sweep = pk.studies.sweep(waves(0.5), ([1, 3, 1], [1, 1]), xi=[0], strategy=pk.Strategy([], []), tolerance=1e-2)
    assert sweep.solution(xi=0, seed=0).strategy.moves[0].rounds >= 1


def test_a_new_candidate_is_one_new_file(tmp_path):
    copy = shutil.copytree(Path(pk.__file__).parent, tmp_path / "pinnkit")
    source = (copy / "strategy/candidates/more_points.py").read_text(encoding="utf-8")
    (copy / "strategy/candidates/new.py").write_text(source.replace("MorePoints", "New"), encoding="utf-8")
    code = "import pinnkit as pk; assert pk.strategy.New in pk.Strategy().candidates"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
