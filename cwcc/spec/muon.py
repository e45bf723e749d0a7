"""PyTorch's Muon, kept in float32 on a CPU. Importing this needs a torch that has Muon."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _WithoutBfloat16(TorchFunctionMode):
    """While this is active, `tensor.bfloat16()` gives a copy of a CPU tensor in its own precision."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.Tensor.bfloat16 and args[0].is_cpu:
            return args[0].clone()
        return func(*args, **(kwargs or {}))


class Muon(torch.optim.Muon):
    """Torch orthogonalizes the update in bfloat16, which many CPUs can only emulate, and slowly."""

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        with _WithoutBfloat16():
            return super().step(closure)
