"""One round of cluster jobs, as the sweep sees it: a driver process, and the events that the jobs write."""

import math
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from joblib import cpu_count

from cwcc.engines.native.build import BuildError, prepare
from cwcc.errors import InputError
from cwcc.spec import ModelSpec, RunSpec
from cwcc.store.files import names, retry_stale, write_json
from cwcc.store.launches import Launch
from cwcc.sweep.costs import Unmeasurable, costs
from cwcc.sweep.events import Emit, Event, decode
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.pool import child_environment

LEAST_SECONDS = 60.0  # of estimated work for each Slurm worker


def prepare_cluster(launcher: Launcher, specs: Iterable[RunSpec]) -> None:
    """Check the launcher's settings, and compile the engine for `specs`, since nodes may have no compiler."""
    if launcher.name == "submitit_slurm" and not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("hydra/launcher=submitit_slurm needs sbatch and srun: start it on a login node")
    for key in ("timeout_min", "cpus_per_task", "array_parallelism"):
        if (value := launcher.settings.get(key)) is not None and value < 1:
            raise InputError(f"hydra.launcher.{key} must be at least 1, not {value}")
    for model in {
        spec.model for spec in specs if spec.engine == "native" and isinstance(spec.model, ModelSpec)
    }:
        with suppress(BuildError):  # then the nodes may have one
            prepare(model)


def slurm_jobs(runs: int, seconds: float, settings: dict[str, Any]) -> int:
    """Return how many jobs to submit for `runs` that take `seconds`: each worker gets a run and a minute."""
    workers = (settings.get("cpus_per_task") or 1) * settings["tasks_per_node"] * settings["nodes"]
    useful = min(math.ceil(runs / workers), int(seconds / LEAST_SECONDS / workers))
    return max(1, min(useful, settings["array_parallelism"]))


def _seconds(found: Inventory, pending: set[str]) -> float:
    jobs = [job for job in found.plan.jobs if job.run_id in pending]
    try:
        cost = costs(found.specs[job.run_id] for job in jobs)
    except Unmeasurable:  # too large for the login node, so no run is short
        return LEAST_SECONDS * len(jobs)
    return sum(cost[job.run_id].seconds(found.specs[job.run_id], job.steps) for job in jobs)


class Batch:
    """Submits jobs for the `pending` runs of `launch`, and passes their events to `emit`."""

    def __init__(
        self, launch: Launch, launcher: Launcher, found: Inventory, pending: list[str], emit: Emit
    ) -> None:
        self._emit, self._offsets = emit, dict[str, int]()
        self._directory = launch.directory / f"round-{secrets.token_hex(4)}"
        (self._directory / "events").mkdir(parents=True)
        settings = launcher.settings
        jobs = len(pending)  # for Ray; the driver cuts it to the size of the cluster
        if launcher.name == "submitit_slurm":
            jobs = slurm_jobs(len(pending), _seconds(found, set(pending)), settings)
        elif launcher.name == "submitit_local":
            workers = (settings.get("cpus_per_task") or 1) * settings["tasks_per_node"]
            jobs = max(1, min(math.ceil(jobs / workers), cpu_count() // workers))
        request = {"launcher": launcher.name, "settings": settings, "jobs": jobs}
        write_json(self._directory / "request.json", request | {"environment": launcher.environment})
        with (self._directory / "driver.txt").open("wb") as output:
            self._driver = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "cwcc.sweep.cluster.driver",
                    launch.root,
                    launch.name,
                    self._directory,
                ],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=child_environment(),
                start_new_session=True,  # it must outlive a Ctrl-C, to cancel the jobs
            )

    def run(self) -> None:
        """Pass on events until the jobs have ended."""
        while self._driver.poll() is None:
            self._relay()
            time.sleep(0.25)
        self._relay()
        if self._driver.returncode:
            printed = (self._directory / "driver.txt").read_text(errors="replace").strip()
            self._emit(Event("output", text=printed))
            self._emit(Event("fatal", text=f"the launcher failed: {printed.rpartition(chr(10))[2]}"))

    def stop(self, *, force: bool = False) -> None:
        """Tell the jobs to checkpoint and end. With `force`, do not wait for them."""
        if self._driver.stdin:
            self._driver.stdin.close()
        if force:
            self._driver.terminate()

    def _relay(self) -> None:
        for name in names(self._directory / "events"):
            for line in self._new_lines(self._directory / "events" / name):
                for event in decode(line):
                    self._emit(event)

    @retry_stale
    def _new_lines(self, path: Path) -> list[bytes]:
        with path.open("rb") as file:
            file.seek(self._offsets.get(path.name, 0))
            whole, newline, _ = file.read().rpartition(b"\n")
        self._offsets[path.name] = self._offsets.get(path.name, 0) + len(whole + newline)
        return whole.split(b"\n")
