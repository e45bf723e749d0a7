"""The training loop: evaluate, checkpoint, advance. Files, locks and forks are left to its `Hooks`."""

import math
from typing import Literal, Protocol

from cwcc.engines.trainer import Trainer
from cwcc.spec.rows import Rows


class Hooks(Protocol):
    """What the loop asks of whoever stores the run."""

    def wants_row(self, step: int) -> bool:
        """Return whether to evaluate at `step` although the run itself would not."""

    def checkpoint(self, trainer: Trainer, rows: Rows, *, last: bool) -> bool:
        """Save whatever is due at this step, which may be the run's `last`. Return whether to go on."""

    def next_stop(self, step: int) -> int:
        """Return the step, after `step`, by which the loop must call again."""


def train(trainer: Trainer, rows: Rows, hooks: Hooks) -> Literal["done", "diverged", "paused"]:
    """Train from the step that `trainer` is at, adding each evaluation to `rows`. Return how it ended."""
    spec = trainer.spec
    while True:
        step = trainer.step

        # Evaluate. A row that came with a checkpoint is measured again, since it may lack a metric, or
        # be another run's, whose next batch differs.
        if spec.evaluates(step) or hooks.wants_row(step) or step in rows:
            rows[step] = rows.get(step, {}) | trainer.metrics()
        diverged = spec.evaluates(step) and not math.isfinite(rows[step]["train_loss"])

        # Checkpoint.
        if trainer.watch:
            trainer.watch.check_files()
        go_on = hooks.checkpoint(trainer, rows, last=diverged or step == spec.steps)
        if diverged:
            return "diverged"
        if step == spec.steps:
            return "done"
        if not go_on:
            return "paused"

        # Advance.
        next_evaluation = step - step % spec.eval_every + spec.eval_every
        trainer.advance(min(next_evaluation, hooks.next_stop(step), spec.steps))
