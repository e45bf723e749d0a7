"""The native engine's gradients under the torch engine's update, for any optimizer and intervention.

A user's code holds the torch model, and may change what it computes at any step. So before each use of the
native engine, everything that the forward and backward passes look up is compared with what it was. While
anything differs, autograd does the work.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from operator import is_
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cwcc.engines.interface import Scores
from cwcc.engines.native.engine import NativeEngine
from cwcc.engines.torch import model as definition
from cwcc.engines.torch.engine import TorchEngine
from cwcc.spec import AdamW, RunSpec
from cwcc.spec.interventions import Batches, Intervention
from cwcc.tasks import Dataset, Examples

_LAYERS = nn.Linear, nn.LayerNorm, nn.Embedding, definition.Block, definition.Transformer
_FUNCTIONS = "linear", "layer_norm", "embedding", "gelu", "scaled_dot_product_attention", "cross_entropy"
_FUSABLE = torch.optim.Adam, torch.optim.AdamW
_GLOBAL_HOOKS = [
    hooks
    for name, hooks in vars(nn.modules.module).items()
    if name.startswith(("_global_forward", "_global_backward")) and isinstance(hooks, dict)
]


def _code() -> list[Any]:
    """Return the functions that the model's forward pass calls."""
    methods = [getattr(layer, name, None) for layer in _LAYERS for name in ("forward", "__call__")]
    helpers = [definition.Block.project, definition.Transformer.embed, definition.Transformer.visible]
    return [*methods, *helpers, *(getattr(F, name) for name in _FUNCTIONS)]


_UNPATCHED = _code()  # before any code of a user's has run


def _identical(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(is_, first, second))


class _Wiring:
    """How a model is put together: its modules, their attributes and hooks, and its parameters."""

    def __init__(self, model: nn.Module) -> None:
        self._modules, self._parameters = list(model.modules()), list(model.parameters())
        attributes = [vars(module) for module in self._modules]
        tables = [value for each in attributes for value in each.values() if isinstance(value, dict)]
        self._views = [table.values() for table in attributes + tables]
        self._objects, self._kinds = self._present_objects(), self._present_kinds()

    def _present_objects(self) -> list[Any]:
        return list(chain(map(type, self._modules), *self._views))

    def _present_kinds(self) -> list[Any]:
        return [(type(each), each.shape, each.dtype, each.requires_grad) for each in self._parameters]

    def intact(self) -> bool:
        """Return whether the model still computes what its definition says."""
        return (
            _identical(self._objects, self._present_objects())
            and self._kinds == self._present_kinds()
            and not any(each._backward_hooks or each._post_accumulate_grad_hooks for each in self._parameters)
            and not any(_GLOBAL_HOOKS)
            and _identical(_UNPATCHED, _code())
            and not torch.is_autocast_enabled("cpu")
            and not torch.overrides.has_torch_function(self._parameters)
        )


def _reshaped(tensors: Iterable[Tensor], like: Iterable[Tensor]) -> list[Tensor]:
    return [x if x.shape == y.shape else x.reshape(y.shape) for x, y in zip(tensors, like, strict=True)]


class HybridEngine(TorchEngine):
    """The torch engine for the built-in model of `spec`, with gradients and scores from the native engine.

    Torch's `_foreach` functions, which its optimizers use too, spare Python's cost for each small tensor.
    """

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        self._native = NativeEngine(replace(spec, optimizer=AdamW(), intervention=Intervention()), dataset)
        super().__init__(spec, dataset)
        views = [self._native.views[name] for name in self._parameters]
        self._values = [torch.from_numpy(view["value"]) for view in views]
        self._gradients = [torch.from_numpy(view["gradient"]) for view in views]
        for optimizer in self._updater.optimizers:
            for group in optimizer.param_groups:
                if type(optimizer) in _FUSABLE and group["fused"] is None and group["foreach"] is None:
                    group["fused"] = True

    def _make_model(self, dataset: Dataset) -> nn.Module:
        model = super()._make_model(dataset)
        self._wiring = _Wiring(model)  # before a user's optimizer sees the parameters
        return model

    @torch.no_grad()
    def _synchronized(self) -> bool:
        """Give the native engine the present weights, if it can stand in for the model. Return whether."""
        if not self._wiring.intact():
            return False
        torch._foreach_copy_(self._values, _reshaped(self._parameters.values(), self._values))
        self._native.refresh()
        return True

    def _backward(self, step: int, batch: Batches) -> None:
        if not self._synchronized():
            super()._backward(step, batch)
            return
        self._native.run(batch)
        copies = [each.clone() for each in self._gradients]  # since an optimizer may keep them
        torch._foreach_zero_(self._gradients)
        parameters = self._parameters.values()
        for parameter, gradient in zip(parameters, _reshaped(copies, parameters), strict=True):
            parameter.grad = gradient

    def _score(self, examples: Examples) -> Scores:
        return self._native.score(examples) if self._synchronized() else super()._score(examples)
