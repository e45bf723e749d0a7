"""The base class of tasks, and the token arrays that the engines read without knowing the task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError
from cwcc.record import Record

Source = Path | str | Sequence[Path | str]  # one file, or a pair of parallel files


@dataclass(frozen=True, eq=False)
class Examples:
    """Examples of any length, stored end to end. Each is a prompt and then an answer, which is scored."""

    tokens: NDArray[np.integer]  # [total length]
    offsets: NDArray[np.int64]  # [n + 1]: example i is tokens[offsets[i] : offsets[i + 1]]
    prompts: NDArray[np.int32]  # [n]: the length of each prompt, at least 1 and less than the example's

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Sequence[int], Sequence[int]]]) -> "Examples":
        """Return the examples in `pairs`, each a prompt and an answer as token ids."""
        pairs = list(pairs)
        return cls(
            np.fromiter(chain.from_iterable(chain.from_iterable(pairs)), np.int32),
            np.cumsum([0, *(len(prompt) + len(answer) for prompt, answer in pairs)], dtype=np.int64),
            np.array([len(prompt) for prompt, _ in pairs], np.int32),
        )

    @classmethod
    def from_rows(cls, rows: NDArray[np.integer]) -> "Examples":
        """Return the examples in `rows`, an [n, length] array whose last column is the answer."""
        count, length = rows.shape
        offsets = np.arange(count + 1, dtype=np.int64) * length
        return cls(rows.astype(np.int32).ravel(), offsets, np.full(count, length - 1, np.int32))

    def __len__(self) -> int:
        return len(self.prompts)

    def pair(self, index: int) -> tuple[list[int], list[int]]:
        """Return the prompt and the answer of example `index`, as token ids."""
        tokens = self.tokens[self.offsets[index] : self.offsets[index + 1]].tolist()
        return tokens[: self.prompts[index]], tokens[self.prompts[index] :]

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of tokens in each example."""
        return np.diff(self.offsets)

    @property
    def answer_lengths(self) -> NDArray[np.int64]:
        """The number of tokens in each answer."""
        return self.lengths - self.prompts

    def take(self, indices: NDArray[np.integer]) -> "Examples":
        """Return the examples at `indices`, in that order."""
        lengths = self.offsets[indices + 1] - self.offsets[indices]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        source = np.repeat(self.offsets[indices] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Examples(self.tokens[source], offsets, self.prompts[indices])


@dataclass(frozen=True, eq=False)
class Dataset:
    """A task's training and test examples. Token id i stands for the word `vocabulary[i]`."""

    vocabulary: tuple[str, ...]
    train: Examples
    test: Examples
    # A sequence task's prompts end in a separator and its answers in an end token.
    sequences: bool = False
    # A label for each training example and then each test example, if final accuracy is wanted by label.
    groups: tuple[str, ...] = ()
    groups_hashed: bool = True  # COGS's labels, which the user did not ask for, are in no run's id
    # Further test sets by name. They are scored as `test` is, and play no part in the model's shape.
    tests: Mapping[str, Examples] = field(default_factory=dict)
    # "characters" or "words" if the examples are windows of running text, whose accuracy counts tokens.
    text: str = ""
    # One over the number of different answers in a sequence task. It is only there for `dataset_digest`.
    uniform: float = 0.0

    @property
    def chance(self) -> float:
        """The accuracy of always giving the most common test answer, or in text its most common token."""
        answers = [tuple(self.test.pair(index)[1]) for index in range(len(self.test))]
        counts = Counter(chain(*answers) if self.text else answers)
        return max(counts.values()) / counts.total()

    @property
    def positions(self) -> int:
        """The most tokens that a model must read. An example's last token is predicted but never read."""
        return int(max(self.train.lengths.max(), self.test.lengths.max())) - 1


@dataclass(frozen=True)
class Task(Record, ABC):
    """A task's settings. Its fields are the `task.*` config keys."""

    kind: ClassVar[str]
    # True where the examples come from outside the settings, so that the store must keep a copy of them.
    external: ClassVar[bool] = False
    metric: ClassVar[str] = "ood_acc"  # what its runs are judged by, unless the user says otherwise
    fits: ClassVar[bool] = True  # whether training accuracy is expected to reach 1

    @abstractmethod
    def build(self) -> Dataset:
        """Return the task's examples. The same settings always give the same examples."""


@dataclass(frozen=True, kw_only=True)
class StoredTask(Task):
    """A task whose examples were read once, from files or a function. `digest` is their hash."""

    external: ClassVar[bool] = True
    digest: str
    _dataset: Dataset | None = field(default=None, compare=False, repr=False)
    _notices: Sequence[str] = field(default=(), compare=False, repr=False)

    def build(self) -> Dataset:
        """Return the examples. A task loaded from a saved config has none, and raises an `InputError`."""
        if self._dataset is None:
            raise InputError(f"a saved config has no examples: they are in data/{self.digest}.safetensors")
        return self._dataset

    def notices(self) -> list[str]:
        """Return lines that say what was read, and what the user should check."""
        return list(self._notices)


@dataclass(frozen=True)
class ReadTask(StoredTask):
    """A task that was read from the user's files.

    `train` and `test` are the files' names, which only label a run, and `tests` names its further test sets.
    Its id depends on `digest`, so the same examples give the same run whatever files they came from.
    """

    train: str
    test: str
    tests: Sequence[str] = field(default=(), compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what a run's saved config holds of the task."""
        return {key: value for key, value in super().to_dict().items() if value and key[0] != "_"}

    def identity(self) -> dict[str, Any]:
        """Return the part of `to_dict` that goes into a run id."""
        return {"kind": self.kind, "digest": self.digest}


def named_files(train: Source, test: Source | None, tests: Any, most: int) -> dict[str, list[Path]]:
    """Return the paths in `task.train`, `task.test` and `task.tests` by name. Each may list `most` files."""
    if not isinstance(tests, Mapping | None):
        raise InputError("task.tests needs a name for each file: +task.tests.NAME=file")
    for name in tests or ():
        if name in ("train", "test", "ood", "ood_token") or not name.isidentifier():
            raise InputError(f"task.tests.{name}: that name is taken, or is no plain word")
    files = {}
    for name, source in [("train", train), ("test", test), *sorted((tests or {}).items())]:
        if source is not None:
            files[name] = [Path(source)] if isinstance(source, Path | str) else list(map(Path, source))
            if not 1 <= len(files[name]) <= most:
                raise InputError(f"task.{name} lists {len(files[name])} files, and can take {most} at most")
    return files
