"""What runs will cost, from a moment of real training on this machine."""

import time
from dataclasses import replace
from typing import NamedTuple

from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.plan import model_size, step_work
from cwcc.sweep.text import one_line

_SAMPLE_SECONDS = 0.15  # for one shape
_ALLOWANCE_SECONDS = 1.5  # for all; a shape that is left is scaled from the first of its family
# A larger model or batch is not built. Its cost is scaled from that of a small one.
_MOST_DIM, _MOST_BATCH_SIZE = 256, 1024


class Unmeasurable(Exception):
    """This machine cannot train the run, though another may."""


class Cost(NamedTuple):
    """The time that a job takes, and the size of one of its checkpoints."""

    seconds: float
    checkpoint: float  # bytes


def costs(found: Inventory) -> list[Cost]:
    """Return the cost of each job that `found` plans. Raises `Unmeasurable` if one cannot be trained here."""
    deadline = time.monotonic() + _ALLOWANCE_SECONDS
    rates: dict[str, tuple[float, float, float]] = {}  # by shape, and by family
    result = []
    for job in found.plan.jobs:
        spec = found.specs[job.run_id]
        family, shape = _family_and_shape(spec)
        if shape not in rates:
            rates[shape] = (
                rates[family] if family in rates and time.monotonic() > deadline else _measure(spec)
            )
            rates.setdefault(family, rates[shape])
        step, evaluation, checkpoint = rates[shape]
        evaluations = job.steps / spec.eval_every + 2
        seconds = job.steps * step * step_work(spec) + evaluations * evaluation * model_size(spec)
        result.append(Cost(seconds, checkpoint * model_size(spec)))
    return result


def _family_and_shape(spec: RunSpec) -> tuple[str, str]:
    """Runs of one shape cost the same. Within a family, one run's cost can be scaled to another's."""
    optimizer = getattr(spec.optimizer, "code", spec.optimizer.kind)
    family = [spec.task.kind, spec.engine, spec.device, optimizer, spec.batch_size == "full"]
    task = spec.task.identity()
    if "seed" in task:
        task = task | {"seed": 0, "digest": ""}
    model = step_work(spec) if isinstance(spec.model, ModelSpec) else spec.model
    return repr(family), repr([family, task, model, spec.batch_size])


def _measure(spec: RunSpec) -> tuple[float, float, float]:
    """Return a step's seconds per `step_work`, and an evaluation's seconds and the bytes per `model_size`."""
    small = spec
    if isinstance(spec.batch_size, int):
        small = replace(small, batch_size=min(spec.batch_size, _MOST_BATCH_SIZE))
    if isinstance(spec.model, ModelSpec) and spec.model.dim > _MOST_DIM:
        small = replace(small, model=replace(spec.model, dim=ModelSpec.dim, heads=ModelSpec.heads))
    clock = time.thread_time if spec.device == "cpu" else time.perf_counter
    try:
        trainer = Trainer(small)
        trainer.advance(1)  # the first step pays for allocation
        began, spent = clock(), 0.0
        while spent < _SAMPLE_SECONDS:
            trainer.advance(trainer.step * 2)
            spent = clock() - began
        trainer.metrics()
        evaluation = clock() - began - spent
        checkpoint = sum(array.nbytes for array in trainer.state().values())
    except Exception as error:
        raise Unmeasurable(f"a trial step of run {spec.run_id} failed here ({one_line(error)})") from error
    weights = model_size(small)
    return spent / (trainer.step - 1) / step_work(small), evaluation / weights, checkpoint / weights
