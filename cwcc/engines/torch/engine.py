"""The readable engine: autograd and `torch.optim`. The native engine is tested against it.

For a user's code, the global generators are seeded from the run's seed and the step before every update, so
dropout has no state to save.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cwcc.custom.watch import Watch
from cwcc.engines.interface import Levels, Scores
from cwcc.engines.torch import module_state
from cwcc.engines.torch.exactness import Patches, as_array, numerics, reseed
from cwcc.engines.torch.model import Transformer
from cwcc.engines.torch.optimizer_state import OptimizerState
from cwcc.engines.torch.update import Updater
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.interventions import Batches, CustomIntervention, Update
from cwcc.spec.optimizers import Parameters
from cwcc.spec.targets import reaches
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import Stream
from cwcc.tasks import Dataset, Examples

_SCORE_TOKENS = 4096  # padded tokens in one forward pass of an evaluation
_TRAINING = "training:"  # in a checkpoint, before a parameter that is scored at another value


class TorchEngine:
    """The built-in Transformer of `spec`. See `Engine` for its methods. `watch` holds a user's code."""

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        self._spec, self._train, self.watch = spec, dataset.train, Watch()
        self._patches = Patches()
        self._model = self._make_model(dataset).to(spec.device)
        self._parameters: dict[str, Tensor] = dict(self._model.named_parameters())
        chosen = self._parameters, self.select(spec.decay.targets), self._hidden_matrices()
        every, decayed, hidden = ([self._parameters[name] for name in names] for names in chosen)
        # The fused kernel assumes dense, real parameters that are laid out as their moments are.
        parameters = Parameters(every, decayed, hidden, fused=isinstance(spec.model, ModelSpec))
        with numerics():
            self._reseed(Stream.OPTIMIZER)
            self._updater = Updater(spec, parameters, self.watch)
            self._optimizer_may_draw = bool(self.watch.files)  # if any of a user's modules has run so far
            self._function = None
            if isinstance(spec.intervention, CustomIntervention):
                self._reseed(Stream.INTERVENTIONS)
                self._function = self.watch.function(spec.intervention.code)
        optimizers = self._updater.optimizers
        self._optimizer_state = OptimizerState(optimizers, self._parameters, spec.optimizer.moments)
        if spec.trains_with_own_code:
            self.watch.cover([*self._model.modules(), *every, *self._model.buffers(), *optimizers])
            self.watch.add(lambda: module_state.unsaved(self._model))
            self.watch.add(self._optimizer_state.unsaved)
            self.watch.add(lambda: {"torch's global hooks": self._patches.changes})
            self.watch.settle()

    def _make_model(self, dataset: Dataset) -> nn.Module:
        model = self._spec.transformer
        return Transformer(model, initial_weights(model, dataset, self._spec.seed_of("init_seed")))

    def select(self, targets: str) -> list[str]:
        return [name for name in self._parameters if reaches(targets, name)]

    def _hidden_matrices(self) -> list[str]:
        return self.select("qk+ov+mlp")

    def _reseed(self, stream: Stream, step: int | None = None) -> None:
        if self._spec.trains_with_own_code:
            reseed(self._spec.seed, self._spec.device, stream, step)

    def _predict(self, examples: Examples) -> tuple[Tensor, Tensor]:
        """Return logits [n, vocabulary] and targets [n] for the n answer tokens, example after example."""
        columns = np.arange(examples.lengths.max())
        present = columns < examples.lengths[:, None]
        padded = np.zeros(present.shape, np.int64)  # attention never sees the padding on the right
        padded[present] = examples.tokens
        answer = (present & (columns >= examples.prompts[:, None]))[:, 1:]
        inputs, scored, prompts, targets = (
            torch.as_tensor(array, device=self._spec.device)
            for array in (padded[:, :-1], np.flatnonzero(answer), examples.prompts, padded[:, 1:][answer])
        )
        return self._logits(inputs, scored, prompts), targets

    def _logits(self, inputs: Tensor, scored: Tensor, prompts: Tensor | None = None) -> Tensor:
        return self._model(inputs, scored, prompts)

    def _backward(self, step: int, batch: Batches) -> None:
        self._reseed(Stream.UPDATES, step)
        loss = F.cross_entropy(*self._predict(batch.stand_ins or self._train.take(batch.indices[0])))
        self._model.zero_grad()
        loss.backward()

    def train(
        self, step: int, batches: Batches, rates: list[float], strengths: list[float], levels: Levels
    ) -> None:
        spared = set()
        if levels and self._spec.intervention.spares_targets:
            spared = {self._parameters[name] for name in levels}
        with numerics(), self._patches.applied():
            for index, (rate, strength) in enumerate(zip(rates, strengths, strict=True)):
                self._backward(step + index, batches.at(index))
                with torch.no_grad(), self._intervention(step + index, levels):
                    self._updater.step(rate, strength, spared)

    @contextmanager
    def _intervention(self, step: int, levels: Levels) -> Iterator[None]:
        if levels is None:
            if self._optimizer_may_draw:
                self._reseed(Stream.OPTIMIZER, step)
            yield
            return
        self._reseed(Stream.INTERVENTIONS, step)
        targets = [(name, self._parameters[name], level) for name, level in levels.items()]
        update = Update(self._spec.seed, step, self._model, self._updater.optimizers, targets, self._function)
        yield from self._spec.intervention.around(update)

    @contextmanager
    def _without_trace(self) -> Iterator[None]:
        """Put the model's buffers and attributes back afterwards: measuring must not change the run."""
        buffers = module_state.buffers(self._model)
        attributes = [(vars(module), vars(module).copy()) for module in self._model.modules()]
        with numerics(), self._patches.applied():
            self._reseed(Stream.EVALUATIONS)
            yield
        module_state.load_buffers(self._model, buffers)
        for present, held in attributes:
            present.clear()
            present.update(held)

    def gradients(self, step: int, batch: Batches) -> Arrays:
        with self._without_trace():
            self._backward(step, batch)
        return {
            name: as_array(p.grad.to_dense()) for name, p in self._parameters.items() if p.grad is not None
        }

    def score(self, examples: Examples) -> Scores:
        with self._without_trace(), self._updater.scored_weights():
            return self._score(examples)

    def _score(self, examples: Examples) -> Scores:
        self._model.eval()
        scores = Scores(np.zeros(len(examples)), np.zeros(len(examples), np.int32))
        lengths = examples.lengths
        pending = np.argsort(-lengths, kind="stable")  # neighbours of like length need little padding
        while len(pending):
            indices, pending = np.split(pending, [max(1, _SCORE_TOKENS // lengths[pending[0]])])
            chunk = examples.take(indices)
            logits, targets = self._predict(chunk)
            loss = F.cross_entropy(logits, targets, reduction="none")
            right = (logits.argmax(-1) == targets) & loss.isfinite()
            owner = np.repeat(indices, chunk.answer_lengths)
            np.add.at(scores.loss, owner, as_array(loss))
            np.add.at(scores.correct, owner, as_array(right))
        return scores

    def altered_model(self) -> nn.Module | None:
        """Return a copy of the model if a user's intervention has changed more than its weights."""
        if not self._function or not any(name.startswith("model") for name in self.watch.changed()):
            return None
        held = [each for module in self._model.modules() for each in vars(module).values()]
        with self._updater.scored_weights():  # deepcopy refuses a computed tensor, such as a pruned weight
            return deepcopy(self._model, {id(x): x.clone() for x in held if isinstance(x, Tensor)}).cpu()

    def weights(self) -> Arrays:
        with self._updater.scored_weights():
            return {name: as_array(value) for name, value in self._parameters.items()}

    def state(self) -> Arrays:
        state = self.weights() | module_state.buffers(self._model) | self._optimizer_state.save()
        if self._updater.schedule_free:
            state |= {_TRAINING + name: as_array(value) for name, value in self._parameters.items()}
        return state

    def restore(self, state: Arrays, step: int) -> None:
        training = {name: state[_TRAINING + name] for name in self._parameters if _TRAINING + name in state}
        module_state.load(self._model, state | training)
        self._optimizer_state.load(state, step)
