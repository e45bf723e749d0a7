"""The torch engine around a user's own module.

Global generators are seeded from the run's seed and the step before every update, so dropout has no state
to save. Buffers go into checkpoints as `buffer.<name>`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cwcc.custom.parts import CustomModel
from cwcc.engines.interface import Scores
from cwcc.engines.torch.engine import TorchEngine
from cwcc.engines.torch.exactness import as_array, numerics, randomness
from cwcc.engines.torch.model import Transformer
from cwcc.errors import InputError
from cwcc.loop.targets import select_parameters
from cwcc.spec import RunSpec
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import Stream
from cwcc.tasks import Dataset, Examples

_BUFFER = "buffer."


def build_module(model: CustomModel, dataset: Dataset, seed: int) -> nn.Module:
    """Return the user's `model` for `dataset`, with the initial weights of `seed`."""
    sizes = {"vocabulary": len(dataset.vocabulary), "positions": dataset.positions}
    with numerics(), randomness(seed, "cpu", Stream.WEIGHTS):
        module = model.load()(**sizes)
        if not isinstance(module, nn.Module):
            raise InputError(f"it must return a torch.nn.Module, not {type(module).__name__}")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            module.eval()(torch.zeros(2, dataset.positions, dtype=torch.int64))
    return module.train()


@torch.no_grad()
def load_state(module: nn.Module, state: Arrays) -> None:
    """Copy the parameters and buffers of a checkpoint's `state` into `module`."""
    for name, parameter in module.named_parameters():
        parameter.copy_(torch.tensor(state[name]).reshape(parameter.shape))
    _load_buffers(module, state)


def module_at(spec: RunSpec, dataset: Dataset, state: Arrays | None) -> nn.Module:
    """Return a new copy of the model of any run, with the weights of `state` or else its initial ones."""
    if isinstance(spec.model, CustomModel):
        module = build_module(spec.model, dataset, spec.seed)
        if state:
            load_state(module, state)
        return module
    initial = initial_weights(spec.model, dataset, spec.seed)
    return Transformer(spec.model, {name: (state or initial)[name] for name in initial})


def _buffers(module: nn.Module) -> Arrays:
    return {_BUFFER + name: as_array(value) for name, value in module.named_buffers()}


def _load_buffers(module: nn.Module, state: Arrays) -> None:
    """A buffer may have been made, dropped or resized since, as a cache is."""
    present, device = dict(module.named_buffers()), next(module.parameters()).device
    saved = {key.removeprefix(_BUFFER): value for key, value in state.items() if key.startswith(_BUFFER)}
    for name in present.keys() | saved.keys():
        old, new = present.get(name), torch.tensor(saved[name], device=device) if name in saved else None
        if old is not None and new is not None and old.shape == new.shape:
            if not torch.equal(old, new.to(old.dtype)):  # an expanded constant cannot be written to
                old.copy_(new)
        else:
            owner, _, leaf = name.rpartition(".")
            module.get_submodule(owner).register_buffer(leaf, new)


class CustomEngine(TorchEngine):
    """The torch engine for the custom model of `spec`."""

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        assert isinstance(spec.model, CustomModel)
        module = build_module(spec.model, dataset, spec.seed).to(spec.device)
        self._vocabulary = len(dataset.vocabulary)
        self.matrices = sorted(set(dict(select_parameters(module, "matrices")).values()))
        # The fused kernel assumes dense, real parameters that are laid out as their moments are.
        self._attach(spec, dataset, module, fused=False)
        for key, part in (("decay", spec.decay), ("intervention", spec.intervention)):
            if (targets := getattr(part, "targets", None)) and not self.select(targets):
                raise InputError(f"{key}.targets={targets} reaches none of its trainable parameters")

    def select(self, targets: str) -> list[str]:
        chosen = dict(select_parameters(self._model, targets))
        return [name for name, value in self._parameters.items() if value in chosen and value.requires_grad]

    def _hidden_matrices(self) -> list[str]:
        """The head is taken to be the last matrix that has a row for each token."""
        chosen = dict(select_parameters(self._model, "matrices"))
        shapes = {name: value.shape for name, value in self._parameters.items() if value in chosen}
        head = [name for name, shape in shapes.items() if shape[0] == self._vocabulary][-1:]
        return [name for name, shape in shapes.items() if len(shape) == 2 and name not in head]

    def _logits(self, inputs: Tensor, scored: Tensor, prompts: Tensor | None = None) -> Tensor:
        logits, shape = self._model(inputs), [*inputs.shape, self._vocabulary]
        if not isinstance(logits, Tensor) or list(logits.shape) != shape:
            given = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(f"it must give logits [batch, length, vocabulary], here {shape}, not {given}")
        return logits.flatten(0, 1).index_select(0, scored)

    def _backward(self, batch: Examples, step: int) -> Tensor:
        with randomness(self._spec.seed, self._spec.device, Stream.UPDATES, step):
            return super()._backward(batch, step)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Evaluation leaves no trace in the module."""
        buffers = _buffers(self._model)
        modes = [(module, module.training) for module in self._model.modules()]
        self._model.eval()
        with torch.no_grad(), randomness(self._spec.seed, self._spec.device, Stream.EVALUATIONS):
            yield
            _load_buffers(self._model, buffers)
        for module, mode in modes:
            module.training = mode

    def score(self, examples: Examples) -> Scores:
        with self._evaluating():
            return super().score(examples)

    def looks_ahead(self, tokens: Iterable[int]) -> bool:
        """Whether the logits at any position change with the last of these tokens, which comes after it."""
        row = torch.tensor([list(tokens)] * 2, device=self._spec.device)
        other = torch.cat([row[:, :-1], (row[:, -1:] + 1) % self._vocabulary], dim=1)
        earlier, logits = torch.arange(row.shape[1] - 1, device=row.device), []
        for inputs in (row, other):
            with numerics(), self._evaluating():
                logits.append(self._logits(inputs, earlier))
        return bool((logits[0] - logits[1]).abs().max() > 1e-4 * logits[0].abs().max())

    def state(self) -> Arrays:
        return super().state() | _buffers(self._model)

    def _load(self, state: Arrays) -> None:
        load_state(self._model, state)
