"""An exported model says nothing of the machine that it was made on."""

import sys
import zipfile
from pathlib import Path

import pytest
import torch

import pinnkit as pk


class Own(torch.nn.Linear):
    def forward(self, x):
        with torch.no_grad():  # this becomes a graph within the graph
            size = self.weight.abs().sum()
        return super().forward(x).tanh() / size


@pytest.mark.parametrize("suffix", ["pt2", "onnx"])
def test_an_export_holds_no_local_path(suffix, tmp_path):
    problem = pk.Problem(pk.Box(x=(0, 1)), "u", [pk.Equation(lambda u_xx: u_xx + 1, points=16), pk.Dirichlet(u=0)])
    pk.solve(problem, Own(1, 1), pk.Adam(1), progress=False).export_model(path := tmp_path / f"u.{suffix}")
    content = path.read_bytes()
    if suffix == "pt2":
        with zipfile.ZipFile(path) as archive:
            content += b"".join(map(archive.read, archive.namelist()))
    folders = [Path(file).parent for file in (pk.__file__, torch.__file__, __file__, path)]
    assert [text for text in (*map(str, folders), sys.prefix, '.py"', '.py\\"') if text.encode() in content] == []
