import os

import matplotlib
import pytest
import torch

matplotlib.use("Agg")
torch.set_num_threads(1)  # the tests run two at a time
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(autouse=True)
def seeded_networks_and_closed_figures():
    import matplotlib.pyplot as plt

    torch.manual_seed(0)
    yield
    plt.close("all")
