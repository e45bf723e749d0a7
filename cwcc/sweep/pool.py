"""The workers of one machine. Every launcher ends here: a laptop runs one pool, a cluster one in each job.

joblib runs a supervisor for each core. The supervisors are threads, and each has a worker process of its own,
because a pool of processes gives up all its work when one of them is killed.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from joblib import Parallel, delayed

from cwcc.spec import RunSpec
from cwcc.store.files import Unreadable, read_json
from cwcc.store.launches import Launch
from cwcc.store.runs import read_run
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import STOPPED, Emit, Event, decode
from cwcc.sweep.plan import Plan

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_HELD_BACK = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2)
_FALSE_STARTS = 3  # workers in a row that die before they claim a run


def child_environment() -> dict[str, str]:
    """Return an environment in which `python -P` imports what this process would, even from a checkout."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


class Pool:
    """`size` worker processes for `launch`, with extra `environment` variables. Their events go to `emit`."""

    def __init__(self, launch: Launch, size: int, emit: Emit, environment: Mapping[str, str]) -> None:
        self._launch, self._size, self._emit = launch, size, emit
        self._environment = child_environment() | dict(environment) | dict.fromkeys(_THREAD_SETTINGS, "1")
        self._workers: set[subprocess.Popen[bytes]] = set()
        self._guard = threading.Lock()
        self._stopping = False

    def run(self) -> None:
        """Work until no run is left or `stop` has taken effect. Call it in a thread of its own."""
        Parallel(self._size, backend="threading", batch_size=1)(
            delayed(self._supervise)(slot) for slot in range(self._size)
        )

    def stop(self, *, force: bool = False) -> None:
        """Tell the workers to checkpoint and exit or, with `force`, kill them."""
        with self._guard:
            self._stopping = True
            for worker in self._workers:
                if force:
                    worker.kill()
                elif worker.stdin:
                    worker.stdin.close()

    def _supervise(self, slot: int) -> None:
        # A worker inherits this mask, so a Ctrl-C while it starts waits for its handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HELD_BACK)
        false_starts = 0
        while worker := self._start(slot):
            run_id, claimed, printed = None, False, deque[str](maxlen=200)
            for line in worker.stdout or ():
                for event in decode(line):
                    if event.kind == "claimed":
                        run_id, claimed = event.run_id, True
                        printed.clear()
                    elif event.kind in ("paused", "done", "diverged", "failed"):
                        run_id = None
                    elif event.kind == "output":
                        printed.append(event.text)
                    elif event.kind == "fatal":
                        self.stop()
                    self._emit(event)
            with self._guard:
                self._workers.remove(worker)
            status = worker.wait()
            for pipe in filter(None, (worker.stdin, worker.stdout)):
                pipe.close()
            if status == 0 or self._stopping or self._launch.deleted:
                return
            if run_id:
                self._record_death(run_id, f"its worker {_fate(status)}", "\n".join(printed))
            elif status != STOPPED:
                last_words = f": {printed[-1]}" if printed else ""
                self._emit(Event("notice", text=f"warning: a worker with no run {_fate(status)}{last_words}"))
            false_starts = 0 if claimed else false_starts + 1
            if false_starts >= _FALSE_STARTS:
                return

    def _start(self, slot: int) -> "subprocess.Popen[bytes] | None":
        with self._guard:
            if self._stopping:
                return None
            arguments = str(self._launch.root), self._launch.name, str(slot)
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "cwcc.sweep.worker", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=self._environment,
            )
            self._workers.add(worker)
            return worker

    def _record_death(self, run_id: str, cause: str, printed: str) -> None:
        """The run is not tried again in this launch: what killed one worker would kill the next."""
        launch = self._launch
        time.sleep(0.2)  # if the whole job is being killed, the run is interrupted and has not failed
        with suppress(OSError, Unreadable):
            for _ in range(20):
                if lock := launch.lock(run_id):
                    break
                time.sleep(0.05)
            else:
                return  # another worker has taken the run up
            with lock:
                if (run := read_run(launch.root, run_id)) and run.finished:
                    self._emit(Event.ending(run))
                    return
                jobs = Plan.from_dict(read_json(launch.plan_path) or Plan().to_dict()).jobs
                for config in (job.config for job in jobs if job.run_id == run_id):
                    RunWriter(launch.root, RunSpec.from_dict(config), launch.name).fail(cause, printed)
        self._emit(Event("failed", run_id, text=cause))


def _fate(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), perhaps for lack of memory"
    return f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
