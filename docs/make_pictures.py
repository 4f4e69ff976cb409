"""Redraw the manual's pictures from the examples and from the code on its pages."""

import contextlib
import re
import runpy
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import pinnkit as pk

DOCS = Path(__file__).resolve().parent
EXAMPLES = DOCS.parent / "examples"
SCRIPTS = ["burgers", "plate_with_hole", "cylinder", "cantilever", "two_materials", "eigenvalue", "parametric"]
SCRIPTS += ["rod", "half_plane"]
DPI = 72


def keep(file, name):
    """With a palette of 256 colours, which makes the file several times smaller."""
    with Image.open(file) as image:
        size = [round(side * DPI / image.info["dpi"][0]) for side in image.size]
        small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    palette = small.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE)
    palette.save(DOCS / "pictures" / f"{name}.png", optimize=True)
    plt.close("all")


def keep_figure(name):
    plt.savefig("figure.png", dpi=2 * DPI)
    keep("figure.png", name)


def run_example(name):
    sys.argv = [name]
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def run_page(page):
    """A picture that directly follows a block of code shows the figure that the block drew last."""
    text, names = (DOCS / f"{page}.md").read_text(encoding="utf-8"), {}
    for code, picture in re.findall(r"```python\n(.*?)```\s*(?:!\[[^]]*\]\(pictures/(\w+)\.png\))?", text, re.DOTALL):
        exec(code, names)
        if picture:
            keep_figure(picture)


def main():
    sys.path.insert(0, str(EXAMPLES))
    for name in SCRIPTS:
        run_example(name)
        keep(f"{name}.png", name)
    run_example("hybrid_helmholtz")
    keep("hybrid_helmholtz/solutions.png", "hybrid_solutions")
    for page in ("tutorial", "geometry", "plots", "pieces"):
        run_page(page)
    terms = [pk.Equation(lambda lap_u, z: lap_u + 10 * (1 + z)), pk.Dirichlet(u=0)]
    pk.plot.slices(pk.solve(pk.Problem(pk.Ball() - pk.Ball(radius=0.4), ["u"], terms), tolerance=1e-2))
    keep_figure("plots_slices")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
