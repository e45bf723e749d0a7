"""Where a sweep's workers run, as the command line chose it, and how many jobs that takes."""

import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cwcc.engines.native import build
from cwcc.engines.selection import require_engines
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.sweep.costs import Unmeasurable, costs
from cwcc.sweep.devices import WORKERS_PER_GPU, count_gpus
from cwcc.sweep.inventory import Inventory

_LEAST_SECONDS = 60  # of estimated work for each Slurm worker
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Launcher:
    """One of Hydra's launchers. The default is joblib on every core."""

    name: str = "joblib"  # or basic, submitit_slurm, submitit_local or ray
    settings: dict[str, Any] = field(default_factory=dict)  # the resolved hydra.launcher node
    environment: dict[str, str] = field(default_factory=dict)  # variables to set for the workers

    @property
    def local(self) -> bool:
        """Whether each job is one worker on this machine, with no scheduler in between."""
        return self.name in ("joblib", "basic")

    @property
    def worker_environment(self) -> dict[str, str]:
        """The user's variables, and those that keep a worker to one thread."""
        return self.environment | dict.fromkeys(_THREADS, "1")

    @property
    def workers_per_job(self) -> int:
        """One for each core that a job asks its scheduler for."""
        if self.name == "ray":
            return math.ceil(self.settings["ray"]["remote"].get("num_cpus") or 1)
        return self.settings.get("cpus_per_task") or 1

    def prepare(self, specs: Sequence[RunSpec]) -> None:
        """Raise `InputError` if `specs` cannot be trained here. For a cluster, compile their engine."""
        if self.local:
            require_engines(specs)
            return
        if specs and self.name == "submitit_slurm" and not (shutil.which("sbatch") and shutil.which("srun")):
            raise InputError("hydra/launcher=submitit_slurm needs sbatch and srun: start it on a login node")
        for model in {spec.transformer for spec in specs if spec.engine != "torch"}:
            with suppress(build.BuildError):  # the nodes may have a compiler
                build.prepare(model)

    def jobs(self, found: Inventory) -> int:
        """Return how many jobs to start for the plan in `found`. Ray cuts it to the size of its cluster."""
        settings = self.settings
        workers = self.workers_per_job * settings.get("tasks_per_node", 1) * settings.get("nodes", 1)
        most = math.ceil(len(found.plan.jobs) / workers)
        if self.name == "submitit_slurm":
            most = min(most, settings["array_parallelism"])
            with suppress(Unmeasurable):  # too large for the login node, so no run is short
                most = min(most, int(sum(costs(found)[0]) / _LEAST_SECONDS / workers))
        elif self.name != "ray":
            most = min(most, self.workers(found.unfinished) // workers)
        return max(most, 1)

    def workers(self, specs: Sequence[RunSpec]) -> int:
        """Return how many workers this machine takes for `specs`: `n_jobs`, or else what fits here."""
        asked = 1 if self.name == "basic" else self.settings.get("n_jobs", -1)
        if asked > 0:
            return asked
        from joblib import cpu_count

        gpus = [count_gpus(device) for device in {spec.device for spec in specs} - {"cpu"}]
        if gpus and self.settings.get("gpus_per_node"):
            gpus.append(self.settings["gpus_per_node"])
        return min([cpu_count() + 1 + asked, *(WORKERS_PER_GPU * count for count in gpus)])
