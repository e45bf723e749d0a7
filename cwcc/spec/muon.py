"""Muon in float32, with the matrices of one shape orthogonalized together."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

# The quintic and the number of its iterations are those of `torch.optim.Muon`.
_A, _B, _C, _ITERATIONS = 3.4445, -4.7750, 2.0315, 5


def orthogonalize(stack: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `stack` [count, rows, columns] near 1, by Newton–Schulz."""
    if stack.shape[1] < stack.shape[2]:  # a tall matrix has the smaller XᵀX, and the faster products
        return orthogonalize(stack.mT.contiguous()).mT
    x = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x.mT.bmm(x)
        x = x.baddbmm(x, gram.baddbmm(gram, gram, beta=_B, alpha=_C), beta=_A)
    return x


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalized, and then scaled to the size of Adam's."""

    def __init__(self, matrices: list[Tensor], lr: float, momentum: float, nesterov: bool) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "nesterov": nesterov})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        for shape, matrices in by_shape.items():
            gradients = [matrix.grad for matrix in matrices]
            updates: Any = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
            torch._foreach_lerp_(updates, gradients, 1 - group["momentum"])
            if group["nesterov"]:
                updates = torch._foreach_lerp(gradients, updates, group["momentum"])
            updates = orthogonalize(torch.stack(updates).float()).unbind()
            torch._foreach_sub_(matrices, updates, alpha=group["lr"] * 0.2 * max(shape) ** 0.5)
