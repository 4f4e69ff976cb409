"""The tutorial notebooks run without a warning, and reach the numbers that they speak of."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "docs" / "notebooks"

# By notebook: how many pictures it shows, and a last cell to run.
CHECKS = {
    "forward_and_hybrid": (
        5,
        """
        assert solution.converged and error < 5e-3, error
        assert case.error(hybrid) < 1e-3, case.error(hybrid)
        assert len(sweep) == 3 and sweep.best["error"] < 0.05, sweep
        """,
    ),
    "inverse_and_unbounded": (
        4,
        """
        a, m = solution.unknowns["a"], cooling.unknowns["m"]
        assert abs(a.value - 0.1) < 3 * a.std < 0.005, a
        assert abs(m.value - 8) < 3 * m.std < 0.3, m
        assert abs(cooling.predict(x=5)["T"] - 20) < 0.1
        assert case.error(medium, "k") < 0.03
        """,
    ),
    "your_own_pde": (
        3,
        """
        assert report.ok, report
        assert abs(inflow / used - 1) < 0.01, (inflow, used)
        assert not doubtful.ok and not doubtful.unique, doubtful
        """,
    ),
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_reaches_its_numbers(path, tmp_path, monkeypatch):
    notebook, (pictures, checks) = nbformat.read(path, as_version=4), CHECKS[path.stem]
    assert not any(cell.get("outputs") for cell in notebook.cells), "Clear the outputs before you commit a notebook."
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that the kernel shows its figures inline
    NotebookClient(notebook, timeout=300).execute(cwd=str(tmp_path))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "Warning" not in "".join(output.get("text", "") for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == pictures
    assert not list(tmp_path.iterdir())
