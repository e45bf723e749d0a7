"""One run in memory: it advances, evaluates, and hands over or takes back its state. No files here."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cwcc.custom.parts import CustomModel
from cwcc.engines.interface import Engine, Levels
from cwcc.engines.metrics import Evaluation, Scored, accuracy_by_group, evaluation_sample, measure
from cwcc.engines.native.engine import NativeEngine
from cwcc.engines.selection import require_support
from cwcc.spec import HYBRID, RunSpec
from cwcc.spec.interventions import Batches, Intervention
from cwcc.spec.schedules import Memory
from cwcc.spec.weights import Arrays
from cwcc.tasks import Dataset, Examples

if TYPE_CHECKING:
    from cwcc.custom.watch import Watch

_STEPS_PER_CALL, _EXAMPLES_PER_CALL = 100, 2**17
# Names in a checkpoint, which no parameter can have.
_LEVEL = "intervention:"  # before a parameter's name
_MEMORY = "schedule:opening"  # a reacting schedule's memory
INCOMPLETE = "own code:incomplete"  # present if a user's code has state that the checkpoint lacks


def make_engine(spec: RunSpec, dataset: Dataset) -> Engine:
    """Return the engine that `spec` names, holding the run's initial weights for `dataset`."""
    if require_support(spec).engine == "native":
        return NativeEngine(spec, dataset)
    # Only now, because these import torch.
    from cwcc.engines.hybrid import HybridEngine
    from cwcc.engines.torch.custom import CustomEngine
    from cwcc.engines.torch.engine import TorchEngine

    if isinstance(spec.model, CustomModel):
        return CustomEngine(spec, dataset)
    return HybridEngine(spec, dataset) if spec.engine == HYBRID else TorchEngine(spec, dataset)


class Trainer:
    """The run `spec` at some step, on `dataset` or by default on its task's examples.

    The weights at a step depend on the spec alone, and not on how `advance` was called or on evaluations.
    """

    def __init__(self, spec: RunSpec, dataset: Dataset | None = None) -> None:
        self.spec = spec
        self.dataset = dataset or spec.task.build()
        self.engine = make_engine(spec, self.dataset)
        self.watch: Watch | None = getattr(self.engine, "watch", None)
        self.step = 0
        self._sets = {"train": self.dataset.train, "ood": self.dataset.test, **self.dataset.tests}
        self._samples = {name: evaluation_sample(examples) for name, examples in self._sets.items()}
        if self.dataset.text:  # a text can be far longer than what a run trains on
            self._sets["train"] = self._samples["train"]
        self._memory: Memory | None = None  # as decided before this step
        self._initial: Arrays = {}  # of the intervention's targets
        if hasattr(spec.intervention, "targets"):
            weights = self.engine.weights()
            self._initial = {name: weights[name] for name in self.engine.select(spec.intervention.targets)}
        self._levels: dict[str, float] = {}  # known from the intervention's onset on
        self._latest: tuple[Evaluation, dict[str, float]] | None = None  # of this step, if it was evaluated

    def advance(self, stop: int) -> None:
        """Train until `stop` updates have been made."""
        spec, window = self.spec, self.spec.intervention.window
        size = spec.examples_per_step(len(self.dataset.train))
        stride = min(_STEPS_PER_CALL, _EXAMPLES_PER_CALL // size or 1)
        while self.step < stop:
            start = self.step
            end = min(edge for edge in (stop, start + stride, window.start, window.stop) if edge > start)
            if spec.schedule.reacts:
                end = min(end, start - start % spec.eval_every + spec.eval_every)
            self._memory = self.schedule_memory()
            rates = spec.optimizer.rates(start, end) * self._intervention().rate_factor
            strengths = spec.schedule.realised(self._memory).values(start, end)
            self.engine.train(start, self.batches(end), rates.tolist(), strengths.tolist(), self._aim())
            self.step, self._latest = end, None

    def batches(self, stop: int) -> Batches:
        """Return the batches from this step to `stop`, which is not past an edge of the intervention."""
        return self._intervention().batches(self.spec, self.dataset, self.step, stop)

    def schedule_memory(self) -> Memory | None:
        """Return what the schedule has decided for the next update, or None if it has not reacted."""
        schedule, step = self.spec.schedule, self.step
        if step % self.spec.eval_every == 0 and schedule.watches(self._memory, step):
            return schedule.decide(self._memory, step, self._latest[1] if self._latest else self.metrics())
        return self._memory

    def metrics(self) -> dict[str, float]:
        """Evaluate the model, and return a row of metrics without `step` and `lambda`."""
        self._latest = self._evaluate(self._samples)
        return self._latest[1]

    def final_scores(self) -> dict[str, Any]:
        """Return `metrics` over the whole of each set, the task's `chance`, and the accuracy of `groups`."""
        whole = self._samples == self._sets
        evaluation, row = self._latest if whole and self._latest else self._evaluate(self._sets)
        return {"metrics": row, "chance": self.dataset.chance, "groups": accuracy_by_group(evaluation)}

    def state(self) -> Arrays:
        """Return what `restore` needs: the engine's state, and the schedule's and intervention's memory."""
        more: dict[str, Any] = {_LEVEL + name: level for name, level in self._levels.items()}
        if self._memory:
            more[_MEMORY] = self._memory
        if self.watch and self.watch.changed():
            more[INCOMPLETE] = 1
        return self.engine.state() | {name: np.array(value) for name, value in more.items()}

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from the `state` of this run, or of one on the same trunk, after `step` updates.

        Where a user's code had state that checkpoints cannot hold, the way there is to train again.
        """
        if INCOMPLETE in state:
            self.advance(step)
            return
        self.engine.restore(state, step)
        self.step, self._latest = step, None
        self._memory = tuple(state[_MEMORY].tolist()) if _MEMORY in state else None
        self._levels = {name: float(state[_LEVEL + name]) for name in self._initial if _LEVEL + name in state}

    def _intervention(self) -> Intervention:
        """Return the intervention that acts on the next update."""
        return self.spec.intervention if self.step in self.spec.intervention.window else Intervention()

    def _aim(self) -> Levels:
        """Return the intervention's levels for the next update. They are measured at its onset."""
        intervention = self.spec.intervention
        if self.step not in intervention.window:
            return None
        if self.step == intervention.window.start:
            now = self.engine.weights()
            self._levels = {name: intervention.level(old, now[name]) for name, old in self._initial.items()}
        return self._levels

    def _evaluate(self, sets: dict[str, Examples]) -> tuple[Evaluation, dict[str, float]]:
        batch = self.batches(self.step + 1)
        scored = {name: Scored(examples, self.engine.score(examples)) for name, examples in sets.items()}
        evaluation = Evaluation(self.spec, self.step, self.dataset, self.engine, batch, scored)
        return evaluation, measure(evaluation)
