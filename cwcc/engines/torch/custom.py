"""The torch engine around a user's own module."""

import torch
from torch import Tensor, nn

from cwcc.custom.parts import CustomModel
from cwcc.custom.watch import Watch
from cwcc.engines.torch import module_state
from cwcc.engines.torch.engine import TorchEngine
from cwcc.engines.torch.exactness import numerics, reseed
from cwcc.engines.torch.model import Transformer
from cwcc.errors import InputError
from cwcc.loop.targets import select_parameters
from cwcc.spec import RunSpec
from cwcc.spec.weights import Arrays, initial_weights
from cwcc.streams import Stream
from cwcc.tasks import Dataset


def _build(spec: RunSpec, dataset: Dataset, watch: Watch) -> nn.Module:
    """Return the user's model for `dataset`, with its initial weights."""
    assert isinstance(spec.model, CustomModel)
    with numerics():
        reseed(spec.seed_of("init_seed"), "cpu", Stream.WEIGHTS)
        module = watch.load(spec.model)(vocabulary=len(dataset.vocabulary), positions=dataset.positions)
        if not isinstance(module, nn.Module):
            raise InputError(f"it must return a torch.nn.Module, not {type(module).__name__}")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            module.eval()(torch.zeros(2, dataset.positions, dtype=torch.int64))
    return module.train()


def module_at(spec: RunSpec, dataset: Dataset, state: Arrays | None) -> nn.Module:
    """Return a new copy of the model of any run, with the weights of `state` or else its initial ones."""
    if isinstance(spec.model, CustomModel):
        module = _build(spec, dataset, Watch())
        if state:
            module_state.load(module, state)
        return module
    return Transformer(spec.model, state or initial_weights(spec.model, dataset, spec.seed_of("init_seed")))


class CustomEngine(TorchEngine):
    """The torch engine for the custom model of `spec`."""

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        self._vocabulary = len(dataset.vocabulary)
        super().__init__(spec, dataset)
        self.matrices = sorted(set(select_parameters(self._model, "matrices").values()))
        for key, part in (("decay", spec.decay), ("intervention", spec.intervention)):
            if hasattr(part, "targets") and not self.select(part.targets):
                raise InputError(f"{key}.targets={part.targets} reaches none of its trainable parameters")

    def _make_model(self, dataset: Dataset) -> nn.Module:
        return _build(self._spec, dataset, self.watch)

    def select(self, targets: str) -> list[str]:
        chosen = select_parameters(self._model, targets)
        return [name for name, value in self._parameters.items() if value in chosen and value.requires_grad]

    def _hidden_matrices(self) -> list[str]:
        """The head is taken to be the last matrix that has a row for each token."""
        chosen = select_parameters(self._model, "matrices")
        shapes = {name: value.shape for name, value in self._parameters.items() if value in chosen}
        head = [name for name, shape in shapes.items() if shape[0] == self._vocabulary][-1:]
        return [name for name, shape in shapes.items() if len(shape) == 2 and name not in head]

    def _logits(self, inputs: Tensor, scored: Tensor, prompts: Tensor | None = None) -> Tensor:
        logits, shape = self._model(inputs), [*inputs.shape, self._vocabulary]
        if not isinstance(logits, Tensor) or list(logits.shape) != shape:
            given = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(f"it must give logits [batch, length, vocabulary], here {shape}, not {given}")
        return logits.flatten(0, 1).index_select(0, scored)

    @torch.no_grad()
    def looks_ahead(self, tokens: list[int]) -> bool:
        """Return whether the logits at any earlier position change with the last of these tokens."""
        earlier, logits = torch.arange(len(tokens) - 1, device=self._spec.device), []
        for last in (tokens[-1], (tokens[-1] + 1) % self._vocabulary):
            with self._without_trace():
                self._model.eval()
                logits.append(self._logits(earlier.new_tensor([[*tokens[:-1], last]] * 2), earlier))
        return bool((logits[0] - logits[1]).abs().max() > 1e-4 * logits[0].abs().max())
