import pytest

from cwcc.config import launcher


def test_joblib_on_every_core_is_the_default(ask):
    default = ask("").launcher
    assert (default.name, default.settings["n_jobs"]) == ("joblib", -1)
    assert ask("hydra.launcher.n_jobs=1").launcher.settings["n_jobs"] == 1


@pytest.mark.parametrize(("name", "extra"), [("submitit_slurm", "slurm"), ("ray", "ray")])
def test_a_missing_extra_is_named(monkeypatch, name, extra, refused):
    monkeypatch.setattr(launcher, "find_spec", lambda library: None)
    refused(f"hydra/launcher={name}", f"needs cwcc's {extra} extra")


@pytest.mark.extended
def test_cluster_settings_arrive_resolved(ask, write, refused):
    slurm = ask("hydra/launcher=submitit_slurm hydra.launcher.partition=x").launcher
    assert (slurm.name, slurm.settings["partition"], slurm.settings["name"]) == (
        "submitit_slurm",
        "x",
        "cwcc",
    )
    assert ask("hydra/launcher=ray +hydra.launcher.ray.init.num_cpus=2").launcher.name == "ray"
    refused("hydra/launcher=submitit_local hydra.launcher.timeout_min=0", "timeout_min")
    write("hydra/launcher/cluster.yaml", "defaults: [submitit_slurm]\npartition: long\n")
    own = ask("--config-dir my hydra/launcher=cluster").launcher
    assert (own.name, own.settings["partition"]) == ("submitit_slurm", "long")
