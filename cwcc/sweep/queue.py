"""A worker's view of the plan: which run to take next. Workers agree through the store alone."""

import heapq
import time
from collections import defaultdict, deque
from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments, trunk_at, waiting_segments
from cwcc.store import Checkpoint, Run
from cwcc.store.checkpoints import read_header
from cwcc.store.files import NewerFormat, Unreadable, exists
from cwcc.store.launches import Launch
from cwcc.store.locks import Lock
from cwcc.store.runs import RESULT, read_run, run_directory
from cwcc.store.trunks import Finder, fork_path
from cwcc.sweep.events import Emit, Event
from cwcc.sweep.plan import Job, Plan

_ORPHAN_SECONDS = 5.0  # how long a killed worker's supervisor gets to mark its run as failed


def segment_lock_name(path: list[Segment], step: int) -> str:
    """Return the name of the lock on training `path` onward from `step`, so that only one worker does it."""
    return f"{trunk_at(path, step + 1)}-{step}"


@dataclass
class Claim:
    """A run that one worker holds, and the checkpoint that it starts from."""

    spec: RunSpec
    checkpoint: Checkpoint | None
    run_lock: Lock
    segment_lock: Lock | None

    def release(self) -> None:
        """Let go of the run and of its segment."""
        if self.segment_lock:
            self.segment_lock.release()
        self.run_lock.release()


class Queue:
    """Hands out the ready job with the most work behind it."""

    def __init__(self, launch: Launch, plan: Plan, emit: Emit) -> None:
        self._launch, self._emit = launch, emit
        self._ready: list[tuple[float, str, Job]] = []
        self._children: dict[str, deque[Job]] = defaultdict(deque)
        self._watched: set[str] = set()  # parents that have been tried, and whose children still wait
        self._given_up: set[str] = set()
        self._orphans: dict[str, float] = {}
        self._announced = False
        self.wanted = True  # after `ready` is exhausted: whether any job may yet need this worker
        for job in sorted(plan.jobs, key=lambda job: job.begin):
            if job.parent:
                self._children[job.parent].append(job)
            else:
                self._push(job)

    def ready(self) -> Generator[Job, None, None]:
        """Yield the jobs to try, best first. Each stays in the queue until it has finished or failed."""
        self.wanted = False
        tried = []
        try:
            self._release(list(self._watched))
            while self._ready:
                job = heapq.heappop(self._ready)[2]
                if job.run_id in self._children:
                    self._watched.add(job.run_id)
                    self._release([job.run_id])
                settled, run = self._look(job.run_id)
                if settled:
                    continue
                tried.append(job)
                ours = run is not None and run.launch == self._launch.name
                if run and run.status == "running":
                    self.wanted |= not ours
                    if not ours and not self._announced:
                        self._announced = True
                        self._emit(Event("notice", text="Another sweep is training some of these runs"))
                    continue
                self.wanted = True
                now = time.monotonic()
                if not ours or now - self._orphans.setdefault(job.run_id, now) > _ORPHAN_SECONDS:
                    yield job
            self.wanted |= bool(self._watched)
        finally:
            for job in tried:
                self._push(job)

    def claim(self, job: Job) -> Claim | None:
        """Lock the job's run, or return None if another worker has it or the segment that it starts with."""
        spec = RunSpec.from_dict(job.config)
        if spec.run_id != job.run_id:
            raise RuntimeError("the code has changed since this sweep began, and with it the run's id")
        with ExitStack() as locks:
            if (run_lock := self._launch.lock(job.run_id)) is None:
                return None
            locks.enter_context(run_lock)
            if self._look(job.run_id)[0]:
                return None
            root, waiting, segment_lock = self._launch.root, waiting_segments(spec), None
            source = next(Finder(root, lambda _: None).sources(spec, spec.steps), None)
            step = source.step if source else 0
            still_waiting = waiting and (source is None or source.trunk == trunk_at(waiting, step))
            ahead = waiting if still_waiting else segments(spec)
            if step < spec.steps:
                if (segment_lock := self._launch.lock(segment_lock_name(ahead, step))) is None:
                    return None
                locks.enter_context(segment_lock)
            checkpoint = Finder(root, self._discard).load(spec, spec.steps)
            if checkpoint and checkpoint.step > step:  # the segment's last holder has just moved on
                return None
            locks.pop_all()
            return Claim(spec, checkpoint, run_lock, segment_lock)

    def give_up(self, run_id: str) -> None:
        """Never offer this run again, even if the store could not record its failure."""
        self._given_up.add(run_id)

    def _push(self, job: Job) -> None:
        heapq.heappush(self._ready, (-job.work, job.run_id, job))

    def _look(self, run_id: str) -> tuple[bool, Run | None]:
        """Whether this launch is through with the run, and if not, its record."""
        if run_id in self._given_up or exists(run_directory(self._launch.root, run_id) / RESULT):
            return True, None
        try:
            run = read_run(self._launch.root, run_id)
        except Unreadable:
            return False, None
        return bool(run and (run.finished or (run.status, run.launch) == ("failed", self._launch.name))), run

    def _release(self, parents: list[str]) -> None:
        for parent in parents:
            settled, run = self._look(parent)
            # A parent that another sweep trains goes by our forks without keeping them.
            passed = run.step if run and run.status == "running" else 0
            waiting = self._children[parent]
            while waiting and (settled or passed > waiting[0].begin or self._can_fork(waiting[0])):
                self._push(waiting.popleft())
            if not waiting:
                del self._children[parent]
                self._watched.remove(parent)

    def _can_fork(self, job: Job) -> bool:
        try:
            header = read_header(fork_path(self._launch.root, job.trunk or "", job.begin))
        except (FileNotFoundError, Unreadable):
            return False
        return header.serves(job.config["eval_every"], RunSpec.from_dict(job.config).extra_metrics)

    def _discard(self, damage: Unreadable) -> None:
        self._emit(damage_notice(self._launch.root, damage))
        if damage.path.parent.parent.name == "trunks" and not isinstance(damage, NewerFormat):
            with suppress(OSError):
                damage.path.unlink()


def damage_notice(root: Path, damage: Unreadable) -> Event:
    """Return the warning for a damaged file. Every process words it alike, so the user reads it once."""
    place = damage.path.absolute().relative_to(root.absolute())
    return Event("notice", text=f"warning: {place} is damaged and will be made again: {damage.cause}")
