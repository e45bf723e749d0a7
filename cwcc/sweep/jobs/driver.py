"""The process that hands a round of jobs to Hydra's launcher, and sees that none is left behind.

It is apart from the command because launchers block, keep global state, and cannot be cancelled. It reads
what to do from its standard input, and its standard output carries every job's events.
"""

import math
import os
import pickle
import re
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from hydra.conf import HydraConf
from hydra.types import HydraContext
from hydra.utils import get_class
from omegaconf import OmegaConf

from cwcc.store.launches import Launch
from cwcc.sweep.events import Event
from cwcc.sweep.jobs.job import JobTask, NoHydra, any_running
from cwcc.sweep.jobs.schedulers import SCHEDULERS, Scheduler
from cwcc.sweep.signals import caught
from cwcc.sweep.text import count


def _submit(settings: dict[str, Any], task: JobTask, jobs: int) -> None:
    """Have Hydra's launcher call `task` in `jobs` jobs. It blocks until they return, or one is lost."""
    hydra = HydraConf(output_subdir=None, hydra_logging={"root": None}, job_logging={"root": None})
    hydra.sweep.dir = hydra.sweep.subdir = "."  # Hydra writes nothing there
    hydra.job.name, hydra.job.chdir = "cwcc", False
    launcher = get_class(settings.pop("_target_"))(**settings)
    stand_in: Any = NoHydra()
    config = OmegaConf.create({"hydra": hydra})
    launcher.setup(hydra_context=HydraContext(stand_in, stand_in), task_function=task, config=config)
    for result in launcher.launch([[]] * jobs, initial_job_idx=0):
        _ = result.return_value  # raises what the job raised


class Driver:
    """Follows the jobs of `launch`. Once `forced` holds anything, it waits for none of them."""

    def __init__(self, launch: Launch, forced: list[float]) -> None:
        self._launch, self._forced = launch, forced
        self._succeeded = threading.Event()
        self._error: Exception | None = None
        self._relayed = Counter[str]()  # bytes of each job's journal

    def run(self, scheduler: Scheduler) -> None:
        """Submit the jobs, and wait until they end or the command has no more use for them."""
        launch, command = self._launch, os.getppid()

        def wanted() -> bool:
            return launch.wanted and os.getppid() == command and not self._forced

        threading.Thread(target=self._submit, args=[scheduler], daemon=True).start()
        # A launcher gives up at the first job that is lost, and may never notice a cancelled one.
        self._wait(lambda: wanted() and (any_running(launch) or not scheduler.is_over(bool(self._error))))
        if self._succeeded.is_set():
            return
        if wanted():
            if self._error and not (launch.directory / "jobs").exists() and not scheduler.queued:
                raise self._error  # no job ever started
            print("A job was lost:", self._error or "the scheduler ended it")
            for log in islice(launch.directory.glob("submitit/*/*.err"), 5):
                print(log.read_text(errors="replace"))
            return
        launch.plan_path.unlink(missing_ok=True)
        self._wait(lambda: not (scheduler.launcher.local or scheduler.queued), 2)  # one may be on its way
        scheduler.cancel(running=False)
        for patience in (5, 30):
            self._wait(lambda: any_running(launch), patience)
            if any_running(launch):
                scheduler.cancel(running=True)

    def _submit(self, scheduler: Scheduler) -> None:
        launcher, jobs = scheduler.launcher, scheduler.jobs
        task = JobTask(self._launch, launcher, scheduler.environment | launcher.worker_environment)
        if not launcher.local:
            workers = count(launcher.workers_per_job, "worker")
            Event("notice", f"Submitting {count(jobs, 'job')} of {workers}").send()
        try:
            _submit(scheduler.settings, task, jobs)
            self._succeeded.set()
        except Exception as error:
            self._error = error

    def _wait(self, condition: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while (
            condition() and not self._forced and time.monotonic() < deadline and not self._succeeded.wait(0.2)
        ):
            self._relay()
        self._relay()

    def _relay(self) -> None:
        """Pass on the whole lines that jobs on other machines have added to their journals."""
        with suppress(OSError):  # a stale handle, for example: the next look will do
            for path in self._launch.directory.glob("*.journal"):
                with path.open("rb") as journal:
                    journal.seek(self._relayed[path.name])
                    lines, newline, _ = journal.read().rpartition(b"\n")
                    self._relayed[path.name] += os.write(1, lines + newline)


def _cause(error: Exception) -> str:
    """Return the telling line of an error that may quote a job's whole traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return next((line for line in reversed(lines) if re.match(r"[\w.]*Error: |sbatch: ", line)), lines[0])


if __name__ == "__main__":
    with caught(signal.SIGINT, signal.SIGHUP), caught(signal.SIGTERM) as forced:
        try:
            launch, launcher, jobs = pickle.load(sys.stdin.buffer)
            with closing(SCHEDULERS[launcher.name](launcher, launch, jobs)) as scheduler:
                Driver(launch, forced).run(scheduler)
        except Exception as error:
            traceback.print_exc()
            Event("fatal", f"error: the launcher failed: {_cause(error)}").send()
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)  # this process, and whatever the launcher has left
