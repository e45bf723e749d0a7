"""A worker process: it claims runs from a launch's plan until none is left."""

import errno
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import lru_cache

from cwcc.engines.native.build import BuildError
from cwcc.engines.trainer import Trainer
from cwcc.store import Store
from cwcc.store.files import read_json
from cwcc.store.launches import Launch
from cwcc.store.writer import RunWriter
from cwcc.sweep.devices import use_device
from cwcc.sweep.events import Event
from cwcc.sweep.plan import Job, Plan
from cwcc.sweep.queue import Queue
from cwcc.sweep.signals import caught
from cwcc.sweep.text import one_line
from cwcc.sweep.training import Attempt, WorkerContext

_GRACE_SECONDS = 20.0  # to checkpoint in, once told to stop
_FULL_IN_A_ROW = 3
_LOST = "warning: a worker was silent for so long that another took over its run; it wrote nothing more"


class Worker:
    """Number `slot` of the workers of `launch`. It trains until no run is left or `stopping()` is true."""

    def __init__(self, launch: Launch, slot: int, stopping: Callable[[], bool]) -> None:
        self._launch, self._slot, self._stopping = launch, slot, stopping
        self._store = Store(launch.root)
        self._dataset = lru_cache(1)(self._store.examples)  # neighbouring runs often share one
        self._full = 0

    def work(self) -> None:
        """Claim one run after another, and train it."""
        given = read_json(self._launch.plan_path)
        if given is None:
            return
        plan = Plan([Job(**job) for job in given["jobs"]], given["forks"], given["trunks"])
        context = WorkerContext(self._launch, plan, self._stopping, **given["settings"])
        queue, pause = Queue(self._launch, plan.jobs), 0.01
        while not self._stopping() and self._full < _FULL_IN_A_ROW:
            with closing(queue.ready()) as jobs:
                attempted = any(self._attempt(context, queue, job) for job in jobs)
            if attempted:
                pause = 0.01
            elif queue.wanted:
                time.sleep(pause)
                pause = min(pause * 1.2, 0.5)
            else:
                return

    def _attempt(self, context: WorkerContext, queue: Queue, job: Job) -> bool:
        """Train the job's run, and return True, unless another worker has it."""
        launch, claim, writer = self._launch, None, None
        with ExitStack() as locks:
            try:
                claim = queue.claim(job, locks)
                if claim is None:
                    return False
                spec, step = claim.spec, claim.checkpoint.step if claim.checkpoint else 0
                writer = RunWriter(launch.root, spec, launch.name, claim.run_lock.check)
                Event("claimed", "", job.run_id, step).send()
                writer.begin(step)
                use_device(spec, self._slot)
                trainer = Trainer(self._store.with_source(spec), self._dataset(spec.task))
                ending = Attempt(context, claim, writer, trainer).run()
                self._full = 0
            except Exception as error:
                ending = Event("paused", "", job.run_id)
                if launch.deleted:
                    queue.given_up.add(job.run_id)
                elif claim and not claim.run_lock.held:
                    Event("notice", _LOST).send()
                elif writer and isinstance(error, BuildError) and self._stopping():
                    writer.pause()  # the signal that stops this worker has ended its compiler too
                else:
                    queue.given_up.add(job.run_id)
                    ending = Event("failed", self._fail(error, writer), job.run_id)
        ending.send()
        return True

    def _fail(self, error: Exception, writer: RunWriter | None) -> str:
        """Record `error` as well as the disk allows, and return it in one line."""
        cause, details = self._portable(one_line(error)), self._portable(traceback.format_exc())
        if not (writer and writer.fail(cause, details)):
            Event("output", details).send()
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        self._full = self._full + 1 if full else 0
        if self._full == _FULL_IN_A_ROW:
            Event("fatal", "the disk is full; free some space, as with `cwcc clean`").send()
        return cause

    def _portable(self, text: str) -> str:
        """Make paths relative to the outputs directory or the import path. The store has no absolute ones."""
        for directory in [str(self._launch.root), *sorted(sys.path, key=len, reverse=True)]:
            if len(directory) > 1:
                text = text.replace(directory + os.sep, "")
        return text


def main(launch: Launch, slot: int) -> None:
    """Work as number `slot` for `launch`. At a signal, or when its job or command has gone, checkpoint."""
    faulthandler.enable()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the command decides
    job = os.getppid()

    def watch() -> None:
        while not signals and os.getppid() == job and launch.wanted:
            time.sleep(0.5)
        signals.append(time.monotonic())
        time.sleep(_GRACE_SECONDS)
        os._exit(0)

    with caught(signal.SIGINT, signal.SIGTERM, signal.SIGUSR2) as signals:
        threading.Thread(target=watch, daemon=True).start()
        Worker(launch, slot, lambda: bool(signals)).work()
