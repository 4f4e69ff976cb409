"""The mock device fails and waits where CUDA does. With a GPU, the same cases hold the mock to the real thing."""

import copy

import numpy as np
import pytest
import torch
from mock_device import MockCuda
from torch import nn


def ones(*shape):
    return torch.ones(shape, device="cuda")


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: ones(3) + torch.ones(3), RuntimeError),
        (lambda: ones() * torch.ones(3), RuntimeError),
        (lambda: torch.ones(3).add_(ones(3)), RuntimeError),
        (lambda: torch.cat([ones(3), torch.ones(3)]), RuntimeError),
        (lambda: nn.Linear(3, 1)(ones(2, 3)), RuntimeError),
        (lambda: nn.Linear(3, 1).to(ones(1))(torch.ones(2, 3)), RuntimeError),
        (lambda: torch.ones(3)[ones(2).long()], RuntimeError),
        (lambda: torch.rand(3, device="cuda", generator=torch.Generator()), RuntimeError),
        (lambda: ones(3).normal_(generator=torch.Generator()), RuntimeError),
        (lambda: ones(3).numpy(), TypeError),
        (lambda: np.asarray(ones(2, 3).T[0].detach()), TypeError),
        (lambda: np.interp(ones(3), [0, 1], [0, 1]), TypeError),
    ],
)
def test_faults_raise(device, fault, error):
    with pytest.raises(error, match="(?i)device|cuda"):
        fault()


def test_tensors_stay_where_they_were_put(device):
    host, layer = torch.ones(3, requires_grad=True), nn.Linear(3, 1).cuda()
    x = host.to("cuda") * torch.tensor(2.0)
    slope, back = torch.autograd.grad(layer(x).sum(), [layer.weight, host])
    layer(ones(3)).sum().backward()
    with torch.device("cuda"):
        made = torch.zeros(2)
    for tensor in (x[1:], x.new_zeros(2), torch.ones_like(x), slope, layer.bias.grad, copy.deepcopy(layer).bias, made):
        assert tensor.is_cuda and not tensor.is_cpu and tensor.device == torch.device("cuda", 0)
    for tensor in (host, back, x.cpu(), x.to(host), torch.zeros_like(x, device="cpu"), layer.cpu().weight):
        assert tensor.is_cpu and tensor.detach().numpy().size


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x[0].item(),
        lambda x: float(x[0]),
        lambda x: bool(x.any()),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x[[0, 2]],
        lambda x: x[np.arange(2)],
        lambda x: x.new_tensor([1.0, 2.0]),
        lambda x: torch.tensor([1.0], device=x.device),
        lambda x: torch.ones(3).to(x),
        lambda x: x.copy_(torch.ones(3)),
        lambda x: torch.linalg.cholesky(x.diag()),
    ],
)
def test_waits_are_counted(device, wait):
    x = ones(3)
    with device.syncs() as syncs:
        wait(x)
    assert syncs


def test_work_on_the_device_alone_is_no_wait(device):
    x = ones(3)
    with device.syncs() as syncs:
        torch.where(x > 0, 2 * x, 0)[1:].sum() * torch.tensor(2.0) + x[torch.arange(2, device="cuda")].to(x)
        torch.ones(3).sum().item()
    assert syncs == []


def test_the_mock_leaves_nothing_behind():
    before = dict(vars(torch.cuda)), torch._C.DisableTorchFunction
    with MockCuda().installed():
        assert torch.cuda.is_available() and torch.cuda.mem_get_info()[0] > 0
        tensor = ones(2)
    assert tensor.is_cpu and (dict(vars(torch.cuda)), torch._C.DisableTorchFunction) == before
