"""The fixed baseline of every speed ratio: the paper's training step in ordinary PyTorch, on one thread.

Only shapes matter, so tokens are random. Do not tune this file: what it computes must never change.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH, HEADS = 128, 2
Train = Callable[[int], None]


class Shape(NamedTuple):
    vocabulary: int
    length: int
    dim: int
    depth: int
    sequences: bool = False  # a loss at every position, and batches padded to their longest row
    shortest: int = 48  # the longest of 128 SCAN examples has between this many tokens and 59


SHAPES = {
    "anchor": Shape(24, 3, 64, 2),
    "anchor4": Shape(24, 3, 64, 4),
    "modular": Shape(68, 3, 128, 2),
    "scan": Shape(23, 59, 32, 2, sequences=True),
    "text": Shape(103, 65, 64, 2, sequences=True, shortest=65),
}


class Layer(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.before_attention = nn.LayerNorm(dim)
        self.projections = nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in "qkv")
        self.out = nn.Linear(dim, dim, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim)
        )

    def forward(self, stream: Tensor) -> Tensor:
        normed = self.before_attention(stream)
        q, k, v = (project(normed).unflatten(-1, (HEADS, -1)).transpose(1, 2) for project in self.projections)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        stream = stream + self.out(attended.transpose(1, 2).flatten(2))
        return stream + self.mlp(stream)


class Plain(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.tokens = nn.Embedding(shape.vocabulary, shape.dim)
        self.positions = nn.Embedding(shape.length, shape.dim)
        self.body = nn.Sequential(
            *(Layer(shape.dim) for _ in range(shape.depth)),
            nn.LayerNorm(shape.dim),
            nn.Linear(shape.dim, shape.vocabulary, bias=False),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.body(self.tokens(inputs) + self.positions.weight[: inputs.shape[1]])


def yardstick(shape: Shape) -> Train:
    model = Plain(shape)
    adam = torch.optim.Adam(model.parameters(), lr=3e-3, betas=(0.9, 0.98), weight_decay=1e-3)

    def train(steps: int) -> None:
        for _ in range(steps):
            width = shape.length + 1
            if shape.sequences:
                width = int(torch.randint(shape.shortest, width, ()))
            rows = torch.randint(shape.vocabulary, (BATCH, width))
            logits = model(rows[:, :-1])
            if shape.sequences:
                loss = F.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten())
            else:
                loss = F.cross_entropy(logits[:, -1], rows[:, -1])
            adam.zero_grad()
            loss.backward()
            adam.step()

    return train
