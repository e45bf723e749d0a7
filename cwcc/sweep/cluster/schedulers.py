"""What differs between clusters, beyond what Hydra's launchers do: size, job state and cancelling."""

import getpass
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from joblib import cpu_count

from cwcc.store.launches import Launch

_STOCK_FOLDER = "/.submitit/%j"


class Scheduler:
    """A cluster, given its launcher's `settings`, the `launch` and the `directory` of one round of jobs."""

    def __init__(self, settings: dict[str, Any], launch: Launch, directory: Path) -> None:
        self.settings = settings  # for Hydra's launcher
        self.workers = 1  # in each job
        self.capacity = sys.maxsize  # the most jobs worth submitting
        self.environment: dict[str, str] = {}  # for the workers

    @property
    def queued(self) -> bool:
        """Whether jobs have gone to a queue that outlives this process."""
        return False

    def is_over(self, launcher_returned: bool) -> bool:
        """Return whether no job is going to run. This is asked only while none is running."""
        return launcher_returned

    def cancel(self, *, running: bool) -> None:
        """Withdraw the jobs that wait, and if asked those that run."""

    def close(self) -> None:
        """Let go of whatever was started for this round."""


class Submitit(Scheduler):
    """submitit's jobs, which are local processes unless a subclass says otherwise."""

    def __init__(self, settings: dict[str, Any], launch: Launch, directory: Path) -> None:
        super().__init__(settings, launch, directory)
        self.workers = settings.get("cpus_per_task") or 1
        if settings["submitit_folder"].endswith(_STOCK_FOLDER):
            # Its pickles and absolute paths stay out of the results.
            settings["submitit_folder"] = str(directory / "submitit" / "%j")


class Slurm(Submitit):
    """A Slurm job array, followed with `squeue` and ended with `scancel`."""

    def __init__(self, settings: dict[str, Any], launch: Launch, directory: Path) -> None:
        super().__init__(settings, launch, directory)
        # The launcher does not say which jobs are ours until they end, so their name does.
        settings["name"] = f"{settings['name']}-{launch.name}".replace(",", "_")  # squeue splits at commas
        for name in list(os.environ):  # these would rename our jobs, hide them, or ask before cancelling
            if name == "SBATCH_JOB_NAME" or name.startswith(("SQUEUE_", "SCANCEL_")):
                del os.environ[name]
        # In Slurm 22.05, srun does not inherit --cpus-per-task from sbatch.
        settings["setup"] = [f"export SRUN_CPUS_PER_TASK={self.workers}", *(settings.get("setup") or ())]
        settings["signal_delay_s"] = min(settings["signal_delay_s"], settings["timeout_min"] * 15)
        self._ours = [f"--name={settings['name']}", f"--user={getpass.getuser()}"]
        self._began = self._asked = time.monotonic()
        self._seen = False

    @property
    def queued(self) -> bool:
        return self._seen or bool(self._jobs())

    def is_over(self, launcher_returned: bool) -> bool:
        now = time.monotonic()
        if now - self._asked < min(1 + (now - self._began) / 5, 60):
            return False
        self._asked = now
        return self._jobs() == [] and (self._seen or launcher_returned)

    def cancel(self, *, running: bool) -> None:
        jobs = self._jobs()
        if chosen := self._ours if jobs is None else jobs:
            subprocess.run(["scancel", *([] if running else ["--state=PENDING"]), *chosen], check=False)

    def _jobs(self) -> list[str] | None:
        """The ids of our arrays, in hidden partitions too. None if the controller does not answer."""
        command = ["squeue", "--all", "--noheader", "--format=%F", *self._ours]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        self._seen |= bool(answer.stdout.split())
        return None if answer.returncode and self._seen else sorted(set(answer.stdout.split()))


class Ray(Scheduler):
    """Tasks on a running Ray cluster, or on a private one that lasts for this round."""

    def __init__(self, settings: dict[str, Any], launch: Launch, directory: Path) -> None:
        super().__init__(settings, launch, directory)
        init = settings["ray"]["init"]
        cores = settings["ray"]["remote"].get("num_cpus") or 1
        if (init.get("address") or os.environ.get("RAY_ADDRESS") or "local") == "local":
            if cores > (available := init.get("num_cpus") or cpu_count()):  # Ray would wait for ever
                raise ValueError(f"hydra.launcher.ray.remote.num_cpus={cores}, but Ray has {available} here")
            init = self._private(directory) | init | {"address": "local"}
        import ray  # only now: it reads the environment as it loads

        ray.init(**init)
        self.workers = math.ceil(cores)
        self.capacity = max(1, int(ray.cluster_resources().get("CPU", 1) / cores))

    def _private(self, directory: Path) -> dict[str, Any]:
        """Settings for a cluster of our own, which listens on loopback and contacts no other host."""
        self.environment = {"HOME": str(Path.home())}
        # Even with usage statistics off, Ray calls cloud metadata services unless it finds this file.
        (directory / "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ["HOME"] = str(directory)
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        # Despite its name, on every system: use loopback, and look for no route to the internet.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        return {
            "include_dashboard": False,
            "object_store_memory": 80 * 2**20,  # the least it takes: results travel through files
            "resources": {"TPU": 0},  # describing a TPU is another request to a metadata service
        }

    def close(self) -> None:
        import ray

        ray.shutdown()


SCHEDULERS: dict[str, type[Scheduler]] = {"submitit_local": Submitit, "submitit_slurm": Slurm, "ray": Ray}
