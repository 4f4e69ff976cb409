"""A run that is broken off anywhere ends where the unbroken one does."""

import math
import os
import shutil
import subprocess
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.optim.lr_scheduler import LambdaLR, MultiStepLR

import pinnkit as pk
from pinnkit.io import checkpoint, container
from pinnkit.nn import HPKM, KAN, MLP
from pinnkit.training import clock

THREE_ROUNDS = pk.GaussNewton(30)


def oscillator(stiffness=9.0, end=1.0, **options):
    terms = [pk.Equation(lambda u, u_tt: u_tt + stiffness * u, **options), pk.Initial(u=1, u_t=0)]
    return pk.Problem(pk.Box(t=(0, end)), "u", terms)


def decay(seed=0):
    t = np.linspace(0, 2, 40)
    readings = np.exp(-1.3 * t) + 0.02 * np.random.default_rng(seed).standard_normal(40)
    terms = [pk.Equation(lambda u, u_t, a: u_t + a * u), pk.Observations({"t": t, "u": readings})]
    return pk.Problem(pk.Box(t=(0, 2)), "u", terms, {"a": pk.Unknown(1.0)})


class Steepening(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(1 + torch.rand(()))

    def forward(self, x):
        return torch.tanh(self.slope * x)


def solve(problem=None, model=None, stages=THREE_ROUNDS, **options):
    return pk.solve(problem or oscillator(), model or MLP([1, 4, 1]), stages, progress=False, **options)


def trace(solution):
    """All of a result that does not depend on the clock."""
    steps = [{name: value for name, value in step.items() if name != "seconds"} for step in solution.history]
    values = solution.predict(t=np.linspace(0, 1, 7))["u"].tolist()
    return values, steps, solution.status, {name: (e.value, e.std) for name, e in solution.unknowns.items()}


def after(rounds, answer):
    calls = []
    return lambda _: calls.append(0) or (len(calls) == rounds and answer())


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def short_rounds_each_followed_by_a_write(monkeypatch):
    monkeypatch.setattr(checkpoint, "_TRAINING_PER_WRITE", 0)
    for stage in (pk.Adam, pk.LBFGS):
        monkeypatch.setattr(stage, "round_steps", 10)


def every_stage():
    adam = pk.Adam(30, 1e-2, lambda optimiser: MultiStepLR(optimiser, [5, 25]))
    stages = [adam, pk.LBFGS(15, precondition=False), pk.RefineGrid(5), pk.GaussNewton(12), pk.LBFGS(5)]
    model = HPKM(MLP([1, 3, 1]), KAN([1, 1], 3), learn_xi=True)
    return {"problem": oscillator(points=24), "model": model, "stages": stages}


RUNS = {
    "every stage": every_stage,
    "default": lambda: {"problem": oscillator(400.0), "tolerance": 1e-15, "callbacks": lambda s: len(s.history) >= 60},
    "noisy readings": lambda: {"problem": decay()},
    "own module": lambda: {
        "problem": oscillator(),
        "model": MLP([1, 3, 1], Steepening()),
        "stages": pk.GaussNewton(12),
    },
    "windows by stages": lambda: {
        "problem": oscillator(points=24, sampler=pk.sampling.Uniform(redraw=3)),
        "model": MLP([1, 4, 1]),
        "stages": pk.GaussNewton(12),
        "windows": 2,
        "dtype": torch.float32,
    },
    "adaptive windows": lambda: {
        "problem": oscillator(60.0),
        "strategy": pk.Strategy([pk.strategy.Network(("sine", "tanh"), 2.0, 40), pk.strategy.TimeWindows()]),
        "tolerance": 1e-4,
    },
    "default windows": lambda: {"problem": oscillator(), "windows": 2, "tolerance": 1e-5},
}


@pytest.mark.parametrize("run", RUNS)
def test_a_run_goes_on_bit_for_bit_from_its_checkpoints(run, tmp_path, monkeypatch):
    copies, write = [], container.write
    with monkeypatch.context() as patch, warnings.catch_warnings(action="error", category=UserWarning):
        patch.setattr(
            container, "write", lambda path, content: (write(path, content), copies.append(path.read_bytes()))
        )
        unbroken = trace(pk.solve(**RUNS[run](), progress=False, checkpoint=tmp_path / "whole.pk"))
    assert len(copies) >= 3
    for index in range(0, len(copies) - 1, 1 if run == "every stage" else len(copies) // 2):
        (path := tmp_path / f"{index}.pk").write_bytes(copies[index])
        # The model has other random weights each time, as it would in a new process.
        assert trace(pk.solve(**RUNS[run](), progress=False, checkpoint=path)) == unbroken, index


KILLER = """
import os, random, signal, sys, time
from pathlib import Path
import torch, pinnkit as pk
from pinnkit.io import checkpoint

torch.set_num_threads(1)
checkpoint._TRAINING_PER_WRITE = 0
problem = pk.Problem(pk.Box(t=(0, 1)), "u", [pk.Equation(lambda u, u_t: u_t + u, points=16), pk.Initial(u=1)])
schedule = lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.5)
stages = [pk.Adam(5, schedule=schedule), pk.LBFGS(3, precondition=False), pk.GaussNewton(1)] * 12

def solve(path):
    torch.manual_seed(0)
    return pk.solve(problem, pk.nn.MLP([1, 3, 1]), stages, checkpoint=path, progress=False)

path, sync, moments = Path(sys.argv[1], "killed", "run.pk"), os.fsync, random.Random(0)
unbroken, steps, drafts = solve(Path(sys.argv[1], "whole.pk")), [], []
for kill in range(20):
    hear, tell = os.pipe()
    if (child := os.fork()) == 0:
        writes = []
        def announce(descriptor):  # a draft is open now
            writes.append(descriptor)
            if len(writes) == 2:
                os.write(tell, b".")
                time.sleep(60 * (kill % 3 == 0))
            if len(writes) == 4:  # however slow the killer is, it finds the run unfinished
                time.sleep(60)
            sync(descriptor)
        os.fsync = announce
        try:
            solve(path)
        finally:
            os._exit(1)
    os.close(tell)
    os.read(hear, 1)
    time.sleep(moments.uniform(0, 0.04))
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    steps.append(len(pk.load(path).history))
    drafts.append(len(os.listdir(path.parent)) - 1)
resumed = solve(path)
print(steps, drafts)
assert steps == sorted(steps) and len(set(steps)) > 10 and steps[-1] < len(unbroken.history)
assert max(drafts) == 1 and sum(drafts) >= 7 and os.listdir(path.parent) == ["run.pk"]
assert resumed.history["loss"].tolist() == unbroken.history["loss"].tolist()
assert all(map(torch.equal, resumed.model.parameters(), unbroken.model.parameters()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_run_that_is_killed_twenty_times_ends_as_the_unbroken_one(tmp_path):
    subprocess.run([sys.executable, "-c", KILLER, tmp_path], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


@pytest.mark.parametrize(("answer", "reason"), [(interrupt, "interrupted"), (lambda: True, "stopped")])
def test_a_run_that_was_broken_off_is_saved_and_goes_on(answer, reason, tmp_path):
    model, path = MLP([1, 4, 1]), tmp_path / "run.pk"
    broken = solve(model=model, checkpoint=path, callbacks=[after(3, answer)])
    assert broken.status.reason == reason and trace(pk.load(path)) == trace(broken)
    seen = []
    resumed = solve(checkpoint=path, callbacks=[lambda solution: seen.append(len(solution.history))])
    assert trace(resumed) == trace(solve(model=model)) and seen == [20, 30, 30]
    assert (np.diff(resumed.history["seconds"]) > 0).all()


def test_a_run_that_was_broken_off_at_once_starts_as_it_did(tmp_path):
    options = {"problem": oscillator(), "model": "mlp", "tolerance": 1e-3, "progress": False}
    assert not pk.solve(**options, checkpoint=tmp_path / "run.pk", callbacks=lambda _: True).history
    assert trace(pk.solve(**options, checkpoint=tmp_path / "run.pk")) == trace(pk.solve(**options))


def test_each_call_gets_its_own_seconds(tmp_path, monkeypatch):
    hours, model, calls = [], MLP([1, 4, 1]), []
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: time.perf_counter() + 3600 * len(hours)))
    for _ in range(3):
        hours.clear()
        calls.append(solve(model=model, seconds=5000, checkpoint=tmp_path / "run.pk", callbacks=hours.append))
    assert [(len(call.history), call.status.reason) for call in calls[:2]] == [(10, "time limit"), (30, "converged")]
    assert trace(calls[2]) == trace(solve(model=model))


def test_a_finished_checkpoint_returns_at_once(tmp_path):
    finished, path = solve(decay(), checkpoint=tmp_path / "run.pk"), tmp_path / "run.pk"
    written = path.stat().st_mtime_ns
    again = solve(decay(), checkpoint=path, callbacks=[lambda _: pytest.fail("It trained again.")])
    assert trace(again) == trace(finished) == trace(pk.load(path)) and path.stat().st_mtime_ns == written


def scheduled(power):
    return pk.Adam(3, schedule=lambda optimiser: LambdaLR(optimiser, lambda step: (1 + step) ** -power))


@pytest.mark.parametrize(
    ("first", "second", "part"),
    [
        ({}, {"problem": oscillator(9.0001)}, "problem"),
        ({}, {"problem": oscillator(end=2)}, "problem"),
        ({"problem": decay(0)}, {"problem": decay(1)}, "problem"),
        ({}, {"model": MLP([1, 5, 1])}, "model"),
        ({"model": KAN([1, 1])}, {"model": KAN([1, 1], smoothness=1e-3)}, "model"),
        ({}, {"seed": 1}, "settings"),
        ({"stages": scheduled(1)}, {"stages": scheduled(2)}, "settings"),
    ],
)
def test_the_checkpoint_of_another_run_is_refused_and_left_intact(first, second, part, tmp_path):
    options = {"stages": pk.Adam(1), "checkpoint": tmp_path / "run.pk"}
    solve(**options | first)
    before = options["checkpoint"].read_bytes()
    with pytest.raises(pk.FileError, match=f"differs in its {part}\\. "):
        solve(**options | second)
    assert options["checkpoint"].read_bytes() == before


def test_a_foreign_file_or_an_unwritable_path_is_refused_before_training(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes")
    solve(stages=pk.Adam(1)).save(tmp_path / "saved.pk")
    for path, error in ((notes, pk.FileError), (tmp_path / "saved.pk", pk.FileError), (notes / "run.pk", OSError)):
        with pytest.raises(error, match=r"left as it is|cannot be written"):
            solve(checkpoint=path, callbacks=[lambda _: pytest.fail("It trained.")])
    assert notes.read_text() == "my notes"


def test_a_write_that_fails_does_not_lose_the_run(tmp_path):
    def block_the_folder():
        shutil.rmtree(tmp_path / "folder")
        (tmp_path / "folder").touch()

    model = MLP([1, 4, 1])
    with pytest.warns(UserWarning, match="could not be written") as caught:
        solution = solve(model=model, checkpoint=tmp_path / "folder/run.pk", callbacks=[after(2, block_the_folder)])
    assert trace(solution) == trace(solve(model=model)) and len(caught) == 1


def test_another_version_goes_on_from_the_saved_model(tmp_path, monkeypatch):
    stopped = solve(checkpoint=tmp_path / "run.pk", callbacks=[after(3, lambda: True)])
    monkeypatch.setattr(checkpoint, "source_digest", lambda: "later")
    with pytest.warns(UserWarning, match="another version"):
        resumed = solve(checkpoint=tmp_path / "run.pk")
    assert trace(resumed) == trace(solve(model=stopped.model))


def test_a_running_checkpoint_opens_without_the_uncertainty(tmp_path):
    seen, path = [], tmp_path / "run.pk"
    solve(
        decay(),
        checkpoint=path,
        callbacks=[after(3, lambda: seen.extend([pk.load(path), pk.load(path, problem=decay())]))],
    )
    assert seen[0].status.reason == "running" and math.isnan(seen[0].unknowns["a"].std)
    assert "problem=" in seen[0].summary() and 0 < seen[1].unknowns["a"].std < 0.1


def test_a_state_holds_plain_data_alone(tmp_path):
    solve(checkpoint=(path := tmp_path / "run.pk"), callbacks=[after(3, lambda: True)])
    document = container.read(path)
    document["checkpoint"]["state"] = {"pathlib.Path": ["."]}
    container.write(path, document)
    with pytest.raises(pk.FileError, match=r"damaged.*pathlib"):
        solve(checkpoint=path)


def test_callbacks_see_each_round_and_only_true_stops():
    seen = []
    solve(callbacks=[lambda _: 17, lambda solution: seen.append((len(solution.history), solution.status.reason))])
    assert [steps for steps, _ in seen] == [0, 10, 20, 30, 30]
    assert [reason == "running" for _, reason in seen] == [True] * 4 + [False]
    assert len(solve(callbacks=lambda solution: len(solution.history) >= 10).history) == 10
    with pytest.raises(TypeError, match="callbacks="):
        solve(callbacks=["log"])
