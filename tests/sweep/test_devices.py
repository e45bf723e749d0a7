"""The choice of GPUs, with torch's view of them replaced. No kernel runs on a GPU here."""

import pytest
import torch

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store.launches import Launch
from cwcc.sweep.devices import use_device
from cwcc.sweep.jobs.driver import _submit
from cwcc.sweep.jobs.job import JobTask
from cwcc.sweep.launcher import Launcher

ON_GPU = RunSpec(engine="torch", device="cuda")


def test_workers_are_few_and_spread_evenly(monkeypatch):
    chosen = []
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *_, **__: None)
    for name, stand_in in {
        "is_available": lambda: True,
        "device_count": lambda: 3,
        "set_device": chosen.append,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    for slot in range(Launcher().workers([ON_GPU])):
        use_device(ON_GPU, slot)
    assert sorted(chosen) == [0, 0, 1, 1, 2, 2]
    assert (Launcher().workers([RunSpec()]), Launcher(settings={"n_jobs": 9}).workers([ON_GPU])) == (64, 9)
    assert Launcher("submitit_local", {"gpus_per_node": 1}).workers([ON_GPU]) == 2


def test_workers_are_numbered_across_jobs_and_tasks(lab, monkeypatch):
    slots, launch = [], Launch(lab.root, "any")
    launch.directory.mkdir(parents=True)
    monkeypatch.setattr(JobTask, "_work", lambda self, slot, signals: slots.append(slot))
    task = JobTask(launch, Launcher("basic", {"cpus_per_task": 2, "tasks_per_node": 2}), {})
    for rank in "01":
        monkeypatch.setenv("SLURM_LOCALID", rank)
        _submit({"_target_": "hydra._internal.core_plugins.basic_launcher.BasicLauncher"}, task, jobs=3)
    assert sorted(slots) == list(range(12))


def test_a_device_is_looked_for_where_the_run_trains(lab, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    Launcher("submitit_local").prepare([ON_GPU])
    for attempt in (lambda: lab.run([ON_GPU]), lambda: use_device(ON_GPU, 0)):
        with pytest.raises(InputError, match="device=cuda"):
            attempt()
    assert not lab.root.exists()
