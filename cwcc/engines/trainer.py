"""One run in memory: it advances, evaluates, and hands over or takes back its state. No files here."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cwcc.diagnostics import order_parameters
from cwcc.engines.interface import Engine, Scores
from cwcc.spec import RunSpec
from cwcc.streams import Stream, batches, generator
from cwcc.tasks import Dataset, Examples
from cwcc.weights import Arrays, initial_weights

# A set of more tokens than this is evaluated on a fixed subsample of about this many, except at the end.
EVALUATION_TOKENS = 12_000
_STEPS_PER_CALL = 100


def make_engine(spec: RunSpec, dataset: Dataset) -> Engine:
    weights = initial_weights(spec.model, dataset, spec.seed)
    if spec.engine == "native":
        from cwcc.engines.native.engine import NativeEngine

        return NativeEngine(spec, dataset, weights)
    from cwcc.engines.torch_engine import TorchEngine

    return TorchEngine(spec, dataset, weights)


def evaluation_sample(examples: Examples) -> Examples:
    """The same examples for every seed and step, so that curves compare."""
    if len(examples.tokens) <= EVALUATION_TOKENS:
        return examples
    count = max(len(examples) * EVALUATION_TOKENS // len(examples.tokens), min(len(examples), 64))
    return examples.take(np.sort(generator(0, Stream.SUBSAMPLE).permutation(len(examples))[:count]))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Trainer:
    """The trajectory is a pure function of the spec: not of how `advance` is called, nor of evaluations.

    While λ is 0 it does not depend on `spec.decay` either.
    """

    def __init__(self, spec: RunSpec, dataset: Dataset | None = None) -> None:
        self.spec = spec
        self.dataset = dataset or spec.task.build()
        self.engine = make_engine(spec, self.dataset)
        self.step = 0
        self._watched = evaluation_sample(self.dataset.train), evaluation_sample(self.dataset.test)

    def advance(self, stop: int) -> None:
        """Train until `stop` updates have been made."""
        spec = self.spec
        while self.step < stop:
            span = self.step, min(stop, self.step + _STEPS_PER_CALL)
            indices = batches(spec.seed, *span, spec.batch_size, len(self.dataset.train))
            self.engine.train(self.step, indices, spec.optimizer.rates(*span), spec.schedule.values(*span))
            self.step = span[1]

    def metrics(self) -> dict[str, float]:
        """A metrics row less `step` and `lambda`: it depends on the weights alone, so forks can share it."""
        train, test = self._watched
        return self._row(train, self.engine.score(train), test, self.engine.score(test))

    def final_scores(self) -> dict[str, Any]:
        """`metrics` over the whole of both sets, the task's `chance`, and accuracy by label in `groups`."""
        data = self.dataset
        train, test = self.engine.score(data.train), self.engine.score(data.test)
        groups: dict[str, dict[str, float]] = {}
        if data.groups:
            labels = np.split(np.array(data.groups), [len(data.train)])
            groups["train"] = _accuracy_by_label(labels[0], data.train, train)
            groups["ood"] = _accuracy_by_label(labels[1], data.test, test)
        metrics = self._row(data.train, train, data.test, test)
        return {"metrics": metrics, "chance": data.chance, "groups": groups}

    def state(self) -> Arrays:
        return self.engine.state()

    def restore(self, state: Arrays, step: int) -> None:
        self.engine.restore(state, step)
        self.step = step

    def _row(self, train: Examples, on_train: Scores, test: Examples, on_test: Scores) -> dict[str, float]:
        row = {}
        for name, examples, scores in (("train", train, on_train), ("ood", test, on_test)):
            row[f"{name}_loss"] = float(scores.loss.sum() / examples.answer_lengths.sum())
            row[f"{name}_acc"] = float(exact_match(examples, scores).mean())
        if self.dataset.sequences:
            row["ood_token_acc"] = float(on_test.correct.sum() / test.answer_lengths.sum())
        with _thread_pools().limit(limits=1):  # LAPACK's last bits depend on its thread count
            return row | order_parameters(self.engine.weights(), self.spec.model.depth)


def exact_match(examples: Examples, scores: Scores) -> np.ndarray:
    """Whether greedy decoding gives each answer.

    It does exactly when every token is the top choice after the true tokens before it: until its first
    mistake, a greedy decoder reads the true tokens. So one pass answers for the whole decoding loop.
    """
    return scores.correct == examples.answer_lengths


def _accuracy_by_label(labels: np.ndarray, examples: Examples, scores: Scores) -> dict[str, float]:
    names, index = np.unique(labels, return_inverse=True)
    accuracy = np.bincount(index, exact_match(examples, scores)) / np.bincount(index)
    return dict(zip(names.tolist(), accuracy.tolist(), strict=True))
