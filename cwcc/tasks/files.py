"""A sequence task whose examples come from the user's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

from cwcc.errors import InputError, number, whole
from cwcc.streams import Stream, generator
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, Examples, ReadTask, Source, named_files
from cwcc.tasks.formats import read_files
from cwcc.tasks.formats.columns import ReadOptions
from cwcc.tasks.sequences import encode, sequence_dataset
from cwcc.tasks.tokens import Example, Tokenizer
from cwcc.tasks.wording import excerpts, printable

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
        if (test is None) == (test_share is None) or (test and split_seed is not None):
            raise InputError("give either task.test=FILE, or task.test_share=0.2 with any task.split_seed")
        sources = named_files(train, test, tests, most=2)
        sets, notices = read_files(sources, ReadOptions(input, output, separator, group), Tokenizer(tokens))
        labels = {name: "+".join(printable(path.name) for path in paths) for name, paths in sources.items()}
        if test is None:
            share = number("task.test_share", test_share, positive=True, below=1)
            seed = whole("task.split_seed", split_seed or 0)
            sets["train"], sets["test"] = _split(sets["train"], share, seed)
            labels["test"] = f"{share * 100:g}% of {labels['train']}" + (f" (split {seed})" if seed else "")
            notices.append(
                "warning: task.test_share splits at random, so the test set is not out of distribution"
            )
        trained, tested = sets.pop("train"), sets.pop("test")
        dataset = sequence_dataset([each.pair for each in trained], [each.pair for each in tested])
        dataset = replace(dataset, tests={name: _further(name, sets[name], dataset) for name in sets})
        if any(each.group for each in tested):
            groups = tuple(each.group for each in trained + tested)
            dataset = replace(dataset, groups=groups, groups_hashed=group is not None)
        elif group is not None:
            raise InputError(f"task.group={group}: {labels['test']} has nothing in such a column")
        described = labels["train"], labels["test"], list(sets), str(group or "")
        notices += compare_sets(trained, tested)
        return cls(*described, digest=dataset_digest(dataset), _dataset=dataset, _notices=notices)


def _further(name: str, examples: list[Example], dataset: Dataset) -> Examples:
    """Return a further test set. It must fit the model that `dataset` makes, so that no weight changes."""
    known, longest = set(dataset.vocabulary), dataset.positions - 1
    for line, (prompt, answer), _ in examples:
        unknown = [word for word in prompt + answer if word not in known]
        if unknown or len(prompt + answer) > longest:
            fault = excerpts(unknown) or f"more than {longest} tokens"
            raise InputError(
                f"task.tests.{name}, line {line}: no example of task.train or task.test has {fault}"
            )
    return encode([each.pair for each in examples], dataset.vocabulary)


def _split(examples: list[Example], share: float, seed: int) -> list[list[Example]]:
    """Return the training and test sets. No input is in both, and the file's order plays no part."""
    inputs = sorted({each.pair[0] for each in examples})
    count = round(share * len(inputs))
    if not 0 < count < len(inputs):
        raise InputError(f"task.test_share={share:g} holds out {count} of the {len(inputs)} different inputs")
    held_out = {inputs[i] for i in generator(seed, Stream.TASK).permutation(len(inputs))[:count]}
    return [[each for each in examples if (each.pair[0] in held_out) == side] for side in (False, True)]


def compare_sets(train: list[Example], test: list[Example]) -> list[str]:
    """Return a warning for each way in which `train` and `test` make accuracy mean less than it seems to."""
    answers = dict(each.pair for each in reversed(train))
    words = {word for each in train for word in chain(*each.pair)}
    findings = {
        "test examples whose inputs also occur in training": [
            each for each in test if each.pair[0] in answers
        ],
        "test examples with tokens that never occur in training": [
            each for each in test if not words.issuperset(chain(*each.pair))
        ],
        "training examples whose input came earlier with another output": [
            each for each in train if answers[each.pair[0]] != each.pair[1]
        ],
    }
    return [
        f"warning: {subject}: {len(found):,}, the first on line {found[0].line}"
        for subject, found in findings.items()
        if found
    ]
