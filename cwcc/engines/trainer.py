"""One run in memory: it advances, evaluates, and hands over or takes back its state. No files here."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwcc.custom.parts import CustomModel
from cwcc.engines.interface import Engine, Intervening
from cwcc.engines.metrics import Evaluation, Scored, accuracy_by_group, evaluation_sample, measure
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Memory
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import batches
from cwcc.tasks import Dataset, Examples

_STEPS_PER_CALL, _EXAMPLES_PER_CALL = 100, 2**17
_LEVEL = "intervention:"  # before a parameter's name, in a checkpoint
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
        targets = getattr(spec.intervention, "targets", None)
        self._initial = self._weights(self.engine.select(targets)) if targets else {}
        self._levels: dict[str, float] = {}  # known from the intervention's onset on
        self._latest: tuple[Evaluation, dict[str, float]] | None = None  # of this step, if it was evaluated

    def advance(self, stop: int) -> None:
        """Train until `stop` updates have been made."""
        spec, count = self.spec, len(self.dataset.train)
        window = spec.intervention.window
        stride = min(_STEPS_PER_CALL, _EXAMPLES_PER_CALL // spec.examples_per_step(count) or 1)
        while self.step < stop:
            start = self.step
            end = min(stop, start + stride, *(edge for edge in (window.start, window.stop) if edge > start))
            if spec.schedule.reacts:
                end = min(end, start - start % spec.eval_every + spec.eval_every)
            self._memory = self.schedule_memory()
            indices = batches(spec.seed, start, end, spec.batch_size, count)
            rates = spec.optimizer.rates(start, end)
            strengths = spec.schedule.realised(self._memory).values(start, end)
            if start in window:
                rates = spec.intervention.rates(rates)
            self.engine.train(start, indices, rates, strengths, self._intervening(indices))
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
        """Return what `restore` needs: the engine's state, and the schedule's and intervention's memory."""
        levels: Arrays = {_LEVEL + name: np.array(level) for name, level in self._levels.items()}
        return self.engine.state() | levels | ({_MEMORY: np.array(self._memory)} if self._memory else {})

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from the `state` of this run, or of one on the same trunk, after `step` updates."""
        self.engine.restore(state, step)
        self.step, self._latest = step, None
        self._memory = tuple(state[_MEMORY].tolist()) if _MEMORY in state else None
        self._levels = {name: float(state[_LEVEL + name]) for name in self._initial if _LEVEL + name in state}

    def _weights(self, names: Iterable[str]) -> Arrays:
        weights = self.engine.weights()
        return {name: weights[name] for name in names}

    def _intervening(self, indices: NDArray[np.int32]) -> Intervening | None:
        intervention = self.spec.intervention
        if self.step not in intervention.window:
            return None
        if self.step == intervention.window.start:
            now = self._weights(self._initial)
            self._levels = {name: intervention.level(self._initial[name], now[name]) for name in now}
        return Intervening(
            self._levels, intervention.examples(self.dataset, indices, self.spec.seed, self.step)
        )

    def _evaluate(self, train: Examples, ood: Examples) -> tuple[Evaluation, dict[str, float]]:
        scored = (Scored(examples, self.engine.score(examples)) for examples in (train, ood))
        evaluation = Evaluation(self.spec, self.step, self.dataset, self.engine, *scored)
        return evaluation, measure(evaluation)
