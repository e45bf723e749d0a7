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
from typing import Any

from hydra.conf import HydraConf
from hydra.types import HydraContext
from hydra.utils import get_class
from omegaconf import OmegaConf

from cwcc.store.files import names
from cwcc.store.launches import Launch
from cwcc.sweep.events import Event
from cwcc.sweep.jobs.job import JobTask, NoHydra, any_running
from cwcc.sweep.jobs.schedulers import SCHEDULERS
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.signals import caught
from cwcc.sweep.text import count


def _literal(value: Any) -> Any:
    """Escape each `${…}`. Settings are resolved already, so one that is left is meant for a shell."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _submit(settings: dict[str, Any], task: JobTask, jobs: int) -> None:
    """Have Hydra's launcher call `task` in `jobs` jobs. It blocks until they return, or one is lost."""
    hydra = HydraConf(output_subdir=None, hydra_logging={"root": None}, job_logging={"root": None})
    hydra.sweep.dir, hydra.sweep.subdir = _literal(str(task.launch.directory)), "."
    hydra.job.name, hydra.job.chdir = "cwcc", False
    arguments: Any = OmegaConf.create(_literal(settings))
    launcher = get_class(arguments.pop("_target_"))(**arguments)
    stand_in: Any = NoHydra()
    config = OmegaConf.create({"hydra": hydra})
    launcher.setup(hydra_context=HydraContext(stand_in, stand_in), task_function=task, config=config)
    for result in launcher.launch([[]] * jobs, initial_job_idx=0):
        _ = result.return_value  # raises what the job raised


class Driver:
    """Follows the jobs of `launch`. Once `forced` holds anything, it waits for none of them."""

    def __init__(self, launch: Launch, launcher: Launcher, jobs: int, forced: list[float]) -> None:
        self._launch, self._launcher, self._forced = launch, launcher, forced
        self._command = os.getppid()
        self._scheduler = SCHEDULERS[launcher.name](launcher, launch, jobs)
        self._succeeded = threading.Event()
        self._error: Exception | None = None
        self._relayed = Counter[str]()  # bytes of each job's journal

    def run(self) -> None:
        """Submit the jobs, and wait until they end or the command has no more use for them."""
        launch, scheduler = self._launch, self._scheduler
        with closing(scheduler):
            threading.Thread(target=self._submit, daemon=True).start()
            self._wait(lambda: self._wanted() and not self._lost())
            if self._succeeded.is_set():
                return
            if self._wanted() and not self._forced:
                self._explain_loss()
                return
            launch.plan_path.unlink(missing_ok=True)
            if not self._launcher.local:  # a submission may be on its way
                self._wait(lambda: not scheduler.queued, 2)
            scheduler.cancel(running=False)
            for patience in (5, 30):
                self._wait(lambda: any_running(launch), patience)
                if any_running(launch):
                    scheduler.cancel(running=True)

    def _submit(self) -> None:
        launcher, scheduler = self._launcher, self._scheduler
        environment = scheduler.environment | launcher.worker_environment
        task = JobTask(self._launch, launcher.workers_per_job, environment, launcher.local)
        if not launcher.local:
            Event(
                "notice", f"Submitting {count(scheduler.jobs, 'job')} of {count(task.workers, 'worker')}"
            ).send()
        try:
            _submit(scheduler.settings, task, scheduler.jobs)
            self._succeeded.set()
        except Exception as error:
            self._error = error

    def _wanted(self) -> bool:
        return self._launch.wanted and os.getppid() == self._command

    def _lost(self) -> bool:
        """A launcher gives up at the first job that is lost, and may never notice a cancelled one."""
        return not any_running(self._launch) and self._scheduler.is_over(self._error is not None)

    def _explain_loss(self) -> None:
        directory = self._launch.directory
        if self._error and not (directory / "jobs").exists() and not self._scheduler.queued:
            raise self._error  # no job ever started
        print(f"A job was lost: {self._error or 'the scheduler ended it'}")
        for log in sorted(directory.glob("submitit/*/*.err"))[:5]:
            print(log.read_text(errors="replace")[-2000:])

    def _wait(self, condition: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while condition() and not self._forced and time.monotonic() < deadline:
            if self._succeeded.wait(0.2):
                break
            self._relay()
        self._relay()

    def _relay(self) -> None:
        """Pass on the whole lines that jobs on other machines have added to their journals."""
        journals = self._launch.directory / "journals"
        for name in names(journals):
            with suppress(OSError), (journals / name).open("rb") as journal:
                journal.seek(self._relayed[name])
                lines, newline, _ = journal.read().rpartition(b"\n")
                self._relayed[name] += os.write(1, lines + newline)


def _cause(error: Exception) -> str:
    """Return the telling line of an error that may quote a job's whole traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return next((line for line in reversed(lines) if re.match(r"[\w.]*Error: |sbatch: ", line)), lines[0])


if __name__ == "__main__":
    with caught(signal.SIGINT, signal.SIGHUP), caught(signal.SIGTERM) as forced:
        try:
            launch, launcher, jobs = pickle.load(sys.stdin.buffer)
            Driver(launch, launcher, jobs, forced).run()
        except Exception as error:
            traceback.print_exc()
            Event("fatal", f"the launcher failed: {_cause(error)}").send()
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)  # this process, and whatever the launcher has left
