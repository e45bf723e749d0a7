"""A user's own train and test files, as a sequence task."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from cwcc.errors import InputError
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, Task
from cwcc.tasks.formats import read_examples
from cwcc.tasks.formats.example_file import ExampleFile, excerpts
from cwcc.tasks.sequences import Words, sequence_dataset


@dataclass(frozen=True)
class FilesTask(Task):
    """Made by `read`. A run's id holds the examples' digest, and neither the files' names nor format."""

    kind: ClassVar[str] = "files"
    external: ClassVar[bool] = True
    train: str
    test: str
    digest: str
    _dataset: Dataset | None = field(default=None, compare=False, repr=False)
    _notices: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def read(cls, train: Path, test: Path) -> "FilesTask":
        files = read_examples(Path(train), Path(test))
        dataset = sequence_dataset(files[0].pairs, files[1].pairs)
        words = len(dataset.vocabulary) - 2  # less the separator and the end
        longest = max(len(prompt) + len(answer) for file in files for prompt, answer in file.pairs)
        notices = [
            *(
                f"Read {_count(len(file.pairs), 'example')} from {file.name} ({file.layout})"
                for file in files
            ),
            f"The vocabulary has {_count(words, 'token')}, and the longest example {longest:,}",
            *(f"warning: {line}" for file in files for line in file.warnings()),
            *(f"warning: {line}" for line in comparisons(*files)),
        ]
        names = Path(train).name, Path(test).name
        return cls(*names, dataset_digest(dataset), dataset, tuple(dict.fromkeys(notices)))

    def build(self) -> Dataset:
        if self._dataset is None:
            raise InputError(
                f"the examples of {self.train} and {self.test} are not in a saved config: "
                f"they are in the outputs directory, as data/{self.digest}.safetensors"
            )
        return self._dataset

    def notices(self) -> list[str]:
        """What was read, then a line for each thing that the user should check."""
        return list(self._notices)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "train": self.train, "test": self.test, "digest": self.digest}

    def identity(self) -> dict[str, Any]:
        return {"kind": self.kind, "digest": self.digest}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def comparisons(train: ExampleFile, test: ExampleFile) -> list[str]:
    """What would make accuracy mean less than it seems to."""
    answers: dict[Words, Words] = {}
    for prompt, answer in train.pairs:
        answers.setdefault(prompt, answer)
    trained = set(train.pairs)
    words = set(chain.from_iterable(chain.from_iterable(trained)))
    unseen = list(dict.fromkeys(word for pair in test.pairs for word in chain(*pair) if word not in words))
    listed = f"{_count(len(unseen), 'token')}: {excerpts(unseen)}"

    checks = [
        (test, "test examples that also occur in training", lambda pair: pair in trained),
        (
            test,
            "test examples whose input occurs in training with another output",
            lambda pair: pair[0] in answers and pair not in trained,
        ),
        (
            test,
            f"test examples with tokens that never occur in training ({listed})",
            lambda pair: not words.issuperset(chain(*pair)),
        ),
        (
            train,
            "training examples whose input came earlier with another output",
            lambda pair: answers[pair[0]] != pair[1],
        ),
    ]
    warnings = []
    for file, subject, applies in checks:
        if lines := [line for line, pair in zip(file.lines, file.pairs, strict=True) if applies(pair)]:
            warnings.append(
                f"{file.name}: {subject}: {len(lines):,} of {len(file.pairs):,}, the first on line {lines[0]}"
            )
    return warnings
