"""A worker process: it claims runs from a launch's plan until none is left."""

import errno
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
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
from cwcc.sweep.training import Attempt

_GRACE_SECONDS = 20.0  # to checkpoint in, once told to stop
_LOST = "warning: a worker was silent for so long that another took over its run; it wrote nothing more"


class Worker:
    """Worker number `slot` of `launch`. It trains until no run is left or `signals` holds anything."""

    def __init__(self, launch: Launch, plan: Plan, slot: int, signals: list[float]) -> None:
        self._launch, self._plan, self._slot, self._signals = launch, plan, slot, signals
        self._store = Store(launch.root)
        self._dataset = lru_cache(1)(self._store.examples)  # neighbouring runs often share one
        self._queue = Queue(launch, plan.jobs)

    def work(self) -> None:
        """Claim one run after another, and train it."""
        pause = 0.01
        while self._queue.wanted and not self._signals:
            with closing(self._queue.ready()) as jobs:
                attempted = any(map(self._attempt, jobs))
            pause = 0.01 if attempted else min(pause * 1.2, 0.5)
            if not attempted:
                time.sleep(pause)

    def _attempt(self, job: Job) -> bool:
        """Train the job's run, and return True, unless another worker has it."""
        launch, claim, writer = self._launch, None, None
        with ExitStack() as locks:
            try:
                claim = self._queue.claim(job, locks)
                if claim is None:
                    return False
                spec, step = claim.spec, claim.checkpoint.step if claim.checkpoint else 0
                writer = RunWriter(launch.root, spec, launch.name, claim.run_lock.check)
                Event("claimed", "", job.run_id, step).send()
                writer.begin(step)
                use_device(spec, self._slot)
                trainer = Trainer(self._store.with_source(spec), self._dataset(spec.task))
                ending = Attempt(launch, self._plan, self._signals, claim, writer, trainer).run()
            except Exception as error:
                ending = Event("paused", "", job.run_id)
                if launch.deleted:
                    self._signals.append(0)
                elif claim and not claim.run_lock.held:
                    Event("notice", _LOST).send()
                elif writer and isinstance(error, BuildError) and self._signals:
                    writer.pause()  # the signal that stops this worker has ended its compiler too
                else:
                    self._queue.given_up.add(job.run_id)
                    ending = Event("failed", self._fail(error, writer), job.run_id)
        ending.send()
        return True

    def _fail(self, error: Exception, writer: RunWriter | None) -> str:
        """Record `error` as well as the disk allows, and return it in one line."""
        cause, details = self._portable(one_line(error)), self._portable(traceback.format_exc())
        if not (writer and writer.fail(cause, details)):
            Event("output", details).send()
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            Event("fatal", "error: the disk is full; free some space, as with `cwcc clean`").send()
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
        if content := read_json(launch.plan_path):
            Worker(launch, Plan.from_dict(content), slot, signals).work()
