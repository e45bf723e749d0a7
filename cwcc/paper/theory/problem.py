"""What the stylized models learn: the anchor task, with embeddings that never move."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError
from cwcc.streams import Stream, generator
from cwcc.tasks.anchor import Anchor

Array = NDArray[np.float64]


def require_room(task: Anchor, dim: int) -> None:
    """Raise `InputError` unless the embeddings can be linearly independent (B.1, assumption 1)."""
    for name, count in (("keys", task.keys), ("anchors", task.anchors)):
        if count > dim:
            raise InputError(
                f"task.{name}={count} exceeds model.dim={dim}: "
                f"the theory needs independent embeddings, so no more {name} than dimensions"
            )


def require_scale(field: str, gamma: float, most: float = 1e6) -> float:
    """Return `gamma`, or raise `InputError` if float32 embeddings and rates in γ² lose their meaning."""
    if not 1e-6 <= gamma <= most:
        raise InputError(f"{field} must be from 1e-06 to {most:g} here, not {gamma:g}")
    return gamma


def unit_rows(vectors: NDArray[np.floating]) -> Array:
    """Return the rows of `vectors`, each scaled to length 1."""
    rows = vectors.astype(np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Problem:
    """One task and one set of embeddings. Only the initial weights differ between a model's seeds."""

    seed: int
    keys: Array  # [K, d], a row for each eₖ
    anchors: Array  # [A, d], a row for each uᵢ
    pairs: NDArray[np.int64]  # [A², 2] of (i, j), training pairs first
    answers: NDArray[np.int64]  # [A², K]: πⱼ(πᵢ(k))
    trained: int  # P, the number of training pairs

    @classmethod
    def draw(cls, task: Anchor, dim: int, seed: int) -> "Problem":
        """The task's own permutations and split, with Gaussian embeddings scaled to unit norm."""
        require_room(task, dim)
        dataset = task.build()
        rows = np.concatenate([dataset.train.tokens, dataset.test.tokens]).astype(np.int64)
        rows = rows.reshape(-1, task.keys, 4)  # [pair, key, (k, aᵢ, aⱼ, answer)]
        noise = generator(seed, Stream.WEIGHTS).standard_normal((task.keys + task.anchors, dim))
        keys, anchors = np.split(unit_rows(noise), [task.keys])
        trained = len(dataset.train) // task.keys
        return cls(seed, keys, anchors, rows[:, 0, 1:3] - task.keys, rows[:, :, 3], trained)

    @property
    def dim(self) -> int:
        """The embeddings' dimension d."""
        return self.keys.shape[1]

    @property
    def examples(self) -> int:
        """N = P·K, the size of the training set."""
        return self.trained * len(self.keys)

    def thinned(self, trained: int) -> "Problem":
        """The same problem, trained on a random part of its training pairs."""
        order = np.arange(len(self.pairs))
        generator(self.seed, Stream.SUBSAMPLE).shuffle(order[: self.trained])
        return replace(self, pairs=self.pairs[order], answers=self.answers[order], trained=trained)

    def weights(self, gamma: float, seeds: int, block: int, *shape: int) -> Array:
        """[seeds, *shape] from N(0, γ²/d). A seed's draw depends neither on γ nor on the number of seeds."""
        noise = generator(self.seed, Stream.WEIGHTS, block).standard_normal((seeds, *shape))
        return noise * (gamma / np.sqrt(self.dim))

    def accuracies(self, scores: Array) -> dict[str, Array]:
        """From scores [seeds, pair, key, candidate answer]."""
        right = scores.argmax(axis=-1) == self.answers
        return {
            "train_acc": right[:, : self.trained].mean(axis=(1, 2)),
            "ood_acc": right[:, self.trained :].mean(axis=(1, 2)),
        }
