"""A worker process: it claims runs from a launch's plan until none is left.

Its standard input is a pipe from its supervisor. When that closes, by choice or because the supervisor has
died, the worker checkpoints and exits.
"""

import errno
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

from cwcc.engines.native.build import BuildError
from cwcc.engines.trainer import Trainer
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.store.files import read_json
from cwcc.store.launches import Launch
from cwcc.store.locks import LockLost
from cwcc.store.writer import RunWriter
from cwcc.sweep.devices import use_device
from cwcc.sweep.events import STOPPED, Event
from cwcc.sweep.plan import Job, Plan
from cwcc.sweep.queue import Queue
from cwcc.sweep.training import Attempt, WorkerContext
from cwcc.tasks import Dataset

_GRACE_SECONDS = 20.0  # to checkpoint in, once told to stop
_FULL = (errno.ENOSPC, errno.EDQUOT)
_FULL_IN_A_ROW = 3
_LOST = "warning: a worker was silent for so long that another took over its run; it wrote nothing more"


class Worker:
    """Claims one run after another from the plan in `context`, and trains it."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._queue = Queue(context.launch, context.plan, context.emit)
        self._full = 0
        self._datasets: dict[object, Dataset] = {}

    def work(self) -> None:
        """Train runs until none is left or the worker is told to stop."""
        pause = 0.01
        while not self._context.stop.is_set():
            with closing(self._queue.ready()) as jobs:
                attempted = any(map(self._attempt, jobs))
            if attempted:
                pause = 0.01
            elif self._queue.wanted:
                self._context.stop.wait(pause)
                pause = min(pause * 1.2, 0.5)
            else:
                return

    def _attempt(self, job: Job) -> bool:
        """False if the job is not free."""
        launch, emit = self._context.launch, self._context.emit
        claim = writer = None
        try:
            if (claim := self._queue.claim(job)) is None:
                return False
            step = claim.checkpoint.step if claim.checkpoint else 0
            writer = RunWriter(launch.root, claim.spec, launch.name, claim.run_lock.check)
            emit(Event("claimed", job.run_id, step))
            writer.begin(step)
            use_device(claim.spec, self._context.slot)
            trainer = Trainer(Store(launch.root).with_source(claim.spec), self._dataset(claim.spec))
            emit(Attempt(self._context, claim, writer, trainer).run())
            self._full = 0
        except Exception as error:
            if launch.deleted:
                self._context.stop.set()
            elif claim and (isinstance(error, LockLost) or not claim.run_lock.held):
                emit(Event("notice", text=_LOST))
                emit(Event("paused", job.run_id))
            elif writer and isinstance(error, BuildError) and self._context.stop.wait(0.2):
                writer.pause()  # the signal that stops this worker has ended its compiler too
                emit(Event("paused", job.run_id, step))
            else:
                self._fail(job, error, writer)
        finally:
            if claim:
                claim.release()
        return True

    def _dataset(self, spec: RunSpec) -> Dataset:
        """The last one is kept, because neighbouring runs often share it."""
        if spec.task not in self._datasets:
            self._datasets = {spec.task: Store(self._context.launch.root).dataset(spec)}
        return self._datasets[spec.task]

    def _fail(self, job: Job, error: Exception, writer: RunWriter | None) -> None:
        launch, emit = self._context.launch, self._context.emit
        self._queue.give_up(job.run_id)
        cause = _portable(f"{type(error).__name__}: {error}", launch.root).splitlines()[0]
        details = _portable("".join(traceback.format_exception(error)), launch.root)
        if not (writer and writer.fail(cause, details)):
            emit(Event("output", text=details))
        emit(Event("failed", job.run_id, text=cause))
        self._full = self._full + 1 if isinstance(error, OSError) and error.errno in _FULL else 0
        if self._full >= _FULL_IN_A_ROW:
            emit(Event("fatal", text="the disk is full; free some space, as with `cwcc clean`"))
            self._context.stop.set()


def _portable(text: str, root: Path) -> str:
    """Paths relative to the outputs directory or to the import path: the store holds no absolute ones."""
    for directory in [str(root), *sorted(sys.path, key=len, reverse=True)]:
        if len(directory) > 1:
            text = text.replace(directory + os.sep, "")
    return text


def _emit(event: Event) -> None:
    with suppress(BrokenPipeError):
        os.write(1, event.encode())


def _watch_supervisor(stop: threading.Event) -> None:
    while os.read(0, 4096):
        pass
    stop.set()
    time.sleep(_GRACE_SECONDS)
    os._exit(STOPPED)


def main(root: str, name: str, slot: str) -> int:
    """Work as number `slot` for the launch `name` in the outputs directory `root`. Return the exit status."""
    faulthandler.enable()
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        threading.Thread(target=stop.set).start()  # the interrupted thread may hold the flag's own lock

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, on_signal)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the supervisor decides
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the supervisor held signals back until now
    threading.Thread(target=_watch_supervisor, args=[stop], daemon=True).start()

    launch = Launch(Path(root), name)
    if (content := read_json(launch.plan_path)) is None:
        return STOPPED
    plan, seconds = Plan.from_dict(content), content["checkpoint_seconds"]
    Worker(WorkerContext(launch, plan, seconds, _emit, stop, int(slot))).work()
    return STOPPED if stop.is_set() else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
