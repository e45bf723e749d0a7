"""What goes on around the training loop in a worker: checkpoints, forks, locks and progress reports."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cwcc.engines.native import build
from cwcc.engines.trainer import Trainer
from cwcc.engines.training import train
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.rows import Rows, own_rows
from cwcc.spec.trajectory import segments_taken
from cwcc.store import Checkpoint
from cwcc.store.launches import Launch
from cwcc.store.provenance import provenance
from cwcc.store.trunks import save_fork
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import Emit, Event
from cwcc.sweep.forks import Forks
from cwcc.sweep.plan import Plan
from cwcc.sweep.queue import Claim, segment_lock_name

_REPORT_SECONDS = 0.2  # between looks at the stop flag, and between reports
_MIXED_BUILDS = (
    "warning: builds were mixed: some runs continue from checkpoints of another compiler or CPU, and may "
    "round differently from a run trained alone. Each result.json lists its builds under provenance"
)


def _describe_build(spec: RunSpec) -> str:
    if spec.engine == "native" and isinstance(spec.model, ModelSpec):
        return build.describe(spec.model)
    return f"torch {provenance()['torch']} on {provenance()['cpu'] if spec.device == 'cpu' else spec.device}"


@dataclass(frozen=True)
class WorkerContext:
    """What all the runs of one worker have in common."""

    launch: Launch
    plan: Plan
    checkpoint_seconds: float
    emit: Emit
    stop: threading.Event
    slot: int = 0  # the worker's number on its machine


class Attempt:
    """One worker's turn at the run that it has claimed. It provides the training loop's `Hooks`."""

    def __init__(self, context: WorkerContext, claim: Claim, writer: RunWriter, trainer: Trainer) -> None:
        self._context, self._claim, self._writer, self._trainer = context, claim, writer, trainer
        self._rows: Rows = {}
        if claim.checkpoint:
            trainer.restore(claim.checkpoint.state, claim.checkpoint.step)
            writer.builds = claim.checkpoint.builds
            self._rows, claim.checkpoint = claim.checkpoint.rows, None
        self._path = segments_taken(claim.spec, trainer.schedule_memory())
        self._forks = Forks(context.plan, self._path, after=trainer.step)
        self._first_step, self._build = trainer.step, _describe_build(claim.spec)
        self._saved = self._reported = time.monotonic()
        self._last_stop = trainer.step, self._saved

    def run(self) -> Event:
        """Train until the run is done, diverges or is told to stop. Return the event that says which."""
        trainer, writer = self._trainer, self._writer
        status = train(trainer, self._rows, self)
        if status == "paused":
            writer.pause()
        else:
            # The last checkpoint has this run's rows alone, so its bytes do not depend on the sweep.
            writer.save(trainer.step, trainer.state(), own_rows(trainer.spec, self._rows))
            writer.finish(status, trainer.final_scores())
        return Event(status, self._claim.spec.run_id, trainer.step)

    def wants_row(self, step: int) -> bool:
        """Return whether a run that will fork from this one evaluates at `step`."""
        return self._forks.wants_row(step)

    def next_stop(self, step: int) -> int:
        """Return the next step that a fork needs, or an earlier one if it is time to report by then."""
        (earlier, then), now = self._last_stop, time.monotonic()
        self._last_stop = step, now
        stride = int(_REPORT_SECONDS * (step - earlier) / max(now - then, 1e-6))
        return self._forks.next_stop(step, limit=step + max(stride, 1))

    def checkpoint(self, trainer: Trainer, rows: Rows, *, last: bool) -> bool:
        """Save the fork and the checkpoint that are due, and report. Return False once told to stop."""
        context, step = self._context, trainer.step
        self._follow_schedule()
        self._record_build()
        if fork := self._forks.take(step):
            self._writer.credit(step)
            with self._locking_next_segment(step):
                checkpoint = Checkpoint(fork.trunk, step, trainer.state(), rows, self._writer.builds)
                save_fork(context.launch.root, checkpoint, fork.intervals, trainer.spec.extra_metrics)
        if last:
            return True
        now, stopping = time.monotonic(), context.stop.is_set()
        if step and (stopping or now - self._saved >= context.checkpoint_seconds):
            with self._locking_next_segment(step):
                self._writer.save(step, trainer.state(), rows)
            self._saved = now
        if now - self._reported >= _REPORT_SECONDS:
            context.emit(Event("reached", self._claim.spec.run_id, step))
            self._reported = now
        return not stopping

    def _record_build(self) -> None:
        writer = self._writer
        if self._trainer.step > self._first_step and self._build not in writer.builds:
            writer.builds += (self._build,)
            if len(writer.builds) > 1:
                self._context.emit(Event("notice", text=_MIXED_BUILDS))

    def _follow_schedule(self) -> None:
        """If the schedule reacts now, leave the shared trunk, and keep a fork at this onset."""
        spec, step, memory = self._trainer.spec, self._trainer.step, self._trainer.schedule_memory()
        if memory and memory[0] == step < spec.steps:
            self._path = segments_taken(spec, memory)
            self._forks = Forks(self._context.plan, self._path, after=step - 1, onset=(step, spec.eval_every))

    @contextmanager
    def _locking_next_segment(self, step: int) -> Iterator[None]:
        """Lock the next segment before the checkpoint appears, so that no other worker starts it too."""
        claim, launch = self._claim, self._context.launch
        ahead = launch.lock(segment_lock_name(self._path, step)) if step < claim.spec.steps else None
        try:
            yield
        finally:
            if ahead:
                if claim.segment_lock:
                    claim.segment_lock.release()
                claim.segment_lock = ahead
