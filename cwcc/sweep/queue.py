"""A worker's view of the plan: which run to take next. Workers agree through the store alone."""

import heapq
import time
from collections import defaultdict, deque
from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments, trunk_at, waiting_segments
from cwcc.store import Checkpoint, Run
from cwcc.store.checkpoints import read_header
from cwcc.store.files import NewerFormat, Unreadable, exists
from cwcc.store.launches import Launch
from cwcc.store.locks import Lock
from cwcc.store.runs import RESULT, read_run, run_directory
from cwcc.store.trunks import Finder, fork_path
from cwcc.sweep.events import Event
from cwcc.sweep.inventory import damage_warning
from cwcc.sweep.plan import Job

_ORPHAN_SECONDS = 5.0  # how long the job of a killed worker gets to mark its run as failed


def segment_lock_name(path: list[Segment], step: int) -> str:
    """Return the name of the lock on training `path` onward from `step`, so that only one worker does it."""
    return f"{trunk_at(path, step + 1)}-{step}"


@dataclass
class Claim:
    """A run that one worker holds, and the checkpoint that it starts from."""

    spec: RunSpec
    checkpoint: Checkpoint | None
    run_lock: Lock
    segment_lock: ExitStack  # holds the lock on the stretch that is being trained, if any


class Queue:
    """Hands out the ready one of `jobs` that has the most work behind it."""

    def __init__(self, launch: Launch, jobs: list[Job]) -> None:
        self._launch = launch
        self._ready: list[tuple[float, str, Job]] = []
        self._children: dict[str, deque[Job]] = defaultdict(deque)
        self._watched: set[str] = set()  # parents that have been tried, and whose children still wait
        self._orphans: dict[str, float] = {}
        self.given_up: set[str] = set()  # never offered again, even if the store could not record a failure
        self.wanted = True  # after `ready` is exhausted: whether any job may yet need this worker
        for job in sorted(jobs, key=lambda job: job.begin):
            if job.parent:
                self._children[job.parent].append(job)
            else:
                self._push(job)

    def ready(self) -> Generator[Job, None, None]:
        """Yield the jobs to try, best first. Each stays in the queue until it has finished or failed."""
        self.wanted = False
        for parent in list(self._watched):
            self._release(parent)
        with ExitStack() as put_back:
            while self._ready:
                job = heapq.heappop(self._ready)[2]
                self._release(job.run_id)
                settled, run = self._look(job.run_id)
                if not settled:
                    put_back.callback(self._push, job)
                    if self._is_free(run):
                        yield job
        self.wanted |= bool(self._watched)

    def claim(self, job: Job, locks: ExitStack) -> Claim | None:
        """Lock the job's run until `locks` closes. None if another worker has it, or its first segment."""
        spec, launch = RunSpec.from_dict(job.config), self._launch
        if spec.run_id != job.run_id:
            raise RuntimeError("the code has changed since this sweep began, and with it the run's id")
        run_lock = launch.lock(job.run_id)
        if run_lock is None:
            return None
        locks.enter_context(run_lock)
        if self._look(job.run_id)[0]:
            return None
        source, waiting = Finder(launch.root).nearest(spec), waiting_segments(spec)
        step = source.step if source else 0
        still_waiting = waiting and (source is None or source.trunk == trunk_at(waiting, step))
        segment = locks.enter_context(ExitStack())
        if step < spec.steps:
            lock = launch.lock(segment_lock_name(waiting if still_waiting else segments(spec), step))
            if lock is None:
                return None
            segment.enter_context(lock)
        checkpoint = Finder(launch.root, self._discard).load(spec, spec.steps)
        if checkpoint and checkpoint.step > step:  # the segment's last holder has just moved on
            return None
        return Claim(spec, checkpoint, run_lock, segment)

    def _push(self, job: Job) -> None:
        heapq.heappush(self._ready, (-job.work, job.run_id, job))

    def _look(self, run_id: str) -> tuple[bool, Run | None]:
        """Return whether this launch is through with the run, and if not, its record."""
        root, run = self._launch.root, None
        if run_id in self.given_up or exists(run_directory(root, run_id) / RESULT):
            return True, None
        with suppress(Unreadable):
            run = read_run(root, run_id)
        return bool(run and (run.finished or (run.status, run.launch) == ("failed", self._launch.name))), run

    def _is_free(self, run: Run | None) -> bool:
        """Return whether an unsettled run may be claimed now, and note whether it is worth waiting for."""
        ours = run and run.launch == self._launch.name
        running = run and run.status == "running"
        self.wanted |= not (ours and running)
        if running and not ours:
            Event("notice", "Another sweep is training some of these runs").send()
        if run and ours and not running:
            return time.monotonic() - self._orphans.setdefault(run.run_id, time.monotonic()) > _ORPHAN_SECONDS
        return not running

    def _release(self, parent: str) -> None:
        """Make ready the children of `parent` that need not wait for it any longer."""
        waiting = self._children.get(parent)
        if waiting:
            settled, run = self._look(parent)
            # A parent that another sweep trains goes by our forks without keeping them.
            passed = run.step if run and run.status == "running" else 0
            while waiting and (settled or passed > waiting[0].begin or self._can_fork(waiting[0])):
                self._push(waiting.popleft())
        if waiting:
            self._watched.add(parent)
        else:
            self._watched.discard(parent)

    def _can_fork(self, job: Job) -> bool:
        try:
            header = read_header(fork_path(self._launch.root, job.trunk, job.begin))
        except (FileNotFoundError, Unreadable):
            return False
        return header.serves(job.config["eval_every"], RunSpec.from_dict(job.config).extra_metrics)

    def _discard(self, damage: Unreadable) -> None:
        Event("notice", damage_warning(self._launch.root, damage)).send()
        if damage.path.parent.parent.name == "trunks" and not isinstance(damage, NewerFormat):
            with suppress(OSError):
                damage.path.unlink()
