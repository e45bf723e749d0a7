"""What runs will cost, from a moment of real training on this machine."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from cwcc.custom.parts import CustomModel
from cwcc.engines.trainer import Trainer
from cwcc.spec import RunSpec
from cwcc.sweep.plan import step_work

_SAMPLE_SECONDS = 0.15  # for one shape
_ALLOWANCE_SECONDS = 1.5  # for all; the shapes that are left are scaled from the first


class Unmeasurable(Exception):
    """This machine cannot train the run, though another may."""


class Cost(NamedTuple):
    step: float  # seconds
    evaluation: float  # seconds
    checkpoint: float  # bytes

    def seconds(self, spec: RunSpec, steps: int) -> float:
        return steps * self.step + (steps / spec.eval_every + 2) * self.evaluation


def _shape(spec: RunSpec) -> str:
    task = {key: value for key, value in spec.task.identity().items() if key != "seed"}
    if "seed" in spec.task.identity():
        task.pop("digest", None)
    model = spec.model if isinstance(spec.model, CustomModel) else step_work(spec)
    return repr([task, model, spec.batch_size, spec.engine, spec.device, spec.optimizer.kind])


def _measure(spec: RunSpec) -> Cost:
    try:
        return _sample(spec)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise Unmeasurable(f"a trial step of run {spec.run_id} failed here ({cause})") from error


def _sample(spec: RunSpec) -> Cost:
    clock = time.thread_time if spec.device == "cpu" else time.perf_counter
    trainer = Trainer(spec)
    trainer.advance(1)  # the first step pays for allocation
    began = clock()
    while (spent := clock() - began) < _SAMPLE_SECONDS:
        trainer.advance(trainer.step * 2)
    trainer.metrics()
    evaluation = clock() - began - spent
    return Cost(
        spent / (trainer.step - 1), evaluation, sum(array.nbytes for array in trainer.state().values())
    )


def costs(specs: Iterable[RunSpec]) -> dict[str, Cost]:
    """By run id."""
    deadline = time.monotonic() + _ALLOWANCE_SECONDS
    by_shape: dict[str, Cost] = {}
    first: dict[str, tuple[RunSpec, Cost]] = {}  # by task
    found = {}
    for spec in specs:
        if (shape := _shape(spec)) not in by_shape:
            if spec.task.kind in first and time.monotonic() > deadline:
                known, cost = first[spec.task.kind]
                work = step_work(spec) / step_work(known)
                weights = work * known.batch_size / spec.batch_size
                by_shape[shape] = Cost(cost.step * work, cost.evaluation * weights, cost.checkpoint * weights)
            else:
                by_shape[shape] = _measure(spec)
                first.setdefault(spec.task.kind, (spec, by_shape[shape]))
        found[spec.run_id] = by_shape[shape]
    return found
