"""The anchor-function task (paper, section 3.1): (k, aᵢ, aⱼ) → πⱼ(πᵢ(k)), tested on unseen anchor pairs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task


@dataclass(frozen=True)
class Anchor(Task):
    kind: ClassVar[str] = "anchor"
    keys: int = 16
    anchors: int = 8
    train_share: float = 0.7
    seed: int = 0

    def __post_init__(self) -> None:
        self._set(
            keys=whole("task.keys", self.keys, least=2),
            anchors=whole("task.anchors", self.anchors, least=2),
            train_share=number("task.train_share", self.train_share, positive=True, below=1),
            seed=whole("task.seed", self.seed),
        )
        if not self.anchors <= self._train_pairs < self.anchors**2:
            raise InputError(
                f"task.train_share={self.train_share:g} trains on {self._train_pairs} of {self.anchors**2} "
                f"pairs; it must train on at least {self.anchors}, one for each anchor, and hold one out"
            )

    @property
    def _train_pairs(self) -> int:
        return round(self.train_share * self.anchors**2)

    def _split(self, random: np.random.Generator) -> NDArray[np.bool_]:
        """[anchors, anchors], true for training pairs. Every anchor is trained in both places."""
        priority = random.random((self.anchors, self.anchors))
        priority[np.arange(self.anchors), random.permutation(self.anchors)] = -1
        return priority <= np.sort(priority, axis=None)[self._train_pairs - 1]

    def build(self) -> Dataset:
        random = generator(self.seed, Stream.TASK)
        permutations = np.array([random.permutation(self.keys) for _ in range(self.anchors)])
        first, second, key = np.indices((self.anchors, self.anchors, self.keys)).reshape(3, -1)
        answer = permutations[second, permutations[first, key]]
        rows = np.stack([key, self.keys + first, self.keys + second, answer], axis=1)
        trained = self._split(random)[first, second]
        train, test = rows[trained], rows[~trained]
        vocabulary = (*map(str, range(self.keys)), *(f"a{i + 1}" for i in range(self.anchors)))
        pairs = np.concatenate([train, test])[:, 1:3].tolist()
        return Dataset(
            vocabulary,
            Examples.from_rows(train),
            Examples.from_rows(test),
            chance=1 / self.keys,
            groups=tuple(f"{vocabulary[i]} {vocabulary[j]}" for i, j in pairs),
        )
