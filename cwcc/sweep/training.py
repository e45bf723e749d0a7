"""One claimed run, from its checkpoint to its result."""

import math
import time
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event as Flag

from cwcc.engines.trainer import Trainer, evaluation_sample
from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments_taken
from cwcc.store import Checkpoint, Store
from cwcc.store.launches import Launch
from cwcc.store.trunks import save_fork
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import Emit, Event, Kind
from cwcc.sweep.plan import Plan
from cwcc.sweep.queue import Claim, leg_name
from cwcc.tasks import Dataset

_BEAT_SECONDS = 0.2  # between looks at the stop flag, and between reports


def _subsampled(dataset: Dataset) -> bool:
    return any(evaluation_sample(examples) is not examples for examples in (dataset.train, dataset.test))


@dataclass
class Bench:
    """What a worker brings to every run."""

    launch: Launch
    plan: Plan
    checkpoint_seconds: float
    emit: Emit
    stop: Flag
    _datasets: dict[object, Dataset] = field(default_factory=dict)

    def dataset(self, spec: RunSpec) -> Dataset:
        """The last one is kept: neighbouring runs often share it."""
        if spec.task not in self._datasets:
            self._datasets = {spec.task: Store(self.launch.root).dataset(spec)}
        return self._datasets[spec.task]

    def train(self, claim: Claim, writer: RunWriter) -> Event:
        """Until the run is done, diverges or is told to stop. Returns the event that says which."""
        spec = claim.spec
        trainer = Trainer(Store(self.launch.root).with_source(spec), self.dataset(spec))
        rows = {}
        if claim.checkpoint:
            trainer.restore(claim.checkpoint.state, claim.checkpoint.step)
            rows, claim.checkpoint = claim.checkpoint.rows, None
        claim.path = segments_taken(spec, trainer.opening())
        forks = self._forks(claim.path, trainer.step)
        # Rows on the grid of each run that will fork from this one, for as long as it shares the path.
        grids = Counter([spec.eval_every, *(grid for _, _, wanted in forks for grid in wanted)])
        saved = reported = time.monotonic()
        stride, scores = 1, None
        while True:
            step = trainer.step
            if step == spec.steps and not _subsampled(trainer.dataset):
                scores = trainer.final_scores()  # one evaluation serves for the last row too
                rows[step] = scores["metrics"]
            if step not in rows and (step == spec.steps or any(step % grid == 0 for grid in grids)):
                rows[step] = trainer.metrics()
            if (opening := trainer.opening()) and opening.start == step < spec.steps:
                # A triggered run leaves the trunk here, and like any other keeps a checkpoint at its onset.
                claim.path = segments_taken(spec, opening)
                wanted = [spec.eval_every, *(forks[0][2] if forks and forks[0][0] == step else [])]
                forks = deque([(step, claim.path[0].trunk, wanted)] if step else [])
                grids = Counter([spec.eval_every, *wanted])
            if forks and forks[0][0] == step:
                _, trunk, wanted = forks.popleft()
                writer.credit(step)
                with self._next_leg(claim, step):
                    save_fork(self.launch.root, Checkpoint(trunk, step, trainer.state(), rows), wanted)
                grids -= Counter(wanted)
            diverged = spec.evaluates(step) and not math.isfinite(rows[step]["train_loss"])
            if diverged or step == spec.steps:
                break
            now, stopping = time.monotonic(), self.stop.is_set()
            if step and (stopping or now - saved >= self.checkpoint_seconds):
                with self._next_leg(claim, step):
                    writer.save(step, trainer.state(), rows)
                saved = now
            if stopping:
                writer.pause()
                return Event("paused", spec.run_id, step)
            if now - reported >= _BEAT_SECONDS:
                self.emit(Event("reached", spec.run_id, step))
                reported = now
            evaluation = min(step - step % grid + grid for grid in grids)
            now = time.monotonic()
            trainer.advance(min(step + stride, evaluation, forks[0][0] if forks else spec.steps))
            stride = max(1, int(_BEAT_SECONDS * (trainer.step - step) / max(time.monotonic() - now, 1e-6)))

        status: Kind = "diverged" if diverged else "done"
        # The last checkpoint has this run's rows alone, so its bytes do not depend on the sweep around it.
        writer.save(step, trainer.state(), {at: row for at, row in rows.items() if spec.evaluates(at)})
        writer.finish(status, scores or trainer.final_scores())
        return Event(status, spec.run_id, step)

    def _forks(self, path: list[Segment], after: int) -> deque[tuple[int, str, list[int]]]:
        found: deque[tuple[int, str, list[int]]] = deque()
        for trunk, _, end in path:
            planned = self.plan.forks.get(trunk, [])
            first, last = (bisect_right(planned, step, key=lambda fork: fork[0]) for step in (after, end))
            found.extend((step, trunk, grids) for step, grids in planned[first:last])
        return found

    @contextmanager
    def _next_leg(self, claim: Claim, step: int) -> Iterator[None]:
        """Around the writing of a checkpoint: hold the way on from it before anyone can see it."""
        ahead = self.launch.lock(leg_name(claim.path, step)) if step < claim.spec.steps else None
        try:
            yield
        finally:
            if ahead:
                if claim.leg_lock:
                    claim.leg_lock.release()
                claim.leg_lock = ahead
