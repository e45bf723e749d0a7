"""The readable engine: autograd and `torch.optim`. The native engine is tested against it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from cwcc.engines.interface import Intervening, Scores
from cwcc.engines.torch import optimizer_state
from cwcc.engines.torch.exactness import as_array, numerics, randomness
from cwcc.engines.torch.model import Transformer
from cwcc.spec import RunSpec
from cwcc.spec.decay import Dose, dose
from cwcc.spec.interventions import Update
from cwcc.spec.optimizers import Parameters
from cwcc.spec.targets import reaches
from cwcc.spec.weights import Arrays
from cwcc.streams import Stream
from cwcc.tasks import Dataset, Examples

_SCORE_TOKENS = 4096  # padded tokens in one forward pass of an evaluation


class TorchEngine:
    """The built-in Transformer of `spec`, starting from `weights`. See `Engine` for its methods."""

    def __init__(self, spec: RunSpec, dataset: Dataset, weights: Arrays) -> None:
        self._attach(spec, dataset, Transformer(spec.transformer, weights).to(spec.device), fused=True)

    def _attach(self, spec: RunSpec, dataset: Dataset, model: nn.Module, *, fused: bool) -> None:
        self._spec, self._train, self._model = spec, dataset.train, model
        self._parameters: dict[str, Tensor] = dict(model.named_parameters())
        self._decayed = [self._parameters[name] for name in self.select(spec.decay.targets)]
        hidden = [self._parameters[name] for name in self._hidden_matrices()]
        parameters = Parameters(list(self._parameters.values()), self._decayed, hidden, fused)
        self._optimizers = spec.optimizer.for_torch(parameters)
        self._relative_rates = [group["lr"] / spec.optimizer.lr for group in self._groups()]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self._optimizers for group in optimizer.param_groups]

    def select(self, targets: str) -> list[str]:
        return [name for name in self._parameters if reaches(targets, name)]

    def _hidden_matrices(self) -> list[str]:
        return self.select("qk+ov+mlp")

    def _predict(self, examples: Examples) -> tuple[Tensor, Tensor]:
        """Logits [n, vocabulary] and targets [n] for the n answer tokens, example after example."""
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

    def _backward(self, batch: Examples, step: int) -> Tensor:
        loss = F.cross_entropy(*self._predict(batch))
        self._model.zero_grad()
        loss.backward()
        return loss.detach()

    def train(
        self,
        step: int,
        batches: NDArray[np.int32],
        rates: NDArray[np.float64],
        strengths: NDArray[np.float64],
        intervening: Intervening | None = None,
    ) -> NDArray[np.float64]:
        spec, examples, losses = self._spec, self._train, []
        if intervening and intervening.examples:
            examples, batches = (
                intervening.examples,
                np.arange(batches.size, dtype=np.int32).reshape(batches.shape),
            )
        with numerics():
            updates = zip(batches, rates.tolist(), strengths.tolist(), strict=True)
            for at, (batch, rate, strength) in enumerate(updates, start=step):
                losses.append(self._backward(examples.take(batch), at))
                with torch.no_grad(), self._intervention(at, intervening):
                    self._update(rate, dose(spec, strength, rate))
        return torch.stack(losses).cpu().double().numpy()

    @contextmanager
    def _intervention(self, step: int, intervening: Intervening | None) -> Iterator[None]:
        spec = self._spec
        if intervening is None:
            yield
            return
        update = Update(spec.seed, step, self._model, self._optimizers, intervening.levels)
        with randomness(spec.seed, spec.device, Stream.INTERVENTIONS, step):
            yield from spec.intervention.around(update)

    def _update(self, rate: float, decay: Dose) -> None:
        """Clip, decay and step. A parameter without a gradient is left alone, as in `torch.optim`."""
        if self._spec.optimizer.clip:
            nn.utils.clip_grad_norm_(self._parameters.values(), self._spec.optimizer.clip)
        before = []
        for parameter in self._decayed:
            if parameter.grad is None:
                continue
            if decay.penalty:
                parameter.grad.add_(parameter, alpha=decay.penalty)
            if decay.shrinkage:
                parameter.mul_(1 - decay.shrinkage)
            if decay.cautious:
                before.append((parameter, parameter.clone()))
        for group, relative in zip(self._groups(), self._relative_rates, strict=True):
            group["lr"] = rate * relative
        for optimizer in self._optimizers:
            optimizer.step()
        for parameter, value in before:
            parameter.sub_(value * ((value - parameter) * value > 0), alpha=decay.cautious)

    def gradients(self, batch: NDArray[np.int32]) -> Arrays:
        with numerics():
            self._backward(self._train.take(batch), 0)
        return {
            name: as_array(value.grad) for name, value in self._parameters.items() if value.grad is not None
        }

    @torch.no_grad()
    def score(self, examples: Examples) -> Scores:
        scores = Scores(np.zeros(len(examples)), np.zeros(len(examples), np.int32))
        lengths = examples.lengths
        pending = np.argsort(-lengths, kind="stable")  # neighbours of like length need little padding
        with numerics():
            while len(pending):
                indices, pending = np.split(pending, [max(1, _SCORE_TOKENS // lengths[pending[0]])])
                chunk = examples.take(indices)
                logits, targets = self._predict(chunk)
                loss = F.cross_entropy(logits, targets, reduction="none")
                right = (logits.argmax(-1) == targets) & loss.isfinite()
                owner = np.repeat(indices, chunk.answer_lengths)
                np.add.at(scores.loss, owner, loss.cpu().numpy())
                np.add.at(scores.correct, owner, right.cpu().numpy())
        return scores

    def weights(self) -> Arrays:
        return {name: as_array(value) for name, value in self._parameters.items()}

    def state(self) -> Arrays:
        moments = self._spec.optimizer.moments
        return self.weights() | optimizer_state.save(self._optimizers, self._parameters, moments)

    def _load(self, state: Arrays) -> None:
        self._model.load_state_dict({name: torch.tensor(state[name]) for name in self._parameters})

    def restore(self, state: Arrays, step: int) -> None:
        self._load(state)
        optimizer_state.load(self._optimizers, self._parameters, self._spec.optimizer.moments, state, step)
