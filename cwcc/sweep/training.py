"""What goes on around the training loop in a worker: checkpoints, forks, locks and progress reports."""

import time
from contextlib import ExitStack

from cwcc.engines.native import build
from cwcc.engines.trainer import Trainer
from cwcc.engines.training import train
from cwcc.spec import RunSpec
from cwcc.spec.rows import Rows, own_rows, without_keys
from cwcc.spec.trajectory import segments_taken, trunk_at
from cwcc.store import Checkpoint
from cwcc.store.launches import Launch
from cwcc.store.provenance import provenance
from cwcc.store.trunks import save_fork
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import Event
from cwcc.sweep.plan import Plan
from cwcc.sweep.queue import Claim, segment_lock_name

_STRIDE_SECONDS = 0.2  # between looks at whether to stop
_MIXED_BUILDS = (
    "warning: builds were mixed: some runs continue from checkpoints of another compiler or CPU,\n"
    "  so they may round differently from a run trained alone. Each result.json lists its builds"
)


def _describe_build(spec: RunSpec) -> str:
    parts = [] if spec.engine == "torch" else [build.describe(spec.transformer)]
    if spec.engine != "native":
        device = provenance()["cpu"] if spec.device == "cpu" else spec.device
        parts.append(f"torch {provenance()['torch']} on {device}")
    return "; ".join(parts)


class Attempt:
    """One worker's turn at the run that it has claimed. It provides the training loop's `Hooks`.

    It leaves the forks that `plan` asks for, and pauses once `signals` holds anything.
    """

    def __init__(
        self,
        launch: Launch,
        plan: Plan,
        signals: list[float],
        claim: Claim,
        writer: RunWriter,
        trainer: Trainer,
    ) -> None:
        self._launch, self._plan, self._signals = launch, plan, signals
        self._claim, self._writer, self._trainer = claim, writer, trainer
        self._rows: Rows = {}
        if claim.checkpoint:
            trainer.restore(claim.checkpoint.state, claim.checkpoint.step)
            writer.builds = claim.checkpoint.builds
            self._rows, claim.checkpoint = claim.checkpoint.rows, None
        self._path = segments_taken(claim.spec, trainer.schedule_memory())
        # The forks still ahead: by step, each `eval_every` of the runs that fork there.
        self._forks = plan.forks_on(self._path, trainer.step)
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
        return Event(status, "", self._claim.spec.run_id, trainer.step)

    def wants_row(self, step: int) -> bool:
        """Return whether a run that will fork from this one evaluates at `step`."""
        return any(step % every == 0 for every in set().union(*self._forks.values()))

    def next_stop(self, step: int) -> int:
        """Return the next step that a fork needs, or an earlier one if it is time to report by then."""
        (earlier, then), now = self._last_stop, time.monotonic()
        self._last_stop = step, now
        stride = int(_STRIDE_SECONDS * (step - earlier) / max(now - then, 1e-6))
        rows = [step - step % every + every for every in set().union(*self._forks.values())]
        return min([step + max(stride, 1), *self._forks, *rows])

    def checkpoint(self, trainer: Trainer, rows: Rows, *, last: bool) -> bool:
        """Save the fork and the checkpoint that are due, and report. Return False once told to stop."""
        plan, writer, step = self._plan, self._writer, trainer.step
        self._follow_schedule()
        if step > self._first_step and self._build not in writer.builds:
            if writer.builds:
                Event("notice", _MIXED_BUILDS).send()
            writer.builds += (self._build,)
        if intervals := self._forks.pop(step, None):
            writer.credit(step)
            fork = Checkpoint(trunk_at(self._path, step), step, trainer.state(), rows, writer.builds)
            with self._next_segment(step):
                save_fork(self._launch.root, fork, intervals, trainer.spec.extra_metrics)
        if last:
            return True
        now, stopping = time.monotonic(), bool(self._signals)
        if step and (stopping or now - self._saved >= plan.checkpoint_seconds):
            with self._next_segment(step):
                writer.save(step, trainer.state(), rows)
            self._saved = now
        if now - self._reported >= plan.report_seconds:
            score = without_keys(rows[max(rows)]).get(plan.metric)
            Event("reached", "", self._claim.spec.run_id, step, score).send()
            self._reported = now
        return not stopping

    def _follow_schedule(self) -> None:
        """If the schedule reacts now, leave the shared trunk, and keep a fork at this onset."""
        spec, step, memory = self._trainer.spec, self._trainer.step, self._trainer.schedule_memory()
        if memory and memory[0] == step < spec.steps:
            self._path = segments_taken(spec, memory)
            self._forks = self._plan.forks_on(self._path, step - 1)
            if step:
                self._forks[step] = [*self._forks.get(step, []), spec.eval_every]

    def _next_segment(self, step: int) -> ExitStack:
        """Lock the next segment before its checkpoint appears, and return the last one's lock to release."""
        claim, last = self._claim, ExitStack()
        lock = step < claim.spec.steps and self._launch.lock(segment_lock_name(self._path, step))
        if lock:
            last = claim.segment_lock.pop_all()
            claim.segment_lock.enter_context(lock)
        return last
