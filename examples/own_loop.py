"""A window of weight decay in a plain PyTorch loop, on `torch.nn.TransformerEncoder`.

Run it as `python examples/own_loop.py [--steps N]`. Two lines attach the decay; the loop does not change.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cwcc import ScheduledDecay, Window
from cwcc.diagnostics import bridge_alignment, participation_ratio

KEYS, ANCHORS, DIM = 16, 8, 64


class Encoder(nn.Module):
    """A two-layer Transformer that reads three tokens and predicts a key."""

    def __init__(self) -> None:
        super().__init__()
        self.token = nn.Embedding(KEYS + ANCHORS, DIM)
        self.position = nn.Embedding(3, DIM)
        layer = nn.TransformerEncoderLayer(DIM, 2, 4 * DIM, dropout=0.0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(DIM), enable_nested_tensor=False)
        self.head = nn.Linear(DIM, KEYS)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return logits [batch, keys] for tokens [batch, 3]."""
        return self.head(self.encoder(self.token(tokens) + self.position.weight)[:, -1])


def make_data() -> tuple[Tensor, Tensor]:
    """Return training and test rows of (key, anchor, anchor, answer).

    Each anchor permutes the keys. The test rows use pairs of anchors that no training row has.
    """
    permutations = torch.stack([torch.randperm(KEYS) for _ in range(ANCHORS)])
    key, first, second = torch.cartesian_prod(*map(torch.arange, (KEYS, ANCHORS, ANCHORS))).T
    rows = torch.stack([key, KEYS + first, KEYS + second, permutations[second, permutations[first, key]]], 1)
    trained = torch.randperm(ANCHORS**2)[first * ANCHORS + second] < 45
    return rows[trained], rows[~trained]


@torch.no_grad()
def measure(model: Encoder, train: Tensor, test: Tensor) -> list[float]:
    """Return the training accuracy, the OOD accuracy, the condensation and the bridge alignment."""
    accuracy = [(model(rows[:, :3]).argmax(1) == rows[:, 3]).float().mean().item() for rows in (train, test)]
    first, second = (layer.self_attn for layer in model.encoder.layers)
    _, _, value = first.in_proj_weight.chunk(3)  # torch stacks W_Q, W_K and W_V in one matrix
    query, key, _ = second.in_proj_weight.chunk(3)
    return [
        *accuracy,
        participation_ratio(value),
        bridge_alignment(first.out_proj.weight @ value, query.T @ key),
    ]


def main(steps: int) -> None:
    """Train for `steps` updates, with decay in their second quarter, and print the measurements."""
    torch.manual_seed(0)
    train, test = make_data()
    model = Encoder()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3, betas=(0.9, 0.98))

    window = Window(start=steps // 4, width=max(steps // 4, 1), strength=4e-3)
    decay = ScheduledDecay(model, optimizer, window, mode="coupled")

    print(
        *(f"{name:>12}" for name in ("step", "next_lambda", "train_acc", "ood_acc", "condensation", "bridge"))
    )
    for step in range(1, steps + 1):
        batch = train[torch.randint(len(train), (128,))]
        optimizer.zero_grad()
        F.cross_entropy(model(batch[:, :3]), batch[:, 3]).backward()
        optimizer.step()
        if step % max(steps // 8, 1) == 0:
            print(
                f"{step:12}", *(f"{value:12.3f}" for value in (decay.strength, *measure(model, train, test)))
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4000)
    main(parser.parse_args().steps)
