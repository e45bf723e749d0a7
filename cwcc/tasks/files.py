"""A sequence task whose examples come from the user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, StoredTask
from cwcc.tasks.formats import read_examples
from cwcc.tasks.formats.example_file import ExampleFile, excerpt, excerpts, printable
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.sequences import sequence_dataset

Source = Path | str | Sequence[Path | str]  # one file, or a pair of parallel files
Column = str | int | Sequence[str | int]


@dataclass(frozen=True)
class FilesTask(StoredTask):
    """Examples read from files. Make one with `FilesTask.read`.

    `train` and `test` are the files' names, which only label a run. Its id depends on `digest`, the hash of
    the examples, so the same examples give the same run whatever files and options they came from.
    """

    kind: ClassVar[str] = "files"
    train: str
    test: str

    @classmethod
    def read(
        cls,
        train: Source,
        test: Source | None = None,
        input: Column | None = None,
        output: Column | None = None,
        separator: str | None = None,
        tokens: str | None = None,
        test_share: float | None = None,
        split_seed: int | None = None,
    ) -> "FilesTask":
        """Read the files and return the task. The arguments are the `task.*` config keys.

        Args:
            train: The training file, or a list of two parallel files: the inputs and the outputs.
            test: The test file, or two parallel files.
            input: The column that holds the input, by name or by number from 1. A list is joined with spaces.
            output: The same for the output.
            separator: What parts the columns on a line, such as `=`.
            tokens: A regular expression for one token, or `characters`. By default white space parts tokens.
            test_share: In place of `test`, the share of the training file's inputs to hold out at random.
            split_seed: The seed of that split, by default 0.
        """
        options = ReadOptions.parse(input, output, separator, tokens)
        if (test is None) == (test_share is None):
            both = "" if test is None else ", but not both"
            raise InputError(
                f"task=files needs task.test=FILE, or task.test_share=0.2 to split task.train{both}"
            )
        if test is not None:
            if split_seed is not None:
                raise InputError("task.split_seed applies only with task.test_share; leave it out")
            sources = [_paths("task.train", train), _paths("task.test", test)]
            files = sets = read_examples(sources, options)
            names, remarks = [_label(paths) for paths in sources], []
        else:
            share = number("task.test_share", test_share, positive=True, below=1)
            seed = whole("task.split_seed", 0 if split_seed is None else split_seed)
            paths = _paths("task.train", train)
            files = read_examples([paths], options)
            sets = _split(files[0], share, seed)
            label, which = _label(paths), f" (split {seed})" if seed else ""
            names = [label, f"{share * 100:g}% of {label}{which}"]
            remarks = [
                "warning: task.test_share splits at random, so the test set is not out of distribution"
            ]
        dataset = sequence_dataset(sets[0].pairs, sets[1].pairs)
        notices = dict.fromkeys([*_summary(files, dataset), *remarks, *_warnings(files, sets)])
        return cls(*names, digest=dataset_digest(dataset), _dataset=dataset, _notices=tuple(notices))

    def to_dict(self) -> dict[str, Any]:
        """Return what a run's saved config holds of the task."""
        return {"kind": self.kind, "train": self.train, "test": self.test, "digest": self.digest}

    def identity(self) -> dict[str, Any]:
        """Return the part of `to_dict` that goes into a run id."""
        return {"kind": self.kind, "digest": self.digest}


def _paths(key: str, source: Source) -> list[Path]:
    if isinstance(source, Path | str):
        return [Path(source)]
    if not 1 <= len(source) <= 2:
        raise InputError(f"{key} must be one file, or two as [inputs,outputs], not a list of {len(source)}")
    return [Path(path) for path in source]


def _label(paths: list[Path]) -> str:
    return "+".join(printable(path.name) for path in paths)


def _split(file: ExampleFile, share: float, seed: int) -> list[ExampleFile]:
    """Return the training and test sets. No input is in both, and the file's order plays no part."""
    inputs = sorted({prompt for prompt, _ in file.pairs})
    count = round(share * len(inputs))
    if not 0 < count < len(inputs):
        raise InputError(
            f"task.test_share={share:g} holds out {count} of the {_count(len(inputs), 'different input')} "
            f"in {file.name}; it must hold out at least one, and train on one"
        )
    held_out = {inputs[i] for i in generator(seed, Stream.TASK).permutation(len(inputs))[:count]}
    return [file.subset(set(inputs) - held_out), file.subset(held_out)]


def _count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def _summary(files: list[ExampleFile], dataset: Dataset) -> list[str]:
    words = len(dataset.vocabulary) - 2  # less the separator and the end
    longest = max(len(prompt) + len(answer) for file in files for prompt, answer in file.pairs)
    return [
        *(f"Read {_count(len(file.pairs), 'example')} from {file.name} ({file.layout})" for file in files),
        f"The vocabulary has {_count(words, 'token')}, and the longest example {longest:,}",
    ]


def _warnings(files: list[ExampleFile], sets: list[ExampleFile]) -> list[str]:
    lines = [line for file in files for line in file.warnings()]
    inputs = {prompt for prompt, _ in files[0].pairs}
    single = [prompt[0] for prompt in inputs if len(prompt) == 1]
    if len(single) >= 0.9 * len(inputs):
        lines.append(
            f"{files[0].name}: nearly every input is a token of its own, such as "
            f"{excerpt(min(single))}, so the model "
            "cannot see its parts; split them with task.tokens (a regular expression, or `characters`)"
        )
    return [f"warning: {line}" for line in [*lines, *compare_sets(*sets)]]


def compare_sets(train: ExampleFile, test: ExampleFile) -> list[str]:
    """Return a warning for each way in which `train` and `test` make accuracy mean less than it seems to."""
    trained, inputs = set(train.pairs), {prompt for prompt, _ in train.pairs}
    words = set(chain.from_iterable(chain.from_iterable(trained)))
    unseen = list(dict.fromkeys(word for pair in test.pairs for word in chain(*pair) if word not in words))
    listed = f"{_count(len(unseen), 'token')}: {excerpts(unseen)}"
    tests = list(zip(test.lines, test.pairs, strict=True))
    repeated = [line for line, pair in tests if pair in trained]
    contradicted = [line for line, pair in tests if pair[0] in inputs and pair not in trained]
    foreign = [line for line, pair in tests if not words.issuperset(chain(*pair))]
    findings = [
        (test, "test examples that also occur in training", repeated),
        (test, "test examples whose input occurs in training with another output", contradicted),
        (test, f"test examples with tokens that never occur in training ({listed})", foreign),
        (train, "training examples whose input came earlier with another output", train.contradictions()),
    ]
    return [
        f"{file.name}: {subject}: {len(lines):,} of {len(file.pairs):,}, the first on line {lines[0]}"
        for file, subject, lines in findings
        if lines
    ]
