"""Which entries cautious weight decay acts on, under any torch optimizer."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def shrinks(before: Tensor, parameter: Tensor, group: Mapping[str, Any], state: Mapping[str, Any]) -> Tensor:
    """Return where update × weight ≥ 0, for the update that took `parameter` from `before` to where it is.

    `group` and `state` are the optimizer's for this parameter. A step can be too small to change a float32
    weight. Its direction is then that of the momentum, or of the gradient if the optimizer keeps none.
    """
    momentum = state.get("exp_avg", state.get("momentum_buffer"))
    if momentum is None or momentum.shape != parameter.shape:
        gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        momentum = -gradient if group.get("maximize") else gradient
    update = torch.where(before == parameter, momentum.to_dense(), before - parameter)
    return update.sign() * before.sign() >= 0  # the product itself could underflow
