"""The additive task of Zhang et al. (2025): each of two anchors adds a fixed amount to a key among noise."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.base import Dataset, Examples, Task
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_GENERATED_TOKENS

SHIFTS = (5, 1, -2, -8)  # of a1 to a4
KEYS = range(20, 100)  # noise tokens come from the same range
HELD_OUT = ((2, 3), (3, 2))  # a3 a4 and its mirror, so that symmetry cannot give the answer
_TRAINED = tuple((i, j) for i, j in product(range(len(SHIFTS)), repeat=2) if (i, j) not in HELD_OUT)
_NUMBERS = range(KEYS.start + 2 * min(SHIFTS), KEYS.stop + 2 * max(SHIFTS))


@dataclass(frozen=True)
class Additive(Task):
    """Inputs of `length` tokens, drawn from `seed`. The test set has only the pairs `a3 a4` and `a4 a3`."""

    kind: ClassVar[str] = "additive"
    length: int = 9
    train_examples: int = 50_000
    test_examples: int = 2_000
    seed: int = 0

    def __post_init__(self) -> None:
        self._set(
            length=whole("task.length", self.length, least=3, most=MAX_EXAMPLE_TOKENS - 1),
            train_examples=whole("task.train_examples", self.train_examples, least=len(_TRAINED)),
            test_examples=whole("task.test_examples", self.test_examples, least=len(HELD_OUT)),
            seed=whole("task.seed", self.seed),
        )
        if (self.train_examples + self.test_examples) * (self.length + 1) > MAX_GENERATED_TOKENS:
            raise InputError(
                f"task.train_examples and task.test_examples pass {MAX_GENERATED_TOKENS:,} tokens"
            )

    def _rows(self, pairs: NDArray[np.int64], stream: int) -> Examples:
        """Return an example for each of `pairs` [n, 2]: noise, with the pair written at a random place."""
        random = generator(self.seed, Stream.TASK, stream)
        row = np.arange(len(pairs))
        tokens = (
            random.integers(KEYS.start, KEYS.stop, (len(pairs), self.length + 1), np.int32) - _NUMBERS.start
        )
        key = random.integers(self.length - 2, size=len(pairs))
        tokens[row, key + 1], tokens[row, key + 2] = len(_NUMBERS) + pairs.T
        tokens[:, -1] = tokens[row, key] + np.array(SHIFTS)[pairs].sum(axis=1)
        return Examples.from_rows(tokens)

    def build(self) -> Dataset:
        """Return the examples, each labelled with its pair of anchors."""
        train = np.resize(_TRAINED, (self.train_examples, 2))  # the pairs take turns
        test = np.resize(HELD_OUT, (self.test_examples, 2))
        return Dataset(
            (*map(str, _NUMBERS), *(f"a{i + 1}" for i in range(len(SHIFTS)))),
            self._rows(train, stream=0),
            self._rows(test, stream=1),
            groups=tuple(f"a{i + 1} a{j + 1}" for i, j in np.concatenate([train, test]).tolist()),
        )
