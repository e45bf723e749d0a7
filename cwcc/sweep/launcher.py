"""Where a sweep's workers run, as the command line chose it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from joblib import effective_n_jobs

from cwcc.spec import RunSpec
from cwcc.sweep.devices import WORKERS_PER_GPU, count_gpus


@dataclass(frozen=True)
class Launcher:
    """One of Hydra's launchers. The default is joblib on every core."""

    name: str = "joblib"  # or basic, submitit_slurm, submitit_local or ray
    settings: dict[str, Any] = field(default_factory=dict)  # the resolved hydra.launcher node
    environment: dict[str, str] = field(default_factory=dict)  # variables to set for the workers

    @property
    def local(self) -> bool:
        """Whether the workers are this process's own, and not those of a cluster's jobs."""
        return self.name in ("joblib", "basic")

    def workers(self, specs: Iterable[RunSpec]) -> int:
        """Return how many workers a local launcher starts for `specs`: `n_jobs`, or else what fits here."""
        if (asked := 1 if self.name == "basic" else self.settings.get("n_jobs", -1)) != -1:
            return effective_n_jobs(asked)
        on_gpus = [
            WORKERS_PER_GPU * count_gpus(device) for device in {spec.device for spec in specs} - {"cpu"}
        ]
        return max(1, min([effective_n_jobs(-1), *on_gpus]))
