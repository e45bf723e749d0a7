"""A few updates with a user's own code before any run begins.

The trial turns its faults into bad input, and finds what a run depends on beside its source.
"""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils._pytree import tree_leaves

from cwcc.custom.execution import blamed
from cwcc.custom.parts import CustomCode, CustomModel
from cwcc.custom.watch import Files, Watch
from cwcc.diagnostics import squared_norm
from cwcc.engines.torch.custom import CustomEngine
from cwcc.engines.torch.custom_metrics import Probe
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import AdamW, RunSpec
from cwcc.spec.budget import rate_varies
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import CustomIntervention, Intervention, Windowed
from cwcc.spec.metrics import CustomMetric, Metrics
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.spec.schedules import NoDecay
from cwcc.spec.weights import Arrays
from cwcc.tasks import Dataset

_BATCH = 8
_OPENED_UNSEEN = (
    ".safetensors",
    ".h5",
    ".hdf5",
    ".parquet",
    ".arrow",
)  # their libraries bypass Python's `open`
# Columns of the frames that are not metrics.
_TAKEN = """
    step lambda run_id experiment arm sweep name tags status outcome seed init_seed batch_seed steps
    batch_size eval_every engine device numerics revised budget cpu_seconds chance onset error steps_trained
    split group seeds grokked grok_step since_onset reasoning memorising unfitted diverged unfinished
"""


def shrinks_weights(spec: RunSpec) -> bool:
    """Return whether the schedule of `spec` acts on the weights themselves, and not on their gradients."""
    return spec.decay.mode != "coupled" and spec.schedule.kind != "none"


def try_code(
    spec: RunSpec, notices: dict[str, None], values: dict[str, float]
) -> dict[CustomCode, CustomCode]:
    """Try each piece of a user's code in `spec`, and return it with what it reads added to its digest.

    The pieces are added one at a time, so that an `InputError` names the one at fault. Lines for the user
    go into `notices`, and what their metrics give into `values`.
    """
    dataset = spec.task.build()
    size = min(spec.examples_per_step(_BATCH), _BATCH)
    trial = replace(spec, batch_size=size, engine="torch", schedule=NoDecay(), metrics=Metrics())
    trial = replace(trial, optimizer=AdamW(), intervention=Intervention())
    intervention = spec.intervention
    if isinstance(intervention, Windowed):  # a user's function may count on the step at which it begins
        onset = intervention.start if isinstance(intervention, CustomIntervention) else 0
        intervention = replace(intervention, start=onset, width=3)
    parts: dict[str, Any] = {"model": spec.model, "optimizer": spec.optimizer, "intervention": intervention}
    tried, known = {}, set[str]()
    for key, part in parts.items():
        trial, code = replace(trial, **{key: part}), getattr(part, "code", part)
        if not isinstance(code, CustomCode):
            Trainer(trial, dataset)
            continue
        with blamed(key, code.target, code.source):
            if isinstance(part, CustomModel):
                _try_model(trial, dataset)
            if isinstance(part, CustomOptimizer) and rate_varies(spec):
                _try_rates(trial, dataset)
            if isinstance(part, CustomOptimizer) and shrinks_weights(spec):
                _try_shrinking(trial, dataset)
            trainer, kept = _try_resuming(trial, dataset, may_retrain=key != "model")
            for name in [name for name in kept if name not in known][:1]:
                line = f"{code.target} keeps state in {name}, which checkpoints do not hold"
                notices[f"{line}: its forks and resumed runs train again from step 0"] = None
            # Earlier releases lost such state at a fork, so their runs must not be taken for these.
            lost = set(kept) - known or (key == "optimizer" and any(map(_was_lost, trainer.state())))
            assert trainer.watch
            tried[code] = _noted(code, trainer.watch.files[code], ["keeps state"] if lost else [])
            known.update(kept)
    if spec.metrics.named:
        tried |= _try_metrics(spec.metrics, Trainer(trial, dataset), values)
    return tried


def _was_lost(name: str) -> bool:
    return name.startswith("tree:") or ":optimizer " in name


def _noted(code: CustomCode, files: Files, remarks: list[str]) -> CustomCode:
    """Return `code` with the files that it read, or that it or its arguments name, in its digest."""
    assert code.source
    for path in files.written.intersection(files.inputs()):
        raise InputError(f"it keeps state in the file {path}, which forks would share: use a variable")
    texts = [str(each) for each in tree_leaves(code.node)]
    folders = filter(os.path.isdir, texts)
    unseen = [*re.findall(r"""[^"'\n]+(?=["'])""", "".join(code.source.files.values()))]
    unseen += [str(path) for folder in folders for path in Path(folder).iterdir()]
    texts += [text for text in unseen if text.endswith(_OPENED_UNSEEN)]
    named = {Path(text).absolute() for text in filter(os.path.isfile, texts)}
    source = code.source.noting([*files.inputs(), *(named - files.written)], remarks)
    return replace(code, source_digest=source.digest, source=source)


def _try_model(spec: RunSpec, dataset: Dataset) -> None:
    trainer = Trainer(spec, dataset)
    assert isinstance(trainer.engine, CustomEngine)
    if _differing(trainer.state(), Trainer(spec, dataset).state()):
        raise InputError("it starts from other weights each time: draw them from torch's own generator")
    if any(map(np.iscomplexobj, trainer.engine.weights().values())):
        raise InputError("keep its complex parameters as real ones, and use torch.view_as_complex")
    if "metrics" in trainer.engine.weights():
        raise InputError("checkpoints keep the name `metrics` for themselves: rename that parameter")
    longest = max(dataset.train, dataset.test, key=lambda examples: examples.lengths.max())
    longest = longest.take(longest.lengths.argmax(0, keepdims=True))
    trainer.advance(1)
    trainer.engine.score(longest)
    # An answer is in the input if it has several tokens, or if its example is among longer ones.
    needs_mask = dataset.sequences or dataset.text or np.ptp(dataset.train.lengths) > 0
    if needs_mask and trainer.engine.looks_ahead(longest.tokens[:-1].tolist()):
        raise InputError("it reads later tokens, and so this task's answers: give it a causal mask")


def _try_rates(spec: RunSpec, dataset: Dataset) -> None:
    """Refuse an optimizer that moves alike whatever its rate is after the first step."""
    ends = []
    for rates in ([1.0], [1.0, 1.0, 1.0], [1.0, 0.5, 0.5]):
        trainer = Trainer(spec, dataset)
        rates = [spec.optimizer.lr * rate for rate in rates]
        trainer.engine.train(0, trainer.batches(len(rates)), rates, [0.0] * len(rates), None)
        ends.append(trainer.engine.weights())
    if _differing(ends[0], ends[1]) and not _differing(ends[1], ends[2]):
        raise InputError(
            "this optimizer ignores changes of the rate: "
            "leave out intervention=lr, optimizer.warmup and optimizer.lr_schedule"
        )


def _try_shrinking(spec: RunSpec, dataset: Dataset) -> None:
    """Refuse an optimizer that pulls halved weights back to a copy of its own."""
    trainer = Trainer(replace(spec, decay=DecaySpec("shrink", "all+embeddings")), dataset)
    before, strengths = squared_norm(trainer.engine.weights()), [0, 0.5] + [0] * 14
    trainer.engine.train(0, trainer.batches(16), [spec.optimizer.lr / 1000] * 16, strengths, None)
    if squared_norm(trainer.engine.weights()) > 0.7 * before:
        raise InputError("it undoes the decay from a copy of the weights: use decay.mode=coupled")


def _try_resuming(spec: RunSpec, dataset: Dataset, may_retrain: bool) -> tuple[Trainer, list[str]]:
    """Refuse code whose run depends on forks or evaluations. Return a trainer, and its unsaved state."""
    alone, fork = Trainer(spec, dataset), Trainer(spec, dataset)
    assert alone.watch and fork.watch
    alone.step = fork.step = onset = spec.intervention.window.start
    alone.advance(onset + 1)
    fork.restore(alone.state() if may_retrain else alone.engine.state(), onset + 1)
    alone.metrics()  # this may fill a cache, but a second evaluation must change nothing
    alone.watch.settle()
    alone.metrics()
    drifting = alone.watch.changed()
    for trainer in (alone, fork):
        trainer.advance(onset + 3)
    kept = fork.watch.changed()
    differing = _differing(alone.engine.state(), fork.engine.state()) if spec.device == "cpu" else []
    if drifting or differing:
        culprit = (drifting or kept or differing)[0]
        raise InputError(
            f"it does not continue exactly from a checkpoint or an evaluation, as {culprit} shows: "
            "keep state in buffers or the optimizer's state, and draw from torch's own generator"
        )
    return alone, kept


def _try_metrics(
    metrics: Metrics, trainer: Trainer, values: dict[str, float]
) -> dict[CustomCode, CustomCode]:
    taken, first = {*_TAKEN.split(), *trainer.metrics()}, trainer.state()
    trainer.advance(1)
    tried = {}
    for name, metric in metrics.named:
        with blamed(f"metrics.{name}", metric.code.target, metric.code.source):
            columns, watch = _try_metric(name, metric, trainer, first)
            for column in taken & columns.keys():
                raise InputError(f"there is a column {column} already: give the metric another name")
            tried[metric.code] = _noted(metric.code, watch.files[metric.code], [])
        taken |= columns.keys()
        values |= columns
    return tried


def _try_metric(
    name: str, metric: CustomMetric, trainer: Trainer, first: Arrays
) -> tuple[dict[str, float], Watch]:
    """Refuse a metric whose value depends on its earlier calls. A cache is no such memory."""
    probe = Probe(name, metric, trainer.spec, trainer.dataset)
    columns = probe.columns(first, 0)
    kept = probe.watch.changed()
    if kept:
        fresh = Probe(name, metric, trainer.spec, trainer.dataset).columns(trainer.state(), 1)
        used = probe.columns(trainer.state(), 1)
        probe.watch.settle()
        probe.columns(trainer.state(), 1)
        if repr(used) != repr(fresh) or probe.watch.changed():
            raise InputError(
                f"it keeps state in {kept[0]}, which a fork would lose: compute it from the model alone"
            )
    return columns, probe.watch


def _differing(first: Arrays, second: Arrays) -> list[str]:
    """Return the names of the arrays that are not the same in both."""
    return [
        name
        for name in first | second
        if name not in first or name not in second or first[name].tobytes() != second[name].tobytes()
    ]
