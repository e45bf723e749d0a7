"""The process that hands a round of jobs to Hydra's launcher, and sees that none is left behind.

It is apart from the sweep because those launchers block, keep global state, and cannot be cancelled. Its
standard input is a pipe from the sweep: when that closes, for whatever reason, it ends the jobs.
"""

import os
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from hydra.conf import HydraConf
from hydra.types import HydraContext
from hydra.utils import get_class
from omegaconf import OmegaConf

from cwcc.store.files import names, read_json
from cwcc.store.launches import Launch
from cwcc.sweep.cluster.job import JobTask, Journal, NoHydra, any_running
from cwcc.sweep.cluster.schedulers import SCHEDULERS
from cwcc.sweep.events import Event
from cwcc.sweep.signals import counted
from cwcc.sweep.text import count

_GRACE_SECONDS = 30.0


def _literal(value: Any) -> Any:
    """Settings are resolved already, so a `${…}` that is left is meant for a shell."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _submit(settings: dict[str, Any], job_task: JobTask, jobs: int) -> None:
    """Blocks until the jobs return, or until one of them is lost."""
    hydra = OmegaConf.structured(HydraConf)
    hydra.merge_with(
        {
            "sweep": {"dir": _literal(str(job_task.directory)), "subdir": "."},
            "job": {"name": "cwcc", "chdir": False},
            "output_subdir": None,
            "hydra_logging": {"root": None},
            "job_logging": {"root": None},
        }
    )
    arguments: Any = OmegaConf.create(_literal(settings))
    del arguments._target_
    launcher = get_class(settings["_target_"])(**arguments)
    context = HydraContext(config_loader=cast(Any, NoHydra()), callbacks=cast(Any, NoHydra()))
    launcher.setup(hydra_context=context, task_function=job_task, config=OmegaConf.create({"hydra": hydra}))
    for result in launcher.launch([[]] * jobs, initial_job_idx=0):
        _ = result.return_value  # raises what the job raised


def _in_background(task: Callable[[], object]) -> "Future[object]":
    """On a thread that the process need not wait for."""
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _job_errors(directory: Path) -> str:
    logs = sorted(directory.glob("submitit/*/*.err"))[:5]
    return "\n".join(log.read_text(errors="replace")[-2000:] for log in logs)


def _cause(error: Exception) -> str:
    """The telling line of an error that may quote a job's whole traceback."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return next((line for line in reversed(lines) if re.match(r"[\w.]*Error: |sbatch: ", line)), lines[0])


def drive(launch: Launch, directory: Path) -> None:
    """Submit the round of jobs that `directory` asks for, and wait until they end or the sweep does."""
    request = read_json(directory / "request.json")
    assert request is not None
    (directory / "jobs").mkdir()
    journal = Journal(directory)
    dismissed = _in_background(lambda: os.read(0, 1))
    scheduler = SCHEDULERS[request["launcher"]](request["settings"], launch, directory)
    with closing(scheduler), counted(signal.SIGTERM) as forced:
        jobs = min(request["jobs"], scheduler.capacity)
        job_task = JobTask(
            launch, directory, scheduler.workers, scheduler.environment | request["environment"]
        )
        journal(
            Event("notice", text=f"Submitting {count(jobs, 'job')} of {count(job_task.workers, 'worker')}")
        )
        submitted = _in_background(lambda: _submit(scheduler.settings, job_task, jobs))
        while wait([dismissed], 0.2).not_done and not forced:
            # The launcher gives up at the first job that is lost, and may never notice a cancelled one.
            if submitted.done() and submitted.exception() is None:
                return
            if not any_running(directory) and scheduler.is_over(submitted.done()):
                error = submitted.exception() if submitted.done() else None
                if error and names(directory / "events") == [journal.name] and not scheduler.queued:
                    raise error  # no job ever started
                if error or not submitted.done():
                    journal(Event("output", text=f"A job was lost: {error or _job_errors(directory)}"))
                return

        with suppress(OSError):
            launch.stop_path.touch()
        wait([submitted], 0 if scheduler.queued else 2)  # a submission may be on its way
        scheduler.cancel(running=False)
        for patience in (5.0, _GRACE_SECONDS):
            deadline = time.monotonic() + patience
            while any_running(directory) and time.monotonic() < deadline and not forced:
                time.sleep(0.1)
            if any_running(directory):
                scheduler.cancel(running=True)
        if not forced and not scheduler.queued:  # local jobs are our children: leave none behind
            wait([submitted], _GRACE_SECONDS)


if __name__ == "__main__":
    try:
        drive(Launch(Path(sys.argv[1]), sys.argv[2]), Path(sys.argv[3]))
    except Exception as error:
        traceback.print_exc()
        sys.exit(_cause(error))
