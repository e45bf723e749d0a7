"""The same sweep, with sharing and resume, through Hydra's submitit and Ray launchers."""

import ipaddress
import os
import signal
from contextlib import suppress

import psutil
import pytest

from cwcc.sweep.cluster.batch import slurm_jobs

ONSETS = (1000, 2000, 3000)
SCAN = ("-m", "schedule.start=1000,2000,3000")
LONG = 40_000  # steps, for a run that must outlast a scheduler's reaction


def credited(lab):
    return sum(run.steps_trained for run in lab.runs().values())


def check_scan(lab, steps=5000):
    lab.check(lab.scan(ONSETS, steps))
    assert credited(lab) == 3 * steps - 1000 - 2000
    assert not list(lab.root.rglob("*.pkl")) and not list((lab.root / ".launches").iterdir())


@pytest.mark.parametrize(
    ("runs", "seconds", "cpus", "jobs"),
    [(1000, 30, None, 1), (1000, 600, None, 10), (1000, 600, 4, 2), (3, 1e6, None, 3), (10**5, 1e7, 1, 256)],
)
def test_short_runs_share_a_job(runs, seconds, cpus, jobs):
    settings = {"cpus_per_task": cpus, "tasks_per_node": 1, "nodes": 1, "array_parallelism": 256}
    assert slurm_jobs(runs, seconds, settings) == jobs


@pytest.mark.extended
def test_submitit_local_resumes_after_a_job_is_killed(lab):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    sweep = lab.command(*SCAN, "hydra/launcher=submitit_local")
    worker, _ = lab.freeze_a_worker()
    worker.parent().kill()
    worker.resume()
    assert lab.finish(sweep)[0] == 0
    check_scan(lab)


@pytest.mark.extended
def test_slurm_resumes_after_a_time_limit_and_a_cancelled_job(lab, slurm):
    options = ("hydra/launcher=submitit_slurm", "hydra.launcher.setup=['echo \\${SLURM_JOB_ID}']")
    before = set(slurm.jobs("all"))
    sweep = lab.command(*SCAN, *options, steps=LONG, env=slurm.environment)
    for ending in (["--signal=USR2"], []):  # the warning of a time limit; pre-emption
        worker, _ = lab.freeze_a_worker()
        job = worker.environ()["SLURM_JOB_ID"]
        slurm("scancel", *ending, job)
        with suppress(psutil.NoSuchProcess):
            worker.resume()
        lab.until(lambda job=job: job not in slurm.jobs())
    status, printed = lab.finish(sweep)
    assert status == 0 and "pre-empted or ran out of time" in printed
    assert len(set(slurm.jobs("all")) - before) == 3  # one job at a time, for all the runs
    check_scan(lab, LONG)


@pytest.mark.extended
@pytest.mark.parametrize(("partition", "number"), [("closed", signal.SIGINT), ("main", signal.SIGKILL)])
def test_slurm_jobs_go_when_the_sweep_does(lab, slurm, partition, number):
    options = ("hydra/launcher=submitit_slurm", f"hydra.launcher.partition={partition}")
    habits = {"SQUEUE_PARTITION": "another", "SBATCH_JOB_NAME": "mine"}  # either would hide our jobs
    sweep = lab.command(*SCAN, *options, steps=10**7, env=slurm.environment | habits)
    lab.until(lambda: len(slurm.jobs()) == 3 and (partition == "closed" or lab.runs("running")))
    assert {worker.environ()["SRUN_CPUS_PER_TASK"] for worker in lab.processes("cwcc.sweep.worker")} <= {"1"}
    os.killpg(sweep.pid, number)
    assert lab.finish(sweep)[0] == (130 if number == signal.SIGINT else -number)
    lab.until(lambda: not slurm.jobs() and not lab.processes())
    assert not lab.runs("failed")


@pytest.mark.extended
def test_a_job_that_slurm_refuses_gets_one_line(lab, slurm):
    options = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=nowhere")
    status, printed = lab.finish(lab.command(*options, "schedule.start=1000", env=slurm.environment))
    assert status == 1
    assert printed.count("error: the launcher failed") == 1 and "nvalid partition" in printed


@pytest.mark.extended
def test_a_ray_task_too_large_for_the_machine_is_refused(lab):
    pytest.importorskip("ray")
    options = ("hydra/launcher=ray", "+hydra.launcher.ray.remote.num_cpus=9999", "schedule.start=1000")
    status, printed = lab.finish(lab.command(*options, "hydra.launcher.ray.init.address=local"))
    assert status == 1 and "num_cpus=9999, but Ray has" in printed


@pytest.mark.extended
def test_ray_stays_on_loopback_and_resumes(lab):
    pytest.importorskip("ray")
    environment = {key: value for key, value in os.environ.items() if key != "RAY_ADDRESS"}
    sweep = lab.command(*SCAN, "hydra/launcher=ray", steps=LONG, env=environment)
    worker, _ = lab.freeze_a_worker()
    family = psutil.Process(sweep.pid).children(recursive=True)
    addresses = []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            addresses += [
                end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end
            ]
    assert addresses and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    sweep.terminate()
    worker.resume()
    assert lab.finish(sweep)[0] == 130

    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    lab.until(lambda: all(map(gone, family)))
    assert lab.runs("interrupted")
    assert lab.finish(lab.command(*SCAN, "hydra/launcher=ray", steps=LONG, env=environment))[0] == 0
    check_scan(lab, LONG)
