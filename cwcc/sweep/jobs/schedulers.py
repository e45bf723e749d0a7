"""What differs between launchers, beyond what Hydra does: settings, the state of jobs, and cancelling."""

import getpass
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

from joblib import cpu_count
from joblib.externals.loky.backend.context import set_start_method
from omegaconf import OmegaConf

from cwcc.store.launches import Launch
from cwcc.sweep.launcher import Launcher

_GPUS = "CUDA_VISIBLE_DEVICES"


class Scheduler:
    """Where `launcher` runs `jobs` jobs for `launch`. Making one prepares this process for it."""

    def __init__(self, launcher: Launcher, launch: Launch, jobs: int) -> None:
        self.launcher, self.launch, self.jobs = launcher, launch, jobs
        self.settings = dict(launcher.settings)  # for Hydra's launcher
        self.environment: dict[str, str | None] = {}  # for the workers
        if self.settings.get("submitit_folder", "").endswith("/.submitit/%j"):
            # Its pickles and absolute paths stay out of the results.
            self.settings["submitit_folder"] = str(launch.directory / "submitit" / "%j")
        self.prepare()

    def prepare(self) -> None:
        """Adjust the settings, the number of jobs and the environment."""

    @property
    def queued(self) -> bool:
        """Whether jobs have gone to a queue that outlives this process."""
        return False

    def is_over(self, launcher_failed: bool) -> bool:
        """Return whether no job is going to run. This is asked only while none is running."""
        return launcher_failed

    def cancel(self, *, running: bool) -> None:
        """Withdraw the jobs that wait, and if asked those that run."""

    def close(self) -> None:
        """Let go of whatever was started for this round."""


class Local(Scheduler):
    """joblib's processes, or the one job of the basic launcher."""

    def prepare(self) -> None:
        if self.launcher.name == "joblib":
            self.settings.update(n_jobs=self.jobs, temp_folder=str(self.launch.directory))
            self.settings.setdefault(
                "_target_", "hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher"
            )
        # A fork has its imports already, so any number of workers start as quickly as one. It is safe here:
        # this process is new, its BLAS has one thread, and it never loads torch.
        if sys.platform == "linux":
            warnings.filterwarnings("ignore", "`fork` start method")
            set_start_method("fork")


class SubmititLocal(Scheduler):
    """submitit's local jobs. It would hide every GPU from them, or number the GPUs from 0."""

    def prepare(self) -> None:
        visible, wanted = os.getenv(_GPUS), self.settings["gpus_per_node"]
        if visible is not None:
            self.environment[_GPUS] = ",".join(visible.split(",")[: wanted or None])
        elif not wanted:
            self.environment[_GPUS] = None


class Slurm(Scheduler):
    """A Slurm job array, followed with `squeue` and ended with `scancel`."""

    def prepare(self) -> None:
        settings = self.settings
        # The launcher does not say which jobs are ours until they end, so their name does.
        # squeue would split a name at its commas.
        settings["name"] = f"{settings['name']}-{self.launch.name}".replace(",", "_")
        for name in list(os.environ):  # these would rename our jobs, hide them, or ask before cancelling
            if name.startswith(("SBATCH_JOB_NAME", "SQUEUE_", "SCANCEL_")):
                del os.environ[name]
        # In Slurm 22.05, srun does not inherit --cpus-per-task from sbatch.
        cores = f"export SRUN_CPUS_PER_TASK={self.launcher.workers_per_job}"
        settings["setup"] = [cores, *(settings["setup"] or ())]
        settings["signal_delay_s"] = min(settings["signal_delay_s"], settings["timeout_min"] * 15)
        self._ours = [f"--name={settings['name']}", f"--user={getpass.getuser()}"]
        self._began = self._asked = time.monotonic()
        self._seen = False

    @property
    def queued(self) -> bool:
        return self._seen or bool(self._arrays())

    def is_over(self, launcher_failed: bool) -> bool:
        now = time.monotonic()
        if now - self._asked < min(1 + (now - self._began) / 5, 60):
            return False
        self._asked = now
        return self._arrays() == [] and (self._seen or launcher_failed)

    def cancel(self, *, running: bool) -> None:
        arrays = self._arrays()
        if arrays != []:
            states = [] if running else ["--state=PENDING"]
            subprocess.run(["scancel", *states, *(arrays or self._ours)], check=False)

    def _arrays(self) -> list[str] | None:
        """Return the ids of our arrays, in hidden partitions too. None if the controller does not answer."""
        command = ["squeue", "--all", "--noheader", "--format=%F", *self._ours]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        arrays = sorted(set(answer.stdout.split()))
        self._seen |= bool(arrays)
        return None if answer.returncode and self._seen else arrays


class Ray(Scheduler):
    """Tasks on a running Ray cluster, or on a private one that lasts for this round."""

    def prepare(self) -> None:
        init = self.settings["ray"]["init"]
        cores = self.settings["ray"]["remote"].get("num_cpus") or 1
        if (init.get("address") or os.getenv("RAY_ADDRESS") or "local") == "local":
            available = init.get("num_cpus") or cpu_count()
            if cores > available:  # Ray would wait for ever
                raise ValueError(f"hydra.launcher.ray.remote.num_cpus={cores}, but Ray has {available} here")
            init = self._private() | init | {"address": "local"}
        import ray  # only now: it reads the environment as it loads

        ray.init(**init)
        self.settings["ray"] = OmegaConf.create(self.settings["ray"])  # as its launcher expects
        self.jobs = min(self.jobs, int(ray.cluster_resources().get("CPU", 1) / cores) or 1)

    def _private(self) -> dict[str, object]:
        """Return settings for a cluster of our own, which listens on loopback and contacts no other host."""
        self.environment["HOME"] = str(Path.home())
        # Even with usage statistics off, Ray calls cloud metadata services unless it finds this file.
        (self.launch.directory / "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ["HOME"] = str(self.launch.directory)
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


SCHEDULERS = {
    "joblib": Local,
    "basic": Local,
    "submitit_local": SubmititLocal,
    "submitit_slurm": Slurm,
    "ray": Ray,
}
