"""One run in memory: it advances, evaluates, and hands over or takes back its state. No files here."""

from typing import Any

import numpy as np

from cwcc.custom.parts import CustomModel
from cwcc.engines.interface import Engine
from cwcc.engines.metrics import Evaluation, Scored, accuracy_by_group, evaluation_sample, measure
from cwcc.engines.metrics import exact_match as exact_match
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Memory
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import batches
from cwcc.tasks import Dataset, Examples

_STEPS_PER_CALL = 100
_MEMORY = "schedule:opening"  # a reacting schedule's memory in a checkpoint; no parameter has such a name


def make_engine(spec: RunSpec, dataset: Dataset) -> Engine:
    """Return the engine that `spec` names, holding the run's initial weights for `dataset`."""
    if isinstance(spec.model, CustomModel):
        from cwcc.engines.torch.custom import CustomEngine

        return CustomEngine(spec, dataset)
    weights = initial_weights(spec.model, dataset, spec.seed)
    if spec.engine == "native":
        from cwcc.engines.native.engine import NativeEngine

        return NativeEngine(spec, dataset, weights)
    from cwcc.engines.torch.engine import TorchEngine

    return TorchEngine(spec, dataset, weights)


class Trainer:
    """The run `spec` at some step, on `dataset` or by default on its task's examples.

    The weights at a step depend on the spec alone, and not on how `advance` was called or on evaluations.
    """

    def __init__(self, spec: RunSpec, dataset: Dataset | None = None) -> None:
        self.spec = spec
        self.dataset = dataset or spec.task.build()
        self.engine = make_engine(spec, self.dataset)
        self.step = 0
        self._samples = evaluation_sample(self.dataset.train), evaluation_sample(self.dataset.test)
        self._memory: Memory | None = None  # as decided before this step
        self._latest: tuple[Evaluation, dict[str, float]] | None = None  # of this step, if it was evaluated

    def advance(self, stop: int) -> None:
        """Train until `stop` updates have been made."""
        spec = self.spec
        while self.step < stop:
            start, end = self.step, min(stop, self.step + _STEPS_PER_CALL)
            if spec.schedule.reacts:
                end = min(end, start - start % spec.eval_every + spec.eval_every)
            self._memory = self.schedule_memory()
            indices = batches(spec.seed, start, end, spec.batch_size, len(self.dataset.train))
            rates = spec.optimizer.rates(start, end)
            strengths = spec.schedule.realised(self._memory).values(start, end)
            self.engine.train(start, indices, rates, strengths)
            self.step, self._latest = end, None

    def schedule_memory(self) -> Memory | None:
        """Return what the schedule has decided for the next update, or None if it has not reacted."""
        schedule, step = self.spec.schedule, self.step
        if step % self.spec.eval_every == 0 and schedule.watches(self._memory, step):
            return schedule.decide(self._memory, step, self._latest[1] if self._latest else self.metrics())
        return self._memory

    def metrics(self) -> dict[str, float]:
        """Evaluate the model, and return a row of metrics without `step` and `lambda`."""
        self._latest = self._evaluate(*self._samples)
        return self._latest[1]

    def final_scores(self) -> dict[str, Any]:
        """Return `metrics` over the whole of both sets, the task's `chance`, and the accuracy of `groups`."""
        data = self.dataset
        whole = self._samples[0] is data.train and self._samples[1] is data.test
        evaluation, row = self._latest if whole and self._latest else self._evaluate(data.train, data.test)
        return {"metrics": row, "chance": data.chance, "groups": accuracy_by_group(evaluation)}

    def state(self) -> Arrays:
        """Return all that `restore` needs: the weights, the optimizer's state and the schedule's memory."""
        return self.engine.state() | ({_MEMORY: np.array(self._memory)} if self._memory else {})

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from the `state` of this run, or of one on the same trunk, after `step` updates."""
        self.engine.restore(state, step)
        self.step, self._latest = step, None
        self._memory = tuple(state[_MEMORY].tolist()) if _MEMORY in state else None

    def _evaluate(self, train: Examples, ood: Examples) -> tuple[Evaluation, dict[str, float]]:
        scored = (Scored(examples, self.engine.score(examples)) for examples in (train, ood))
        evaluation = Evaluation(self.spec, self.dataset, self.engine, *scored)
        return evaluation, measure(evaluation)
