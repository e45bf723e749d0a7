"""The same sweep, with sharing and resume, through Hydra's submitit and Ray launchers."""

import ipaddress
import os
import signal
from contextlib import suppress

import psutil
import pytest

from cwcc.sweep.inventory import Inventory
from cwcc.sweep.launcher import Launcher

SCAN = "schedule.start=1000,2000,3000 hydra/launcher="
LONG = 40_000  # steps, for a run that must outlast a scheduler's reaction
PRIVATE_RAY = f"{SCAN}ray hydra.launcher.ray.init.address=local"


def check_scan(lab, steps):
    lab.check(lab.scan((1000, 2000, 3000), steps))
    assert lab.credited() == 3 * steps - 1000 - 2000
    assert not lab.files("**/*.pkl") and not lab.files(".launches/**/*")


@pytest.mark.parametrize(
    ("seconds", "cpus", "jobs"), [(30, None, 1), (600, None, 10), (600, 4, 2), (1e6, 8, 3), (1e6, 1, 16)]
)
def test_short_runs_share_a_slurm_job(lab, monkeypatch, seconds, cpus, jobs):
    monkeypatch.setattr("cwcc.sweep.launcher.costs", lambda _: ([seconds], [0]))
    found = Inventory(lab.root, {str(seed): lab.spec(seed=seed) for seed in range(20)})
    assert Launcher("submitit_slurm", {"cpus_per_task": cpus, "array_parallelism": 16}).jobs(found) == jobs


@pytest.mark.extended
@pytest.mark.parametrize(("setting", "visible"), [("cpus_per_task=2", "2,3"), ("gpus_per_node=1", "2")])
def test_submitit_local_keeps_to_the_users_gpus_and_resumes_after_a_job_is_killed(lab, setting, visible):
    pytest.importorskip("submitit")
    sweep = lab.command(
        f"{SCAN}submitit_local hydra.launcher.{setting} steps=5000", env={"CUDA_VISIBLE_DEVICES": "2,3"}
    )
    worker, _ = lab.freeze_a_worker()
    assert worker.environ()["CUDA_VISIBLE_DEVICES"] == visible
    worker.parent().kill()
    worker.resume()
    lab.finish(sweep, 0)
    check_scan(lab, 5000)


@pytest.mark.extended
def test_slurm_resumes_after_a_time_limit_and_a_cancelled_job(lab, slurm):
    before = set(slurm.jobs("all"))
    setup = "\"hydra.launcher.setup=['echo \\${SLURM_JOB_ID}']\""
    sweep = lab.command(f"{SCAN}submitit_slurm {setup} steps={LONG}", env=slurm.environment)
    for ending in (["--signal=USR2"], []):  # the warning of a time limit; pre-emption
        worker, _ = lab.freeze_a_worker()
        job = worker.environ()["SLURM_JOB_ID"]
        assert worker.environ()["SRUN_CPUS_PER_TASK"] == "1"
        slurm("scancel", *ending, job)
        with suppress(psutil.NoSuchProcess):
            worker.resume()
        lab.until(lambda job=job: job not in slurm.jobs())
    lab.finish(sweep, 0, "pre-empted or ran out of time")
    assert len(set(slurm.jobs("all")) - before) == 3  # one job at a time, for all the runs
    check_scan(lab, LONG)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("partition", "number", "status"), [("closed", signal.SIGINT, 130), ("main", signal.SIGKILL, -9)]
)
def test_slurm_jobs_go_when_the_sweep_does(lab, slurm, partition, number, status):
    habits = {"SQUEUE_PARTITION": "another", "SBATCH_JOB_NAME": "mine"}  # either would hide our jobs
    words = f"{SCAN}submitit_slurm hydra.launcher.partition={partition} steps=10000000"
    sweep = lab.command(words, env=slurm.environment | habits)
    lab.until(lambda: len(slurm.jobs()) == 3 and (partition == "closed" or lab.runs("running")))
    os.killpg(sweep.pid, number)
    lab.finish(sweep, status)
    lab.until(lambda: not slurm.jobs() and not lab.processes())
    assert not lab.runs("failed")


@pytest.mark.extended
def test_a_job_that_slurm_refuses_gets_one_line(lab, slurm):
    words = f"{SCAN}submitit_slurm hydra.launcher.partition=nowhere"
    printed = lab.finish(lab.command(words, env=slurm.environment), 1, "nvalid partition")
    assert printed.count("error: the launcher failed") == 1


@pytest.mark.extended
def test_a_ray_task_too_large_for_the_machine_is_refused(lab):
    pytest.importorskip("ray")
    sweep = lab.command(f"{PRIVATE_RAY} +hydra.launcher.ray.remote.num_cpus=9999")
    lab.finish(sweep, 1, "num_cpus=9999, but Ray has")


@pytest.mark.extended
def test_ray_stays_on_loopback_and_resumes(lab):
    pytest.importorskip("ray")
    sweep = lab.command(f"{PRIVATE_RAY} steps={LONG}")
    worker, _ = lab.freeze_a_worker()
    family, addresses = psutil.Process(sweep.pid).children(recursive=True), []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            addresses += [
                end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end
            ]
    assert addresses and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    sweep.terminate()
    worker.resume()
    lab.finish(sweep, 130)
    assert lab.runs("interrupted")
    lab.until(
        lambda: not any(each.info["cmdline"] for each in psutil.process_iter(["cmdline"]) if each in family)
    )
    lab.finish(lab.command(f"{PRIVATE_RAY} steps={LONG}"), 0)
    check_scan(lab, LONG)
