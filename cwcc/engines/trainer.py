"""One run in memory: it advances, evaluates, and hands over or takes back its state. No files here."""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from cwcc.custom.parts import CustomModel
from cwcc.diagnostics import module_order_parameters, order_parameters
from cwcc.engines.interface import Engine, Scores
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Opening, Triggered
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import Stream, batches, generator
from cwcc.tasks import Dataset, Examples

# A set of more tokens than this is evaluated on a fixed subsample of about this many, except at the end.
EVALUATION_TOKENS = 12_000
_STEPS_PER_CALL = 100
_OPENING = "schedule:opening"  # a triggered schedule's state in a checkpoint; no parameter has such a name


def make_engine(spec: RunSpec, dataset: Dataset) -> Engine:
    if isinstance(spec.model, CustomModel):
        from cwcc.engines.torch.custom import CustomEngine

        return CustomEngine(spec, dataset)
    weights = initial_weights(spec.model, dataset, spec.seed)
    if spec.engine == "native":
        from cwcc.engines.native.engine import NativeEngine

        return NativeEngine(spec, dataset, weights)
    from cwcc.engines.torch.engine import TorchEngine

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
        self._opening: Opening | None = None  # as decided before this step
        self._latest: dict[int, dict[str, float]] = {}  # so that deciding costs no second evaluation

    def opening(self) -> Opening | None:
        """A triggered schedule's state for the next update: None until it opens, and for other schedules."""
        rule, step = self.spec.schedule, self.step
        if (
            isinstance(rule, Triggered)
            and step % self.spec.eval_every == 0
            and rule.watches(self._opening, step)
        ):
            return rule.decide(self._opening, step, self._latest.get(step) or self.metrics())
        return self._opening

    def advance(self, stop: int) -> None:
        """Train until `stop` updates have been made."""
        spec = self.spec
        while self.step < stop:
            schedule, end = spec.schedule, min(stop, self.step + _STEPS_PER_CALL)
            if isinstance(schedule, Triggered):
                self._opening = self.opening()
                schedule = schedule.realised(self._opening)
                end = min(end, self.step - self.step % spec.eval_every + spec.eval_every)
            span = self.step, end
            indices = batches(spec.seed, *span, spec.batch_size, len(self.dataset.train))
            self.engine.train(self.step, indices, spec.optimizer.rates(*span), schedule.values(*span))
            self.step = span[1]

    def metrics(self) -> dict[str, float]:
        """A metrics row less `step` and `lambda`: it depends on the weights alone, so forks can share it."""
        train, test = self._watched
        row = self._row(train, self.engine.score(train), test, self.engine.score(test))
        self._latest = {self.step: row}
        return row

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
        """Up to the step at which a triggered schedule opens, this is the state of a run with no decay."""
        return self.engine.state() | ({_OPENING: np.array(self._opening)} if self._opening else {})

    def restore(self, state: Arrays, step: int) -> None:
        self.engine.restore(state, step)
        self.step, self._opening, self._latest = step, None, {}
        if _OPENING in state:
            start, end, reference = state[_OPENING].tolist()
            self._opening = Opening(int(start), int(end), reference)

    def _row(self, train: Examples, on_train: Scores, test: Examples, on_test: Scores) -> dict[str, float]:
        row = {}
        for name, examples, scores in (("train", train, on_train), ("ood", test, on_test)):
            row[f"{name}_loss"] = float(scores.loss.sum() / examples.answer_lengths.sum())
            row[f"{name}_acc"] = float(exact_match(examples, scores).mean())
        if self.dataset.sequences:
            row["ood_token_acc"] = float(on_test.correct.sum() / test.answer_lengths.sum())
        with _thread_pools().limit(limits=1):  # LAPACK's last bits depend on its thread count
            if isinstance(self.spec.model, CustomModel):
                return row | module_order_parameters(
                    self.engine.weights(), getattr(self.engine, "matrices", ())
                )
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
