"""The task that Hydra's launcher runs in each job: a worker, or one for each of a cluster job's cores.

A worker is a child of its job. So one that crashes fails the run that it held, and costs the others nothing.
"""

import copy
import os
import secrets
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

from hydra.core.hydra_config import HydraConfig
from joblib.externals.loky.backend import get_context

from cwcc.store.files import Unreadable, exists, names, read_bytes
from cwcc.store.launches import Launch
from cwcc.store.locks import Lock, is_held, signature
from cwcc.store.runs import lock_path, read_run
from cwcc.store.writer import RunWriter
from cwcc.sweep import worker
from cwcc.sweep.events import Event
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.signals import caught


class NoHydra:
    """Stands in for Hydra's config loader and callbacks in a job.

    The real loader would read the YAML files again, and a user's callbacks are about runs and not about jobs.
    """

    def on_job_start(self, **_: object) -> None:
        """Do nothing."""

    on_job_end = on_job_start

    def load_sweep_config(self, config: Any, _overrides: object) -> Any:
        """Return a copy of `config`."""
        return copy.deepcopy(config)


@dataclass(frozen=True)
class JobTask:
    """Runs a job's workers for `launch`, until the work is done, time is up or the command has gone."""

    launch: Launch
    launcher: Launcher
    environment: dict[str, str | None]  # None unsets a variable

    def __call__(self, _config: object) -> None:
        directory, name, workers = self.launch.directory, secrets.token_hex(6), self.launcher.workers_per_job
        if not exists(directory):
            raise FileNotFoundError(f"{self.launch.root} is not on a file system that this node shares")
        (directory / "jobs").mkdir(exist_ok=True)
        if not self.launcher.local:  # its standard output does not reach the command
            with (directory / f"{name}.journal").open("ab") as journal:
                os.dup2(journal.fileno(), 1)
                os.dup2(1, 2)
        for variable, value in self.environment.items():
            os.environ.pop(variable, None)
            if value is not None:
                os.environ[variable] = value
        # Workers are numbered across jobs and their tasks, so that they spread over a machine's GPUs.
        rank = int(os.getenv("SUBMITIT_LOCAL_LOCALID") or os.getenv("SLURM_LOCALID") or 0)
        first = (HydraConfig.get().job.num * self.launcher.settings.get("tasks_per_node", 1) + rank) * workers
        # Slurm warns of pre-emption with SIGTERM, and submitit of the time limit with SIGUSR2.
        with (
            Lock(directory / "jobs" / name),
            caught(signal.SIGINT),
            caught(signal.SIGTERM, signal.SIGUSR2) as signals,
        ):
            threads = [Thread(target=self._work, args=[first + slot, signals]) for slot in range(workers)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            if signals:
                Event("notice", "A job was pre-empted or ran out of time; its runs go on").send()

    def _work(self, slot: int, signals: list[float]) -> None:
        """Run the worker `slot`, and another in its place whenever a run kills it."""
        while not signals:
            process = get_context().Process(target=worker.main, args=(self.launch, slot))
            process.start()
            while process.is_alive():
                if signals:
                    process.terminate()
                process.join(0.2)
            if process.exitcode == 0:
                return
            time.sleep(0.2)  # if the whole job is being killed, the run is interrupted and has not failed
            if signals or not self.launch.wanted or not self._fail_run_of(process):
                return

    def _fail_run_of(self, dead: Any) -> bool:
        """Fail the run that a `dead` worker held, as it would kill the next. Return whether it had one."""
        launch, cause = self.launch, f"its worker exited with status {dead.exitcode}"
        if dead.exitcode < 0:
            cause = f"its worker was killed by signal {-dead.exitcode} (9 often means a lack of memory)"
        for name in names(launch.root / ".locks"):
            with suppress(OSError, Unreadable):
                held = read_bytes(lock_path(launch.root, name)) == signature(dead.pid, launch.name)
                run = read_run(launch.root, name) if held else None
                lock = launch.lock(name) if run and not run.finished else None
                if run and lock:
                    with lock:
                        RunWriter(launch.root, run.spec, launch.name).fail(cause, "See the sweep's log too.")
                    Event("failed", cause, name).send()
                    return True
        print(f"A job ended between runs: {cause}")
        return False


def any_running(launch: Launch) -> bool:
    """Return whether any job of `launch` is running."""
    jobs = launch.directory / "jobs"
    return any(is_held(jobs / name) for name in names(jobs))
