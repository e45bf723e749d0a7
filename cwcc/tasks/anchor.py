"""The anchor-function task (paper, section 3.1): (k, aᵢ, aⱼ) → πⱼ(πᵢ(k)), tested on unseen anchor pairs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task
from cwcc.tasks.limits import MAX_GENERATED_TOKENS, MAX_VOCABULARY


@dataclass(frozen=True)
class Anchor(Task):
    """Each of the `anchors` is a random permutation of the `keys`. An example applies two of them to a key.

    A share `train_share` of the anchor pairs is trained with every key, and the rest are the test set. `seed`
    draws the permutations and the split. The code allows for any number of anchors in a row, for `Chain`.
    """

    kind: ClassVar[str] = "anchor"
    keys: int = 16
    anchors: int = 8
    train_share: float = 0.7
    seed: int = 0
    length = 2  # anchors in a row; a setting only in `Chain`

    def __post_init__(self) -> None:
        self._set(
            keys=whole("task.keys", self.keys, least=2, most=MAX_VOCABULARY),
            anchors=whole("task.anchors", self.anchors, least=2),
            train_share=number("task.train_share", self.train_share, positive=True, below=1),
            seed=whole("task.seed", self.seed),
        )
        chains = self.anchors ** min(self.length, 64)  # a huge power would take long to compute
        if chains * self.keys * (self.length + 2) > MAX_GENERATED_TOKENS:
            raise InputError(
                f"task.keys, task.anchors and task.length give over {MAX_GENERATED_TOKENS:,} tokens"
            )
        if not self.anchors <= round(self.train_share * chains) < chains:
            raise InputError(f"task.train_share must train on {self.anchors} to {chains - 1} combinations")

    def _split(self, random: np.random.Generator) -> NDArray[np.bool_]:
        """Return an array with an axis for each place in the chain, which is true for training chains."""
        priority = random.random((self.anchors,) * self.length)
        # These chains come first, so that every anchor is trained in every place.
        later_places = (random.permutation(self.anchors) for _ in range(self.length - 1))
        priority[np.arange(self.anchors), *later_places] = -1
        return priority <= np.sort(priority, axis=None)[round(self.train_share * priority.size) - 1]

    def build(self) -> Dataset:
        """Return every chain of anchors with every key. Chains of two are labelled with their pair."""
        random = generator(self.seed, Stream.TASK)
        permutations = np.array([random.permutation(self.keys) for _ in range(self.anchors)], np.int32)
        split = self._split(random)
        *places, key = np.indices((*split.shape, self.keys), np.int32).reshape(self.length + 1, -1)
        answer = key
        for anchor in places:
            answer = permutations[anchor, answer]
        rows = np.stack([key, *(self.keys + anchor for anchor in places), answer], axis=1)
        trained = np.repeat(split, self.keys)
        train, test = rows[trained], rows[~trained]

        vocabulary = (*map(str, range(self.keys)), *(f"a{i + 1}" for i in range(self.anchors)))
        pairs = np.concatenate([train, test])[:, 1:3].tolist() if self.length == 2 else []
        return Dataset(
            vocabulary,
            Examples.from_rows(train),
            Examples.from_rows(test),
            groups=tuple(f"{vocabulary[i]} {vocabulary[j]}" for i, j in pairs),
        )
