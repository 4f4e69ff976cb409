"""Two gloo ranks on loopback."""

import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).with_name("ranks.py")
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "MASTER_ADDR": "127.0.0.1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_two_ranks_under_torchrun_match_one_process(tmp_path, monkeypatch):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [sys.executable, *torchrun, "--master-port", free_port(), SCRIPT, tmp_path / "shared"]
    subprocess.run(command, env=ENVIRONMENT, check=True, timeout=200)
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(tmp_path / "alone")])
    runpy.run_path(str(SCRIPT))
    alone, first, second = (np.load(tmp_path / f"{name}.npz") for name in ("alone0", "shared0", "shared1"))
    for name in ("adam", "lbfgs", "newton", "default"):
        assert np.array_equal(first[name], second[name])
        assert first[name] == pytest.approx(alone[name], abs=1e-7)


def test_a_rank_that_dies_ends_the_other_with_an_error():
    shared = ENVIRONMENT | {"WORLD_SIZE": "2", "MASTER_PORT": free_port()}
    command = [sys.executable, SCRIPT, "unused", "die"]
    ranks = [subprocess.Popen(command, env=shared | {"RANK": r}, stderr=subprocess.PIPE, text=True) for r in "01"]
    try:
        message = ranks[0].communicate(timeout=100)[1]
    finally:
        for rank in ranks:
            rank.kill()
            rank.communicate()
    assert ranks[0].returncode == 1 and "lost contact" in message
