import matplotlib
import pytest
import torch

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def seeded_networks_and_closed_figures():
    import matplotlib.pyplot as plt

    torch.manual_seed(0)
    yield
    plt.close("all")
