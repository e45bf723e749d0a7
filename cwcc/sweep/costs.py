"""What runs will cost, from a moment of real training on this machine."""

import time
from dataclasses import replace

from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.plan import model_size, step_work
from cwcc.sweep.text import one_line

_SAMPLE_SECONDS = 0.15
# A larger model or batch is not built. Its cost is scaled from that of a small one.
_MOST_DIM, _MOST_BATCH_SIZE = 256, 1024


class Unmeasurable(Exception):
    """This machine cannot train the run, though another may."""


def costs(found: Inventory) -> tuple[list[float], list[float]]:
    """Return the seconds of each job that `found` plans, and the bytes of one of its checkpoints.

    Of runs that differ only in size, the one with the most work behind it is tried, and the rest are scaled.
    Raises `Unmeasurable` if one cannot be trained here.
    """
    rates, seconds, sizes = {}, [], []
    for job in sorted(found.plan.jobs, key=lambda job: -job.work):
        spec = found.specs[job.run_id]
        own_model = None if isinstance(spec.model, ModelSpec) else spec.model
        family = spec.task.kind, spec.engine, spec.device, spec.optimizer.kind, own_model
        if family not in rates:
            try:
                rates[family] = _measure(_small(spec))
            except Exception as error:
                raise Unmeasurable(f"a trial step of run {spec.run_id} failed ({one_line(error)})") from error
        step, evaluation, checkpoint = rates[family]
        evaluations = job.steps / spec.eval_every + 2
        seconds.append(job.steps * step * step_work(spec) + evaluations * evaluation * model_size(spec))
        sizes.append(checkpoint * model_size(spec))
    return seconds, sizes


def _small(spec: RunSpec) -> RunSpec:
    if isinstance(spec.batch_size, int):
        spec = replace(spec, batch_size=min(spec.batch_size, _MOST_BATCH_SIZE))
    if isinstance(spec.model, ModelSpec) and spec.model.dim > _MOST_DIM:
        spec = replace(spec, model=replace(spec.model, dim=ModelSpec.dim, heads=ModelSpec.heads, init=None))
    return spec


def _measure(spec: RunSpec) -> tuple[float, float, float]:
    """Return a step's seconds per `step_work`, and an evaluation's seconds and the bytes per `model_size`."""
    clock = time.thread_time if spec.device == "cpu" else time.perf_counter
    trainer = Trainer(spec)
    trainer.advance(1)  # the first step pays for allocation
    began, spent = clock(), 0.0
    while spent < _SAMPLE_SECONDS:
        trainer.advance(trainer.step * 2)
        spent = clock() - began
    trainer.metrics()
    evaluation = clock() - began - spent
    checkpoint = sum(array.nbytes for array in trainer.state().values())
    return (
        spent / (trainer.step - 1) / step_work(spec),
        evaluation / model_size(spec),
        checkpoint / model_size(spec),
    )
