"""The dense model as a PyTorch expert would run it: compiled, or with several seeds stacked."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from experiments.speed.yardstick import BATCH, HEADS, SHORTEST_PADDED, Shape, Train

STACKED_SEEDS = 4


def static_width(shape: Shape) -> int:
    """Compilers want one shape. They get the yardstick's mean width, which is less than real data needs."""
    return (SHORTEST_PADDED + shape.length) // 2 if shape.sequences else shape.length + 1


class Layer(nn.Module):
    def __init__(self, dim: int, fused_attention: bool) -> None:
        super().__init__()
        self.fused_attention = fused_attention
        self.qkv = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim, bias=False))
        self.out = nn.Linear(dim, dim, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        length, q = x.shape[1], q * q.shape[-1] ** -0.5
        mask = torch.full((length, length), -torch.inf).triu(1)
        if length <= 4:  # products this small are faster elementwise than as batched matrices
            weights = ((q[..., None, :] * k[..., None, :, :]).sum(-1) + mask).softmax(-1)
            mixed = (weights[..., None] * v[..., None, :, :]).sum(-2)
        elif self.fused_attention:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1)
        else:
            mixed = (q @ k.mT + mask).softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Loss(nn.Module):
    def __init__(self, shape: Shape, fused_attention: bool) -> None:
        super().__init__()
        self.first_scored = 0 if shape.sequences else -1
        self.tokens = nn.Embedding(shape.vocabulary, shape.dim)
        self.positions = nn.Parameter(torch.randn(static_width(shape) - 1, shape.dim))
        self.layers = nn.Sequential(*(Layer(shape.dim, fused_attention) for _ in range(shape.depth)))
        self.head = nn.Sequential(nn.LayerNorm(shape.dim), nn.Linear(shape.dim, shape.vocabulary, bias=False))

    def forward(self, rows: Tensor) -> Tensor:
        x = self.layers(self.tokens(rows[:, :-1]) + self.positions)[:, self.first_scored :]
        return F.cross_entropy(self.head(x).flatten(0, 1), rows[:, 1:][:, self.first_scored :].flatten())


def _adam(parameters: list[Tensor]) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, lr=3e-3, betas=(0.9, 0.98), weight_decay=1e-3, fused=True)


def compiled(shape: Shape) -> Train:
    model = Loss(shape, fused_attention=True)
    loss, adam = torch.compile(model, fullgraph=True, dynamic=False), _adam(list(model.parameters()))

    def train(steps: int) -> None:
        for rows in torch.randint(shape.vocabulary, (steps, BATCH, static_width(shape))):
            adam.zero_grad()
            loss(rows).backward()
            adam.step()

    return train


def stacked(shape: Shape) -> Train:
    """`steps` counts one for each seed, so it must be a multiple of STACKED_SEEDS."""
    models: list[nn.Module] = [Loss(shape, fused_attention=False) for _ in range(STACKED_SEEDS)]
    parameters, _ = stack_module_state(models)
    losses = vmap(lambda own, rows: functional_call(models[0], own, rows))
    adam = _adam(list(parameters.values()))

    def train(steps: int) -> None:
        size = (steps // STACKED_SEEDS, STACKED_SEEDS, BATCH, static_width(shape))
        for rows in torch.randint(shape.vocabulary, size):
            adam.zero_grad()
            losses(parameters, rows).sum().backward()
            adam.step()

    return train
