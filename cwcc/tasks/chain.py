"""Longer compositions of anchors: (k, a₁, …, aₙ) → πₙ(… π₁(k)), tested on unseen chains."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task
from cwcc.tasks.limits import MAX_GENERATED_TOKENS, MAX_VOCABULARY


@dataclass(frozen=True)
class Chain(Task):
    """At `length=2` this is the anchor task, example for example."""

    kind: ClassVar[str] = "chain"
    keys: int = 16
    anchors: int = 8
    length: int = 3
    train_share: float = 0.7
    seed: int = 0

    def __post_init__(self) -> None:
        self._set(
            keys=whole("task.keys", self.keys, least=2),
            anchors=whole("task.anchors", self.anchors, least=2),
            length=whole("task.length", self.length, least=2),
            train_share=number("task.train_share", self.train_share, positive=True, below=1),
            seed=whole("task.seed", self.seed),
        )
        if self.keys + self.anchors > MAX_VOCABULARY:
            raise InputError(f"task.keys and task.anchors must add up to at most {MAX_VOCABULARY:,} tokens")
        # The length is checked first: a huge power would take long to compute.
        if self.length > 64 or self._chains * self.keys * (self.length + 2) > MAX_GENERATED_TOKENS:
            raise InputError(
                f"task.length={self.length} with task.anchors={self.anchors} and task.keys={self.keys} "
                f"passes the limit of {MAX_GENERATED_TOKENS:,} tokens: every chain is listed with every key"
            )
        if not self.anchors <= self._train_chains < self._chains:
            raise InputError(
                f"task.train_share={self.train_share:g} trains on {self._train_chains} of {self._chains} "
                f"chains; it must train on at least {self.anchors}, one for each anchor, and hold one out"
            )

    @property
    def _chains(self) -> int:
        return self.anchors**self.length

    @property
    def _train_chains(self) -> int:
        return round(self.train_share * self._chains)

    def build(self) -> Dataset:
        random = generator(self.seed, Stream.TASK)
        permutations = np.array([random.permutation(self.keys) for _ in range(self.anchors)], np.int32)
        shape = (self.anchors,) * self.length
        priority = random.random(shape)
        # These chains come first, so that every anchor is trained in every place.
        priority[np.arange(self.anchors), *(random.permutation(self.anchors) for _ in shape[1:])] = -1
        trained = np.repeat(priority <= np.sort(priority, axis=None)[self._train_chains - 1], self.keys)

        *places, key = np.indices((*shape, self.keys), np.int32).reshape(self.length + 1, -1)
        answer = key
        for anchor in places:
            answer = permutations[anchor, answer]
        rows = np.stack([key, *(self.keys + anchor for anchor in places), answer], axis=1)
        return Dataset(
            (*map(str, range(self.keys)), *(f"a{i + 1}" for i in range(self.anchors))),
            Examples.from_rows(rows[trained]),
            Examples.from_rows(rows[~trained]),
            chance=1 / self.keys,
        )
