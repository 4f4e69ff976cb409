"""Writes the files of the installed pinnkit's format beside itself: python tests/data/write.py."""

import json
from pathlib import Path

import numpy as np
import torch

import pinnkit as pk
from pinnkit.io.container import VERSION

AT = {"x": [0.1, 0.6], "t": [0.2, 0.9]}


def problem(source=0.5):
    x, t = np.linspace(0, 1, 12), np.linspace(0, 1, 12) ** 2
    terms = [
        pk.Equation(lambda u, u_t, u_x, a: u_t + a * u_x + source * torch.sin(u), points=30),
        pk.Initial(u=lambda x: np.sin(2 * np.pi * x), points=10),
        pk.Periodic("x", points=10),
        pk.Observations({"x": x, "t": t, "u": np.round(np.sin(2 * np.pi * (x - t)), 2)}, sigma=0.1),
    ]
    return pk.Problem(pk.Box(x=(0, 1), t=(0, 1)), "u", terms, {"a": pk.Unknown(0.8)})


def solve(checkpoint, stated=None, **options):
    torch.manual_seed(0)
    model, stages = pk.nn.MLP([2, 3, 1]), pk.GaussNewton(15)
    return pk.solve(stated or problem(), model, stages, checkpoint=checkpoint, progress=False, **options)


if __name__ == "__main__":
    folder = Path(__file__).parent
    paths = {kind: folder / f"format_{VERSION}_{kind}.pk" for kind in ("solution", "finished", "unfinished")}
    for path in paths.values():
        path.unlink(missing_ok=True)
    whole = solve(paths["finished"])
    whole.save(paths["solution"])
    part = solve(paths["unfinished"], callbacks=lambda so_far: len(so_far.history) > 0)
    expected = {
        kind: {"u": own.predict(**AT)["u"].tolist(), "a": own.unknowns["a"].value, "steps": len(own.history)}
        for kind, own in zip(paths, (whole, whole, part), strict=True)
    }
    (folder / f"format_{VERSION}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
