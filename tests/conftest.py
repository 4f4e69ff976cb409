import os
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest
import torch

matplotlib.use("Agg")
torch.set_num_threads(1)  # each core runs tests of its own
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
sys.path.append(str(Path(__file__).parent))  # for mock_device, which pytest's import mode would not find


@pytest.fixture(autouse=True)
def seeded_networks_and_closed_figures():
    import matplotlib.pyplot as plt

    torch.manual_seed(0)
    yield
    plt.close("all")


@pytest.fixture(params=["mock", "cuda"])
def device(request):
    """Makes "cuda" a device, by a mock and then by a GPU. `with device.syncs() as found` lists the host's waits."""
    from mock_device import MockCuda, RealCuda

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    with (MockCuda() if request.param == "mock" else RealCuda()).installed() as installed:
        yield installed


@pytest.fixture
def small_networks(monkeypatch):
    """For tests of what surrounds training: the network of `stages=` is tiny, so that its verdict is quick."""
    from pinnkit.model.designs import GENERAL

    for family, design in GENERAL.items():
        monkeypatch.setitem(GENERAL, family, replace(design, size=60))
