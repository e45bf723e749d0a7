"""A few updates with a user's own code before any run begins, so that its faults are bad input."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cwcc.custom.execution import blamed
from cwcc.custom.parts import CustomCode, CustomModel, WithCode
from cwcc.engines.torch.custom import CustomEngine
from cwcc.engines.torch.custom_metrics import columns_of
from cwcc.engines.torch.support import obstacle
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import AdamW, RunSpec
from cwcc.spec.interventions import Intervention, Windowed
from cwcc.spec.metrics import Metrics
from cwcc.spec.schedules import NoDecay
from cwcc.spec.weights import Arrays
from cwcc.tasks import Dataset

_BATCH = 8
# Columns of the frames that are not metrics.
_TAKEN = {
    *("step", "lambda", "run_id", "experiment", "arm", "sweep", "name", "tags", "status", "outcome"),
    *("seed", "steps", "batch_size", "eval_every", "engine", "device", "numerics", "budget", "cpu_seconds"),
    *("chance", "onset", "error", "steps_trained", "split", "group", "seeds", "grokked", "grok_step"),
    *("since_onset", "reasoning", "memorising", "unfitted", "diverged", "unfinished"),
}


def try_code(spec: RunSpec, dataset: Dataset) -> None:
    """Raise `InputError` if the model, optimizer, intervention or a metric of `spec` fails on `dataset`.

    They are added one at a time, so that the message names the one at fault.
    """
    device = "cpu" if obstacle(spec) else spec.device  # a login node may lack the device of its jobs
    size = min(spec.examples_per_step(_BATCH), _BATCH)
    trial = replace(spec, batch_size=size, engine="torch", device=device, schedule=NoDecay())
    trial = replace(trial, optimizer=AdamW(), intervention=Intervention(), metrics=Metrics())
    if isinstance(spec.model, CustomModel):
        _blaming("model", spec.model, lambda: _try_model(trial, dataset))
    trial = replace(trial, optimizer=spec.optimizer)
    _blaming("optimizer", spec.optimizer, lambda: _try_resuming(trial, dataset))
    if isinstance(spec.intervention, Windowed):
        trial = replace(trial, intervention=replace(spec.intervention, start=0, width=3))
        _blaming("intervention", spec.intervention, lambda: _try_resuming(trial, dataset))
    if spec.metrics.named:
        _try_metrics(spec.metrics, Trainer(trial, dataset))


def _blaming(key: str, part: object, attempt: Callable[[], object]) -> None:
    code = part.code if isinstance(part, WithCode) else part
    if isinstance(code, CustomCode) and code.source:
        with blamed(key, code.target, code.source):
            attempt()
    else:
        attempt()


def _try_model(spec: RunSpec, dataset: Dataset) -> None:
    trainer = Trainer(spec, dataset)
    assert isinstance(trainer.engine, CustomEngine)
    if not _same(trainer.state(), Trainer(spec, dataset).state()):
        raise InputError("it starts from other weights each time: draw them from torch's own generator")
    if any(map(np.iscomplexobj, trainer.engine.weights().values())):
        raise InputError("keep its complex parameters as real ones, and use torch.view_as_complex")
    if "metrics" in trainer.state():
        raise InputError("checkpoints keep the name `metrics` for themselves: rename that parameter")
    longest = max(dataset.train, dataset.test, key=lambda examples: examples.lengths.max())
    longest = longest.take(longest.lengths.argmax(0, keepdims=True))
    trainer.advance(1)
    trainer.engine.score(longest)
    if dataset.sequences and trainer.engine.looks_ahead(longest.tokens[:-1].tolist()):
        raise InputError("it reads later tokens, and so this task's answers: give it a causal mask")
    _try_resuming(spec, dataset)


def _try_resuming(spec: RunSpec, dataset: Dataset) -> None:
    alone, fork = Trainer(spec, dataset), Trainer(spec, dataset)
    alone.advance(1)
    fork.restore(alone.state(), 1)
    for trainer in (alone, fork):
        trainer.advance(3)
    if spec.device == "cpu" and not _same(alone.state(), fork.state()):
        raise InputError(
            "it does not continue exactly from a checkpoint: keep its state in parameters, buffers or the "
            "optimizer's state, and draw from torch's own generator"
        )


def _try_metrics(metrics: Metrics, trainer: Trainer) -> None:
    taken = _TAKEN | trainer.metrics().keys()
    for name, metric in metrics.named:
        assert metric.code.source
        with blamed(f"metrics.{name}", metric.code.target, metric.code.source):
            columns = columns_of(name, metric, trainer.spec, trainer.dataset, trainer.state(), 0)
            for column in taken & columns.keys():
                raise InputError(f"there is a column {column} already: give the metric another name")
        taken |= columns.keys()


def _same(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first
    )
