"""What runs will cost, from a moment of real training on this machine."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from cwcc.custom.parts import CustomModel
from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.sweep.plan import model_size, step_work

_SAMPLE_SECONDS = 0.15  # for one shape
_ALLOWANCE_SECONDS = 1.5  # for all; the shapes that are left are scaled from the first
# A larger model or batch is not built. Its cost is scaled from that of a small one.
_MOST_DIM, _MOST_BATCH_SIZE = 256, 1024


class Unmeasurable(Exception):
    """This machine cannot train the run, though another may."""


class Cost(NamedTuple):
    """What one step, one evaluation and one checkpoint of a run cost."""

    step: float  # seconds
    evaluation: float  # seconds
    checkpoint: float  # bytes

    def seconds(self, spec: RunSpec, steps: int) -> float:
        """Return the time that it takes to train `steps` steps of the run `spec`."""
        return steps * self.step + (steps / spec.eval_every + 2) * self.evaluation


def _scaled(cost: Cost, known: RunSpec, spec: RunSpec) -> Cost:
    work = step_work(spec) / step_work(known)
    weights = model_size(spec) / model_size(known)
    return Cost(cost.step * work, cost.evaluation * weights, cost.checkpoint * weights)


def _shape(spec: RunSpec) -> str:
    task = {key: value for key, value in spec.task.identity().items() if key != "seed"}
    if "seed" in spec.task.identity():
        task.pop("digest", None)
    model = spec.model if isinstance(spec.model, CustomModel) else step_work(spec)
    return repr([task, model, spec.batch_size, _family(spec)])


def _family(spec: RunSpec) -> str:
    """Within a family, one run's cost can be scaled to another's."""
    optimizer = getattr(spec.optimizer, "code", spec.optimizer.kind)
    return repr([spec.task.kind, spec.engine, spec.device, optimizer, isinstance(spec.batch_size, int)])


def _measure(spec: RunSpec) -> Cost:
    small = spec
    if isinstance(spec.batch_size, int):
        small = replace(small, batch_size=min(spec.batch_size, _MOST_BATCH_SIZE))
    if isinstance(spec.model, ModelSpec) and spec.model.dim > _MOST_DIM:
        small = replace(small, model=replace(spec.model, dim=ModelSpec.dim, heads=ModelSpec.heads))
    try:
        return _scaled(_sample(small), small, spec)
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
    """Return the cost of each of `specs`, by run id. Raises `Unmeasurable` if one cannot be trained here."""
    deadline = time.monotonic() + _ALLOWANCE_SECONDS
    by_shape: dict[str, Cost] = {}
    first: dict[str, tuple[Cost, RunSpec]] = {}  # by family
    found = {}
    for spec in specs:
        if (shape := _shape(spec)) not in by_shape:
            if _family(spec) in first and time.monotonic() > deadline:
                by_shape[shape] = _scaled(*first[_family(spec)], spec)
            else:
                by_shape[shape] = _measure(spec)
                first.setdefault(_family(spec), (by_shape[shape], spec))
        found[spec.run_id] = by_shape[shape]
    return found
