"""The readable engine: autograd and `torch.optim`. The native engine is tested against it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from cwcc.engines.interface import Scores
from cwcc.engines.torch.model import Transformer
from cwcc.spec import RunSpec
from cwcc.spec.decay import split_strength
from cwcc.spec.weights import Arrays
from cwcc.tasks import Dataset, Examples

_SCORE_TOKENS = 4096  # padded tokens in one forward pass of an evaluation


@contextmanager
def numerics() -> Iterator[None]:
    """One thread, so that sums keep their order, and no denormals: decayed weights fill with them."""
    threads = torch.get_num_threads()
    flushing = sys.float_info.min / 2 == 0  # torch has no getter
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(threads)


def as_array(tensor: Tensor) -> NDArray[np.float32]:
    exact = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bfloat16
    return exact.detach().cpu().numpy().copy()


class TorchEngine:
    def __init__(self, spec: RunSpec, dataset: Dataset, weights: Arrays) -> None:
        model = Transformer(spec.transformer, weights).to(spec.device)
        decayed = [value for name, value in model.named_parameters() if spec.decay.reaches(name)]
        self._attach(spec, dataset, model, decayed, fused=True)

    def _attach(
        self, spec: RunSpec, dataset: Dataset, model: nn.Module, decayed: list[nn.Parameter], *, fused: bool
    ) -> None:
        self._spec, self._train, self._model, self._decayed = spec, dataset.train, model, decayed
        self._parameters = dict(model.named_parameters())
        self._optimizer = spec.optimizer.for_torch(model, fused=fused)
        self._moments = spec.optimizer.moments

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

    def _backward(self, batch: NDArray[np.int32], step: int) -> Tensor:
        loss = F.cross_entropy(*self._predict(self._train.take(batch)))
        self._optimizer.zero_grad()
        loss.backward()
        return loss.detach()

    def train(
        self,
        step: int,
        batches: NDArray[np.int32],
        rates: NDArray[np.float64],
        strengths: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        losses = []
        with numerics():
            updates = zip(batches, rates.tolist(), strengths.tolist(), strict=True)
            for at, (batch, rate, strength) in enumerate(updates, start=step):
                losses.append(self._backward(batch, at))
                self._decay(*split_strength(self._spec.decay.mode, strength, rate))
                for group in self._optimizer.param_groups:
                    group["lr"] = rate
                self._optimizer.step()
        return torch.stack(losses).cpu().double().numpy()

    @torch.no_grad()
    def _decay(self, penalty: float, shrinkage: float) -> None:
        for parameter in self._decayed:
            if penalty and parameter.grad is not None:
                parameter.grad.add_(parameter, alpha=penalty)
            if shrinkage:
                parameter.mul_(1 - shrinkage)

    def gradients(self, batch: NDArray[np.int32]) -> Arrays:
        with numerics():
            self._backward(batch, 0)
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
        state = self.weights()
        for moment, key in self._moments.items():
            for name, parameter in self._parameters.items():
                value = self._optimizer.state.get(parameter, {}).get(key)
                state[f"{moment}.{name}"] = np.zeros_like(state[name]) if value is None else as_array(value)
        return state

    def _load(self, state: Arrays) -> None:
        self._model.load_state_dict({name: torch.tensor(state[name]) for name in self._parameters})

    def restore(self, state: Arrays, step: int) -> None:
        self._load(state)
        saved = self._optimizer.state_dict()
        saved["state"] = {
            index: {key: torch.tensor(state[f"{moment}.{name}"]) for moment, key in self._moments.items()}
            | {"step": torch.tensor(float(step))}
            for index, name in enumerate(self._parameters)
        }
        self._optimizer.load_state_dict(saved)
