"""One update in torch, once the gradients are in place: clipping, decay and the optimizer's step."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from cwcc.custom.watch import Watch
from cwcc.errors import InputError
from cwcc.loop.cautious import shrinks
from cwcc.spec import RunSpec
from cwcc.spec.decay import dose
from cwcc.spec.optimizers import Parameters


def _lay_out(parameters: list[Tensor]) -> None:
    """Fused kernels ignore strides, and a user's code may have put in a transposed tensor, as `qr` gives."""
    gradients = [each.grad for each in parameters]
    for tensor in parameters + gradients:
        if tensor is not None and not tensor.is_contiguous() and not tensor.is_sparse:
            tensor.data = tensor.contiguous()


class Updater:
    """The optimizers of the run `spec`, and its decay.

    An optimizer that has `train` and `eval` methods is schedule-free. It trains one set of weights, is
    scored at another, and keeps a second copy of each parameter as `z`, which decay must also reach.
    """

    def __init__(self, spec: RunSpec, parameters: Parameters, watch: Watch) -> None:
        self._spec, self._parameters = spec, parameters
        self.optimizers = spec.optimizer.for_torch(parameters, watch)
        self.schedule_free: list[Any] = [
            each for each in self.optimizers if hasattr(each, "train") and hasattr(each, "eval")
        ]
        for optimizer in self.schedule_free:
            optimizer.train()
        self._groups = [(each, group) for each in self.optimizers for group in each.param_groups]
        self._relative_rates = [group["lr"] / spec.optimizer.lr for _, group in self._groups]

    def step(self, rate: float, strength: float, spared: Collection[Tensor]) -> None:
        """Update at this η and λ. Parameters that are `spared`, or have no gradient, are not decayed."""
        if self._parameters.fused and self._spec.trains_with_own_code:
            _lay_out(self._parameters.every)
        if self._spec.optimizer.clip:
            nn.utils.clip_grad_norm_(self._parameters.every, self._spec.optimizer.clip)
        decay = dose(self._spec, strength, rate)
        decayed = [each for each in self._parameters.decayed if each.grad is not None]
        if spared:
            decayed = [each for each in decayed if each not in spared]
        if decay.penalty and decayed:
            gradients: Any = [each.grad for each in decayed]
            torch._foreach_add_(gradients, decayed, alpha=decay.penalty)
        if decay.shrinkage:
            for copy in chain.from_iterable(map(self._copies, decayed)):
                copy.mul_(1 - decay.shrinkage)
        before = {each: each.clone() for each in decayed if decay.cautious}
        for (_, group), relative in zip(self._groups, self._relative_rates, strict=True):
            group["lr"] = rate * relative
        for optimizer in self.optimizers:
            optimizer.step()
        for (_, group), relative in zip(self._groups, self._relative_rates, strict=True):
            if group["lr"] != rate * relative:
                raise InputError("it changes its own lr, which cwcc sets at every step: keep a factor apart")
        if before:
            self._shrink_cautiously(before, decay.cautious)

    def _shrink_cautiously(self, before: dict[Tensor, Tensor], share: float) -> None:
        for optimizer, group in self._groups:
            for parameter in before.keys() & group["params"]:
                mask = shrinks(before[parameter], parameter, group, optimizer.state.get(parameter, {}))
                for copy in self._copies(parameter):
                    copy.sub_(before[parameter] * mask, alpha=share)

    def _copies(self, parameter: Tensor) -> list[Tensor]:
        states = [optimizer.state.get(parameter, {}) for optimizer in self.schedule_free]
        return [parameter, *(state["z"] for state in states if "z" in state)]

    @contextmanager
    def scored_weights(self) -> Iterator[None]:
        """Give the parameters the values at which they are scored, and then exactly their own again."""
        held = [(each, each.detach().clone()) for each in self._parameters.every if self.schedule_free]
        with torch.no_grad():
            for optimizer in self.schedule_free:
                optimizer.eval()
            yield
            for optimizer in self.schedule_free:
                optimizer.train()
            for parameter, value in held:
                parameter.copy_(value)
