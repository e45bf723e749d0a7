"""One round of jobs, as the command sees it: a driver process, and the events that come from it."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from cwcc.store.launches import Launch
from cwcc.sweep.events import Event, decode
from cwcc.sweep.launcher import Launcher


class Round:
    """Has `launcher` start `jobs` jobs, which work on the plan of `launch`."""

    def __init__(self, launch: Launch, launcher: Launcher, jobs: int) -> None:
        self._launch, self._local = launch, launcher.local
        self.events = queue.SimpleQueue[Event]()
        # `python -P` then imports what this process would, even from a checkout.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._driver = subprocess.Popen(
            [sys.executable, "-Pu", "-m", "cwcc.sweep.jobs.driver", launch.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | launcher.worker_environment if launcher.local else environment,
            process_group=0,  # it must outlive a Ctrl-C, to cancel the jobs
        )
        self._reader = threading.Thread(target=self._read, args=[(launch, launcher, jobs)], daemon=True)
        self._reader.start()

    @property
    def over(self) -> bool:
        """Whether the driver has ended, and all its events have been taken."""
        if self._driver.poll() is None:
            return False
        self.signal(signal.SIGKILL)  # what a driver leaves behind if it is killed
        self._reader.join(1)
        return self.events.empty()

    def stop(self, *, force: bool = False) -> None:
        """Tell the workers to checkpoint and end. With `force`, do not wait for them."""
        if force:
            self._driver.terminate()
        elif self._launch.plan_path.exists():
            self._launch.plan_path.unlink(missing_ok=True)
            if self._local:
                self.signal(signal.SIGINT)  # it is quicker, and ends a compiler too

    def signal(self, number: int) -> None:
        """Send a signal to the driver, and to all that it has started on this machine."""
        with suppress(OSError):
            os.killpg(self._driver.pid, number)

    def _read(self, request: object) -> None:
        assert self._driver.stdin and self._driver.stdout
        with self._driver.stdout as lines:
            with suppress(BrokenPipeError), self._driver.stdin as pipe:
                pickle.dump(request, pipe)
            for line in lines:
                for event in decode(line):
                    self.events.put(event)
        self.events.put(Event("output"))  # wakes whoever waits for one
