"""What a cluster job runs: a pool, until the work is done, its time is up or the sweep has gone."""

import copy
import secrets
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from omegaconf import DictConfig

from cwcc.store.files import exists, names
from cwcc.store.launches import Launch
from cwcc.store.locks import Lock, holder
from cwcc.sweep.events import Event
from cwcc.sweep.pool import Pool
from cwcc.sweep.signals import counted

_REPORT_SECONDS = 2.0  # between reports on one run's progress, to spare the shared file system


class Journal:
    """One process's events, in a file that the sweep follows."""

    def __init__(self, directory: Path) -> None:
        self.name = secrets.token_hex(6)
        self._path = directory / "events" / self.name
        self._reported: dict[str, float] = {}

    def __call__(self, event: Event) -> None:
        if event.kind == "reached":
            if time.monotonic() - self._reported.get(event.run_id, 0) < _REPORT_SECONDS:
                return
            self._reported[event.run_id] = time.monotonic()
        # Opened each time, because NFS shows other hosts a write when its file is closed.
        with suppress(OSError), self._path.open("ab") as file:
            file.write(event.encode())


class NoHydra:
    """Stands in for Hydra's config loader and callbacks in a job.

    The real loader would read the YAML files again, and a user's callbacks are about runs and not about jobs.
    """

    def on_job_start(self, **_: object) -> None:
        """Do nothing."""

    def on_job_end(self, **_: object) -> None:
        """Do nothing."""

    def load_sweep_config(self, config: DictConfig, _overrides: list[str]) -> DictConfig:
        """Return a copy of `config`."""
        return copy.deepcopy(config)


@dataclass(frozen=True)
class JobTask:
    """The task function that Hydra's launcher calls in each job."""

    launch: Launch
    directory: Path  # the round's
    workers: int
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self, _config: object) -> None:
        if not exists(self.launch.plan_path):
            raise FileNotFoundError(f"{self.launch.root} is not on a file system that this node shares")
        journal = Journal(self.directory)
        pool = Pool(self.launch, self.workers, journal, self.environment)
        presence = Lock.take(self.directory / "jobs" / journal.name)
        assert presence is not None  # the name is new
        # Slurm warns of pre-emption with SIGTERM, and submitit of the time limit with SIGUSR2.
        with presence, counted(signal.SIGTERM, signal.SIGUSR2) as signals, ThreadPoolExecutor(1) as thread:
            running = thread.submit(pool.run)
            try:
                while wait([running], 0.5).not_done:
                    if signals:
                        journal(
                            Event("notice", text="A job was pre-empted or ran out of time; its runs go on")
                        )
                    if signals or exists(self.launch.stop_path) or not self.launch.alive:
                        break
            finally:
                pool.stop()
            running.result()


def any_running(directory: Path) -> bool:
    """Return whether any job of the round in `directory` is running."""
    return any(holder(directory / "jobs" / name) is not None for name in names(directory / "jobs"))
