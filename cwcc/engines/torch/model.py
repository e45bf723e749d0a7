"""The pre-norm Transformer of section 3.2, in plain PyTorch. This is the definition of the model."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cwcc.spec import ModelSpec
from cwcc.spec.weights import Arrays


class Block(nn.Module):
    """Attention and then an MLP, each reading a normalized copy of the residual stream and adding to it."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        d = spec.dim
        self.heads = spec.heads
        self.norm1 = nn.LayerNorm(d)
        self.q, self.k, self.v, self.o = (nn.Linear(d, d, bias=spec.attention_bias) for _ in range(4))
        self.norm2 = nn.LayerNorm(d)
        self.up, self.down = nn.Linear(d, 4 * d), nn.Linear(4 * d, d)

    def project(self, x: Tensor) -> list[Tensor]:
        """Return the queries, keys and values [batch, head, length, d / heads] of `x` [batch, length, d]."""
        h = self.norm1(x)
        return [w(h).unflatten(-1, (self.heads, -1)).transpose(1, 2) for w in (self.q, self.k, self.v)]

    def forward(self, x: Tensor, visible: Tensor | None, scored: Tensor | None = None) -> Tensor:
        """Map [batch, length, d] to the same shape, or to [n, d] for the n positions that `scored` picks.

        `visible` says which positions attend to which. None stands for the causal mask.
        """
        q, k, v = self.project(x)
        mixed = F.scaled_dot_product_attention(q, k, v, visible, is_causal=visible is None)
        mixed = mixed.transpose(1, 2).flatten(2)
        if scored is not None:
            x, mixed = (rows.flatten(0, 1).index_select(0, scored) for rows in (x, mixed))
        x = x + self.o(mixed)
        return x + self.down(F.gelu(self.up(self.norm2(x))))


class Transformer(nn.Module):
    """The model that `spec` describes, holding a copy of `weights`. Making one draws no random numbers."""

    def __init__(self, spec: ModelSpec, weights: Arrays) -> None:
        super().__init__()
        self.causal = spec.causal
        with torch.random.fork_rng(devices=[]):
            self.token = nn.Embedding(len(weights["token.weight"]), spec.dim)
            self.position = nn.Embedding(len(weights["position.weight"]), spec.dim)
            self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.depth))
            self.norm = nn.LayerNorm(spec.dim)
            self.head = None if spec.tied_head else nn.Linear(spec.dim, self.token.num_embeddings, bias=False)
        self.load_state_dict({name: torch.tensor(weights[name]) for name in self.state_dict()})

    def visible(self, tokens: Tensor, prompts: Tensor | None = None) -> Tensor:
        """Return whether position i attends to position j, as a mask [batch or 1, 1, i, j].

        Every position sees itself and the earlier ones. Without the causal mask it also sees the whole
        input, which is the first `prompts` [batch] tokens of each row, or the whole row if that is None.
        """
        position = torch.arange(tokens.shape[1], device=tokens.device)
        if self.causal or prompts is None:
            prompts = position.new_tensor([0 if self.causal else len(position)])
        return (position <= position[:, None]) | (position < prompts[:, None, None, None])

    def embed(self, tokens: Tensor) -> Tensor:
        """Return the first block's input [batch, length, d] for `tokens` [batch, length]."""
        return self.token(tokens) + self.position.weight[: tokens.shape[1]]

    def attention(self, tokens: Tensor, prompts: Tensor | None = None) -> Tensor:
        """Return the attention weights [layer, batch, head, query, key]. Arguments are as for `forward`."""
        x, visible, patterns = self.embed(tokens), self.visible(tokens, prompts), []
        for block in self.blocks:
            q, k, _ = cast(Block, block).project(x)
            patterns.append((q @ k.mT * q.shape[-1] ** -0.5).masked_fill(~visible, -torch.inf).softmax(-1))
            x = block(x, visible)
        return torch.stack(patterns)

    def forward(self, tokens: Tensor, scored: Tensor | None = None, prompts: Tensor | None = None) -> Tensor:
        """Return next-token logits [batch, length, vocabulary] for `tokens` [batch, length].

        With `scored`, n indices into the flattened tokens, only their logits [n, vocabulary] are computed.
        Give `prompts`, the length of each row's input, when the rows also hold answer tokens or padding.
        """
        visible = None if self.causal else self.visible(tokens, prompts)
        x = self.embed(tokens)
        *inner, last = self.blocks
        for block in inner:
            x = block(x, visible)
        return F.linear(self.norm(last(x, visible, scored)), (self.head or self.token).weight)
