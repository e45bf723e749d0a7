"""Muon in float32, with the matrices of one shape orthogonalized together."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

# The quintic and the number of its iterations are those of `torch.optim.Muon`.
_A, _B, _C, _ITERATIONS = 3.4445, -4.7750, 2.0315, 5


def orthogonalize(stack: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `stack` [count, rows, columns] near 1, by Newton–Schulz."""
    x = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal(dim1=1, dim2=2).add_(_A)
        x = factor @ x
    return x


def _wide(matrix: Tensor) -> Tensor:
    """Return a view with no more rows than columns, whose Gram matrix is the smaller one."""
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalized, and then scaled to the size of Adam's."""

    def __init__(self, matrices: list[Tensor], lr: float, momentum: float, nesterov: bool) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "nesterov": nesterov})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
            average = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - group["momentum"])
            update = _wide(matrix.grad.lerp(average, group["momentum"]) if group["nesterov"] else average)
            by_shape[update.shape].append((_wide(matrix), update))
        for (_, columns), pairs in by_shape.items():
            matrices, updates = zip(*pairs, strict=True)
            for matrix, update in zip(matrices, orthogonalize(torch.stack(updates).float()), strict=True):
                matrix.sub_(update, alpha=group["lr"] * 0.2 * columns**0.5)
