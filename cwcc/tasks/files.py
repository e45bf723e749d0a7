"""A sequence task whose examples come from the user's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import ClassVar

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, Examples, ReadTask, Source, further_tests
from cwcc.tasks.formats import ExampleFile, contradictions, read_files
from cwcc.tasks.formats.options import ReadOptions
from cwcc.tasks.sequences import encode, sequence_dataset
from cwcc.tasks.tokens import Example, Tokenizer
from cwcc.tasks.wording import count, excerpt, excerpts, printable

Column = str | int | Sequence[str | int]


@dataclass(frozen=True)
class FilesTask(ReadTask):
    """Examples read from files. Make one with `FilesTask.read`."""

    kind: ClassVar[str] = "files"
    group: str = ""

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
        group: Column | None = None,
        tests: Mapping[str, Source] | None = None,
    ) -> "FilesTask":
        """Read the files and return the task. The arguments are the keys in `conf/task/files.yaml`."""
        if (test is None) == (test_share is None):
            raise InputError("task=files needs task.test=FILE or task.test_share=0.2, but not both")
        if test is not None and split_seed is not None:
            raise InputError("task.split_seed applies only with task.test_share; leave it out")
        tests = further_tests(tests)
        given = {"train": train} if test is None else {"train": train, "test": test}
        sources = {name: _paths(name, source) for name, source in (given | tests).items()}
        files = read_files(sources, ReadOptions(input, output, separator, group), Tokenizer(tokens))
        labels = ["+".join(printable(path.name) for path in sources[name]) for name in given]
        sets, warnings = [files[name].examples for name in given], []
        if test is None:
            share = number("task.test_share", test_share, positive=True, below=1)
            seed = whole("task.split_seed", split_seed or 0)
            sets = _split(sets[0], share, seed)
            labels.append(f"{share * 100:g}% of {labels[0]}" + (f" (split {seed})" if seed else ""))
            warnings.append("task.test_share splits at random, so the test set is not out of distribution")
        dataset = sequence_dataset(*([each.pair for each in examples] for examples in sets))
        dataset = replace(dataset, tests={name: _further(files[name], dataset) for name in tests})
        if any(each.group for each in sets[1]):
            groups = tuple(each.group for each in chain(*sets))
            dataset = replace(dataset, groups=groups, groups_hashed=group is not None)
        elif group is not None:
            raise InputError(f"task.group asks for {group!r}, but {labels[1]} has nothing in such a column")
        # Each example has gained a separator and an end token.
        words, longest = len(dataset.vocabulary) - 2, dataset.positions - 1
        notices = (
            *dict.fromkeys(file.summary for file in files.values()),
            f"The vocabulary has {count(words, 'token')}, and the longest example {longest:,}",
            *(f"warning: {line}" for line in [*warnings, *_unsplit_inputs(sets[0]), *compare_sets(*sets)]),
        )
        described = labels[0], labels[1], list(tests), str(group or "")
        return cls(*described, digest=dataset_digest(dataset), _dataset=dataset, _notices=notices)


def _further(file: ExampleFile, dataset: Dataset) -> Examples:
    """Return a further test set. It must fit the model that `dataset` makes, so that no weight changes."""
    known, longest = set(dataset.vocabulary), dataset.positions - 1
    for line, (prompt, answer), _ in file.examples:
        unknown = [word for word in prompt + answer if word not in known]
        if unknown or len(prompt + answer) > longest:
            fault = f"the token {excerpt(unknown[0])}" if unknown else f"more than {longest} tokens"
            raise InputError(
                f"{file.name}, line {line}: no example of task.train or task.test has {fault}, "
                "so the model cannot score it; remove the line, or use this file as task.test"
            )
    return encode([each.pair for each in file.examples], dataset.vocabulary)


def _paths(key: str, source: Source) -> list[Path]:
    if isinstance(source, Path | str):
        return [Path(source)]
    if not 1 <= len(source) <= 2:
        raise InputError(f"task.{key} must be one file, or two as [inputs,outputs]")
    return [Path(path) for path in source]


def _split(examples: list[Example], share: float, seed: int) -> list[list[Example]]:
    """Return the training and test sets. No input is in both, and the file's order plays no part."""
    inputs = sorted({each.pair[0] for each in examples})
    amount = round(share * len(inputs))
    if not 0 < amount < len(inputs):
        raise InputError(
            f"task.test_share={share:g} holds out {amount} of the {len(inputs):,} different inputs; "
            "it must hold out at least one, and train on one"
        )
    held_out = {inputs[i] for i in generator(seed, Stream.TASK).permutation(len(inputs))[:amount]}
    return [[each for each in examples if (each.pair[0] in held_out) == side] for side in (False, True)]


def _unsplit_inputs(train: list[Example]) -> list[str]:
    inputs = {each.pair[0] for each in train}
    single = [prompt[0] for prompt in inputs if len(prompt) == 1]
    if len(single) < 0.9 * len(inputs):
        return []
    return [f"nearly every input is one token, such as {excerpt(min(single))}; task.tokens can split them"]


def compare_sets(train: list[Example], test: list[Example]) -> list[str]:
    """Return a warning for each way in which `train` and `test` make accuracy mean less than it seems to."""
    trained = {each.pair for each in train}
    inputs = {prompt for prompt, _ in trained}
    words = {word for pair in trained for word in chain(*pair)}
    unseen = sorted({word for each in test for word in chain(*each.pair)} - words)
    findings = {
        "test examples that also occur in training": [each for each in test if each.pair in trained],
        "test examples whose input occurs in training with another output": [
            each for each in test if each.pair[0] in inputs and each.pair not in trained
        ],
        f"test examples with tokens that never occur in training ({excerpts(unseen)})": [
            each for each in test if not words.issuperset(chain(*each.pair))
        ],
        "training examples whose input came earlier with another output": contradictions(train),
    }
    return [
        f"{subject}: {len(found):,}, the first on line {found[0].line}"
        for subject, found in findings.items()
        if found
    ]
