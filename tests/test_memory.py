"""The limits of containers and batch jobs are read, and memory only ever refuses a job."""

from types import SimpleNamespace

import psutil
import pytest

import pinnkit as pk
from pinnkit import memory

V2 = {
    "job/memory.max": "1000\n",
    "job/memory.current": "600\n",
    "job/memory.stat": "anon 300\nactive_file 100\ninactive_file 200\n",
    "job/task/memory.max": "max\n",
    "job/task/memory.current": "500\n",
}
V1 = {
    "memory/job/memory.limit_in_bytes": "1000\n",
    "memory/job/memory.usage_in_bytes": "600\n",
    "memory/job/memory.stat": "inactive_file 0\ntotal_active_file 100\ntotal_inactive_file 200\n",
    "memory/job/task/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/job/task/memory.usage_in_bytes": "500\n",
}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/job/task\n", V2, (1000, 700)),
        ("5:cpu,cpuacct:/other\n4:memory:/job/task\n0::/\n", V1, (1000, 700)),
        ("0::/\n", {"memory.max": "900", "memory.current": "950"}, (900, 0)),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": "90", "memory/memory.usage_in_bytes": "10"}, (90, 80)),
        ("0::/other\n", V2, (8000, 5000)),
        (None, {}, (8000, 5000)),
    ],
)
def test_the_tightest_limit_around_the_process_counts(groups, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8000, available=5000))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    assert (memory.total_bytes(tmp_path), memory.free_bytes(tmp_path)) == expected


def test_free_memory_refuses_a_run_or_leaves_it_as_it_is(monkeypatch):
    model, problem = pk.nn.MLP([1, 8, 1]), pk.problems.sine_poisson().problem

    def steps(free):
        monkeypatch.setattr(memory, "free_bytes", lambda: free)
        history = pk.solve(problem, model, callbacks=lambda s: len(s.history) > 0, progress=False).history
        return [(step["stage"], step["loss"]) for step in history]

    plenty, refused = steps(10**12), []
    for free in (3 * 10**6, 10**6, 3 * 10**5, 10**5, 10**3):
        try:
            assert steps(free) == plenty
        except ValueError as error:
            assert "are free" in str(error)
            refused.append(free)
    assert 10**3 in refused and 3 * 10**6 not in refused
