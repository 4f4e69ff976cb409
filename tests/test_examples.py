"""Every example runs in a quick mode, prints the right numbers and writes its pictures."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NUMBER = r"(-?\d[\d.]*(?:e[-+]?\d+)?)"

HYBRID = r"\ndefault +0\.\d +1 +#"  # the error in the summary's row for the mixed network

# By script: its arguments, and the range of each number that a pattern marks with #.
CHECKS = {
    "burgers": ("", {"Cole-Hopf: #": (0, 1e-3)}),
    "cantilever": ("", {"of the tip: #": (3.828, 3.837)}),
    "cylinder": ("--tolerance 0.05", {"Drag coefficient: #": (5.5, 5.66)}),
    "eigenvalue": ("", {"Eigenvalue: #": (52.63, 52.645)}),
    "half_plane": ("", {"error of k: #%": (0, 5)}),
    "hybrid_advection": ("--share 0.4", {HYBRID: (0, 2e-3)}),
    "hybrid_convection_diffusion": ("--only", {HYBRID: (0, 1e-3)}),
    "hybrid_fit": ("--only", {HYBRID: (0, 0.1)}),
    "hybrid_helmholtz": ("--only", {HYBRID: (0, 0.04)}),
    "hybrid_poisson": ("--only", {HYBRID: (0, 1e-2)}),
    "parametric": ("", {"over all a: #": (0, 1e-3), "at the middle: #": (-3.69, -3.67)}),
    "plane": ("", {"at the origin: #": (1.96, 2.04)}),
    "plane_paper_protocol": ("--share 0.002", {"Loss: #": (1900, 2200), "at first, #": (0, 1900)}),
    "plate_with_hole": ("", {"through the rim: #": (374.4, 375.2)}),
    "poisson_against_classical": (
        "",
        {r"^.*\nPINN +\d+ parameters +\S+ +#": (0, 1e-2), r"26 nodes +\S+ +#": (0, 1e-12)},
    ),
    "recovery_study": ("--vary noise --steps 8", {r"\n(?:MLP|KAN)(?: +\S+){4} +#": (0, 0.03)}),
    "rod": ("", {r"\n  a = #": (0.097, 0.103), "least squares: a = #": (0.097, 0.103)}),
    "rod_classical": ("", {"Chebyshev.*off by #": (0, 1e-6), "6 sines +a = #": (0.097, 0.103)}),
    "ten_dimensions": ("", {r"\nu +#": (0, 1e-2), "true error is #": (0, 1e-2)}),
    "two_materials": ("", {"at the centre: #": (320.2, 320.3)}),
}


def test_every_script_is_checked():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {*CHECKS, "hybrid_study"}


@pytest.mark.parametrize("name", CHECKS)
def test_an_example_prints_its_numbers(name, tmp_path, monkeypatch, capsys):
    (arguments, ranges), script = CHECKS[name], EXAMPLES / f"{name}.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [str(script), *arguments.split()])
    promise = runpy.run_path(str(script), run_name="__main__")["__doc__"]
    printed = capsys.readouterr().out
    for pattern, (low, high) in ranges.items():
        numbers = [float(number) for number in re.findall(pattern.replace("#", NUMBER), printed)]
        assert numbers and all(low <= number <= high for number in numbers), printed
    assert all((tmp_path / picture).exists() for picture in re.findall(r"Writes (\w+\.png)", promise))
