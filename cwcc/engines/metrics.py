"""The metrics of an evaluation. To add one, write a function and name it in `METRICS`.

Its numbers then become columns of `metrics.csv`, of the checkpoints and of every frame. A metric may depend
on the weights, the data and the next batch alone, because runs that share a trunk also share its rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from cwcc.custom.parts import CustomModel
from cwcc.diagnostics import module_order_parameters, order_parameters, squared_norm
from cwcc.engines.interface import Engine, Scores
from cwcc.spec import RunSpec
from cwcc.spec.interventions import Batches
from cwcc.streams import Stream, generator
from cwcc.tasks import Dataset, Examples

# A set of more tokens than this is evaluated on a fixed subsample of about this many, except at the end.
EVALUATION_TOKENS = 12_000


class Scored(NamedTuple):
    """Some examples, and the model's scores on them."""

    examples: Examples
    scores: Scores


@dataclass(frozen=True)
class Evaluation:
    """What a metric is computed from: the run at a step, and its scores on training and OOD examples."""

    spec: RunSpec
    step: int
    dataset: Dataset
    engine: Engine
    batch: Batches  # of the next update
    sets: dict[str, Scored]  # `train`, `ood`, and the task's further test sets


def loss_and_accuracy(evaluation: Evaluation) -> dict[str, float]:
    """Return the mean loss of an answer token, and the share of right answers, or in text of right tokens."""
    row = {}
    for name, (examples, scores) in evaluation.sets.items():
        tokens = examples.answer_lengths.sum()
        row[f"{name}_loss"] = float(scores.loss.sum() / tokens)
        if evaluation.dataset.text:
            row[f"{name}_acc"] = float(scores.correct.sum() / tokens)
        else:
            row[f"{name}_acc"] = float(exact_match(examples, scores).mean())
    return row


def token_accuracy(evaluation: Evaluation) -> dict[str, float]:
    """Return the share of OOD answer tokens that are right, for tasks whose answers have several."""
    if not evaluation.dataset.sequences:
        return {}
    examples, scores = evaluation.sets["ood"]
    return {"ood_token_acc": float(scores.correct.sum() / examples.answer_lengths.sum())}


def weight_diagnostics(evaluation: Evaluation) -> dict[str, float]:
    """Return the condensation, the bridge alignment and the squared norm of the weights."""
    model, engine = evaluation.spec.model, evaluation.engine
    if isinstance(model, CustomModel):
        return module_order_parameters(engine.weights(), getattr(engine, "matrices", ()))
    return order_parameters(engine.weights(), model.depth)


def gradient_norm(evaluation: Evaluation) -> dict[str, float]:
    """Return the norm of the next batch's gradient, before clipping and decay."""
    return {"grad_norm": squared_norm(evaluation.engine.gradients(evaluation.step, evaluation.batch)) ** 0.5}


def custom_metrics(evaluation: Evaluation) -> dict[str, float]:
    """Return the values of the user's own metrics that are due, unless the run has diverged."""
    spec, step = evaluation.spec, evaluation.step
    due = [key for key, every in spec.extra_metrics.items() if step % every == 0 or step == spec.steps]
    if not due or not np.isfinite(evaluation.sets["train"].scores.loss).all():
        return {}
    from cwcc.engines.torch.custom_metrics import Probe

    state = evaluation.engine.state()
    row: dict[str, float] = {}
    for key in due:
        probe = Probe(*spec.metrics.keyed()[key], spec, evaluation.dataset)
        values = probe.columns(state, step, evaluation.engine.altered_model())
        row |= {f"{key}:{column}": value for column, value in values.items()}
        probe.watch.check_files()
    return row


METRICS: list[Callable[[Evaluation], dict[str, float]]] = [
    loss_and_accuracy,
    token_accuracy,
    weight_diagnostics,
    gradient_norm,
    custom_metrics,
]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def measure(evaluation: Evaluation) -> dict[str, float]:
    """Return the row of all `METRICS` for an evaluation."""
    with _thread_pools().limit(limits=1):  # LAPACK's last bits depend on its thread count
        return {name: value for metric in METRICS for name, value in metric(evaluation).items()}


def evaluation_sample(examples: Examples) -> Examples:
    """Return `examples`, or a subsample if they are many. It is the same for every seed and step."""
    if len(examples.tokens) <= EVALUATION_TOKENS:
        return examples
    count = max(len(examples) * EVALUATION_TOKENS // len(examples.tokens), min(len(examples), 64))
    return examples.take(np.sort(generator(0, Stream.SUBSAMPLE).permutation(len(examples))[:count]))


def exact_match(examples: Examples, scores: Scores) -> NDArray[np.bool_]:
    """Return, for each of `examples`, whether greedy decoding gives its answer.

    It does exactly when every token is the top choice after the true tokens before it: until its first
    mistake, a greedy decoder reads the true tokens. So one pass answers for the whole decoding loop.
    """
    return scores.correct == examples.answer_lengths


def accuracy_by_group(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    """Return the accuracy on each of the task's groups of examples, given an evaluation on the whole sets."""
    data, groups = evaluation.dataset, {}
    if data.groups:
        train, ood = np.split(np.array(data.groups), [len(data.train)])
        for split, labels in (("train", train), ("ood", ood)):
            names, index = np.unique(labels, return_inverse=True)
            accuracy = np.bincount(index, exact_match(*evaluation.sets[split])) / np.bincount(index)
            groups[split] = dict(zip(names.tolist(), accuracy.tolist(), strict=True))
            groups[split].pop("", None)  # examples without a label
    return groups
