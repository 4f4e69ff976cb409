"""What `solve` says of a keyword that it lacks, and how often its progress bar is drawn."""

import inspect
import io
import itertools
import sys

import pytest
import tqdm.std

import pinnkit as pk

PROBLEM = pk.problems.sine_poisson().problem


@pytest.mark.parametrize(
    ("keyword", "remedy"),
    [
        ("epochs", r"stages=pk\.Adam\(steps="),
        ("iterations", r"stages=pk\.Adam\(steps="),
        ("lr", r"pk\.Adam\(.*lr="),
        ("verbose", "progress="),
        ("tol", "tolerance="),
        ("time_limit", "seconds="),
        ("chekpoint", "Did you mean 'checkpoint'"),
        ("zzz", "on offer are: problem, model"),
    ],
)
def test_an_unknown_keyword_names_the_right_one(keyword, remedy):
    with pytest.raises(TypeError, match=f"'{keyword}'.*{remedy}"):
        pk.solve(PROBLEM, **{keyword: 1})


def test_the_signature_lists_only_real_options():
    kinds = {name: parameter.kind for name, parameter in inspect.signature(pk.solve).parameters.items()}
    assert "seconds" in kinds and inspect.Parameter.VAR_KEYWORD not in kinds.values()


@pytest.mark.parametrize(("reader", "fewest", "most"), [("log", 2, 8), ("terminal", 90, 102), ("notebook", 90, 102)])
def test_a_log_gets_few_bars_and_a_screen_gets_many(reader, fewest, most, monkeypatch):
    stream, clock = io.StringIO(), itertools.count()
    stream.isatty = lambda: reader == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(tqdm.std, "time", lambda: next(clock))  # each look at the clock takes a second
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    if reader != "notebook":
        monkeypatch.delitem(sys.modules, "ipykernel")
    with pk.display.progress_bar(total=100) as bar:
        for _ in range(100):
            bar.update()
    assert fewest <= stream.getvalue().count("/100") <= most and "100/100" in stream.getvalue()
