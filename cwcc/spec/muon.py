"""Muon in float32, with the matrices of one shape orthogonalized together."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

# The quintic and its five iterations are those of `torch.optim.Muon`.
_A, _B, _C = 3.4445, -4.7750, 2.0315


def _factor(gram: Tensor) -> Tensor:
    """Return the P of one iteration X ← XP, given XᵀX."""
    factor = gram.baddbmm(gram, gram, beta=_B, alpha=_C)
    factor.diagonal(dim1=1, dim2=2).add_(_A)
    return factor


def orthogonalize(stack: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `stack` [count, rows ≥ columns] near 1, by Newton–Schulz.

    For a tall X, a few iterations in a row are cheaper on the small XᵀX. More than three would lose digits.
    """
    x = stack / torch.linalg.vector_norm(stack, dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for iterations in (2, 3) if x.shape[1] > 2 * x.shape[2] else (1, 1, 1, 1, 1):
        gram = x.mT.bmm(x)
        product = factor = _factor(gram)
        for _ in range(iterations - 1):
            gram = factor.bmm(gram).bmm(factor)
            factor = _factor(gram)
            product = product.bmm(factor)
        x = x.bmm(product)
    return x


def _tall(matrix: Tensor) -> Tensor:
    return matrix.mT if matrix.shape[0] < matrix.shape[1] else matrix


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
                by_shape[max(matrix.shape), min(matrix.shape)].append(matrix)
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        for shape, matrices in by_shape.items():
            gradients = [matrix.grad for matrix in matrices]
            updates: Any = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
            torch._foreach_lerp_(updates, gradients, 1 - group["momentum"])
            if group["nesterov"]:
                updates = torch._foreach_lerp(gradients, updates, group["momentum"])
            updates = orthogonalize(torch.stack([_tall(each) for each in updates]).float()).unbind()
            torch._foreach_sub_(
                [_tall(each) for each in matrices], updates, alpha=group["lr"] * 0.2 * max(shape) ** 0.5
            )
