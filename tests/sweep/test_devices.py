"""The choice of GPUs, with torch's view of them replaced. No kernel runs on a GPU here."""

import pytest
import torch

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.sweep.devices import use_device
from cwcc.sweep.launcher import Launcher

ON_GPU = RunSpec(engine="torch", device="cuda")


@pytest.fixture
def chosen(monkeypatch):
    """Three GPUs and 64 cores. It lists the GPUs that workers choose."""
    devices = []
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    monkeypatch.setattr("cwcc.sweep.launcher.effective_n_jobs", lambda asked: 64 if asked == -1 else asked)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", devices.append)
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *_, **__: None)
    return devices


def test_workers_are_few_and_spread_evenly(chosen):
    for slot in range(Launcher().workers([ON_GPU])):
        use_device(ON_GPU, slot)
    assert sorted(chosen) == [0, 0, 1, 1, 2, 2]
    assert (Launcher().workers([RunSpec()]), Launcher(settings={"n_jobs": 9}).workers([ON_GPU])) == (64, 9)


def test_a_device_is_looked_for_where_the_run_trains(lab, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for attempt in (lambda: lab.run([ON_GPU]), lambda: use_device(ON_GPU, 0)):
        with pytest.raises(InputError, match="device=cuda"):
            attempt()
    assert not lab.root.exists()
    with pytest.raises(InputError, match="timeout_min"):  # a cluster's launcher gets past the device
        lab.run([ON_GPU], Launcher("submitit_local", {"timeout_min": 0}))
