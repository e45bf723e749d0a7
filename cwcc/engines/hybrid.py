"""The native engine's gradients under the torch engine's update, for any optimizer and intervention.

A user's code holds the torch model, and may change what it computes at any step. So before each use of the
native engine, everything that the forward and backward passes look up is compared with what it was. While
anything differs, autograd does the work.
"""

import re
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import is_
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from cwcc.engines.interface import Scores
from cwcc.engines.native.engine import NativeEngine
from cwcc.engines.torch import model as definition
from cwcc.engines.torch.engine import TorchEngine
from cwcc.engines.torch.exactness import GLOBAL_HOOKS
from cwcc.spec import AdamW, RunSpec
from cwcc.spec.interventions import Batches, Intervention
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.tasks import Dataset, Examples

_LAYERS = nn.Linear, nn.LayerNorm, nn.Embedding, definition.Block, definition.Transformer
_FUNCTIONS = "linear", "layer_norm", "embedding", "gelu", "scaled_dot_product_attention", "cross_entropy"
_ONE = torch.tensor(1.0)  # a Python number would be wrapped anew for each tensor
_FUSABLE = torch.optim.Adam, torch.optim.AdamW
# Torch does not show whether these are in use, so code that names one gets autograd throughout.
_UNSEEN = re.compile("saved_tensors_hooks|get_gradient_edge|next_functions|DispatchMode")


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
            and not any(GLOBAL_HOOKS)
            and _identical(_UNPATCHED, _code())
            and not torch.is_autocast_enabled("cpu")
            and not torch.overrides.has_torch_function(self._parameters)
        )


def _adam_step(adam: torch.optim.Adam) -> None:
    """Make the update of our own fused Adam. Its `step` would spend longer on checks than on the update."""
    (group,) = adam.param_groups
    parameters, gradients = group["params"], [each.grad for each in group["params"]]
    states = [adam.state[each] for each in parameters]
    if any(GLOBAL_HOOKS) or not all(states) or any(each is None or each.is_sparse for each in gradients):
        torch.optim.Adam.step(adam)
        return
    first, second, counts = ([each[key] for each in states] for key in ("exp_avg", "exp_avg_sq", "step"))
    torch._foreach_add_(counts, [_ONE] * len(counts))
    beta1, beta2 = group["betas"]
    settings = {key: group[key] for key in ("lr", "eps", "weight_decay", "amsgrad", "maximize")}
    torch._fused_adam_(parameters, gradients, first, second, [], counts, beta1=beta1, beta2=beta2, **settings)


class HybridEngine(TorchEngine):
    """The torch engine for the built-in model of `spec`, with gradients and scores from the native engine.

    Where only torch's code and ours make the update, the two engines share their weights and gradients.
    """

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        self._native = NativeEngine(replace(spec, optimizer=AdamW(), intervention=Intervention()), dataset)
        super().__init__(spec, dataset)
        views = [self._native.views[name] for name in self._parameters]
        self._gradients = [view["gradient"] for view in views]
        self._shapes = [tuple(each.shape) for each in self._parameters.values()]
        modules = [type(optimizer).__module__ for optimizer in self._updater.optimizers]
        known = all(module.startswith(("torch.optim.", "cwcc.")) for module in modules)
        self._foreign_code = bool(self.watch.files or self._function or not known)
        sources = [text for code in self.watch.files if code.source for text in code.source.files.values()]
        self._unseen = any(map(_UNSEEN.search, sources))
        self._copied = []  # each parameter that has memory of its own, and the native engine's copy
        for parameter, view in zip(self._parameters.values(), views, strict=True):
            value = torch.from_numpy(view["value"])
            if value.is_contiguous() and not self._foreign_code:
                parameter.data = value.view_as(parameter)
            else:
                self._copied.append((parameter, value))
        for optimizer in self._updater.optimizers:
            if type(optimizer) is torch.optim.Adam and not isinstance(spec.optimizer, CustomOptimizer):
                vars(optimizer)["step"] = partial(_adam_step, optimizer)
            for group in optimizer.param_groups:
                if type(optimizer) in _FUSABLE and group["fused"] is None and group["foreach"] is None:
                    group["fused"] = True
        self.watch.settle()  # those changes are ours

    def _make_model(self, dataset: Dataset) -> nn.Module:
        model = super()._make_model(dataset)
        self._wiring = _Wiring(model)  # before a user's optimizer sees the parameters
        return model

    @torch.no_grad()
    def _synchronized(self) -> bool:
        """Give the native engine the present weights, if it can stand in for the model. Return whether."""
        if self._unseen or (self._foreign_code and not self._wiring.intact()):
            return False
        for parameter, value in self._copied:
            value.copy_(parameter if parameter.ndim == value.ndim else parameter.reshape(value.shape))
        self._native.refresh()
        return True

    def _backward(self, step: int, batch: Batches) -> None:
        if not self._synchronized():
            super()._backward(step, batch)
            return
        for gradient in self._gradients:
            gradient.fill(0)
        self._native.run(batch)
        for parameter, gradient, shape in zip(
            self._parameters.values(), self._gradients, self._shapes, strict=True
        ):
            # A user's code may keep a gradient, so it gets a copy.
            array = gradient.copy() if self._foreign_code else np.ascontiguousarray(gradient)
            parameter.grad = torch.from_numpy(array.reshape(shape))

    def _score(self, examples: Examples) -> Scores:
        return self._native.score(examples) if self._synchronized() else super()._score(examples)
