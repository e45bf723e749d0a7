"""What a cluster job runs: a pool, until the work is done, its time is up or the sweep has gone."""

import copy
import os
import secrets
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from omegaconf import DictConfig

from cwcc.store.files import names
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


class Frozen:
    """In place of Hydra's config loader, which would read the YAML files again for each job."""

    def load_sweep_config(self, config: DictConfig, _overrides: list[str]) -> DictConfig:
        return copy.deepcopy(config)


@dataclass(frozen=True)
class Shift:
    """The task function that Hydra's launcher calls in each job."""

    launch: Launch
    directory: Path  # the round's
    workers: int
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self, _config: object) -> None:
        if not self.launch.plan_path.exists():
            raise FileNotFoundError(f"{self.launch.root} is not on a file system that this node shares")
        os.environ.update(self.environment)
        journal = Journal(self.directory)
        pool = Pool(self.launch, self.workers, journal)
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
                    if signals or self.launch.stop_path.exists() or not self.launch.alive:
                        break
            finally:
                pool.stop()
            running.result()


def any_running(directory: Path) -> bool:
    return any(holder(directory / "jobs" / name) is not None for name in names(directory / "jobs"))
