"""The solutions and checkpoints of every format version open whole. tests/data/write.py wrote them."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import pinnkit as pk
from pinnkit.io.container import VERSION

DATA = Path(__file__).parent / "data"
WRITER = SimpleNamespace(**runpy.run_path(str(DATA / "write.py")))
every_version = pytest.mark.parametrize("version", range(1, VERSION + 1))


def assert_is_as_written(solution, version, kind):
    expected = json.loads((DATA / f"format_{version}.json").read_text(encoding="utf-8"))[kind]
    assert solution.predict(**WRITER.AT)["u"] == pytest.approx(expected["u"], rel=1e-13)
    assert (solution.unknowns["a"].value, len(solution.history)) == (expected["a"], expected["steps"])


@every_version
@pytest.mark.parametrize("kind", ["solution", "finished", "unfinished"])
@pytest.mark.filterwarnings("error:problem=")
def test_a_file_opens_with_and_without_its_problem_and_is_saved_again(version, kind, tmp_path):
    for problem in (None, WRITER.problem()):
        loaded = pk.load(DATA / f"format_{version}_{kind}.pk", problem=problem)
        assert_is_as_written(loaded, version, kind)
        loaded.save(tmp_path / "again.pk")
        assert_is_as_written(pk.load(tmp_path / "again.pk", problem=WRITER.problem()), version, kind)
        if problem or version > 1:
            assert loaded.predict(x=1.25, t=0.5) == loaded.predict(x=0.25, t=0.5)


@every_version
@pytest.mark.filterwarnings("ignore:.*another version of pinnkit")
def test_a_checkpoint_is_taken_up_by_its_own_problem_only(version, tmp_path):
    done, begun = (shutil.copy(DATA / f"format_{version}_{kind}.pk", tmp_path) for kind in ("finished", "unfinished"))
    with pytest.raises(pk.FileError, match="differs in its problem"):
        WRITER.solve(begun, WRITER.problem(0.6))
    assert_is_as_written(WRITER.solve(done), version, "finished")
    assert WRITER.solve(begun).status.reason == "finished"


def test_another_problem_draws_a_warning_from_format_1_and_is_refused_by_format_2():
    with pytest.warns(UserWarning, match="does not give the residuals"):
        pk.load(DATA / "format_1_solution.pk", problem=WRITER.problem(0.6))
    with pytest.raises(pk.FileError, match="another problem"):
        pk.load(DATA / "format_2_solution.pk", problem=WRITER.problem(0.6))
