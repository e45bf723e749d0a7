"""Next-token prediction on a user's plain text file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cwcc.errors import InputError, whole
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, Examples, ReadTask, Source, named_files
from cwcc.tasks.encoding import read_text
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.tokens import token_pattern
from cwcc.tasks.wording import printable

_TEST_TOKENS = 2**18  # a longer test text is scored on evenly spaced windows with at most this many


@dataclass(frozen=True)
class TextTask(ReadTask):
    """Windows of text. Make one with `TextTask.read`.

    An example's prompt is one token, and its answer is the next `context`. Windows overlap by one token.
    """

    kind: ClassVar[str] = "text"
    metric: ClassVar[str] = "ood_loss"
    fits: ClassVar[bool] = False
    context: int = 64
    tokens: str | None = None

    @classmethod
    def read(
        cls,
        train: Source,
        test: Source | None = None,
        context: int = 64,
        tokens: str | None = "characters",
        tests: Mapping[str, Source] | None = None,
    ) -> "TextTask":
        """Read the files and return the task. The arguments are the keys in `conf/task/text.yaml`."""
        context = whole("task.context", context, least=1, most=MAX_EXAMPLE_TOKENS)
        pattern = None if tokens == "characters" else token_pattern(tokens or r"\S+")
        paths = {name: path for name, [path] in named_files(train, test, tests, most=1).items()}
        labels = {name: printable(path.name) for name, path in paths.items()}
        vocabulary, streams = _encode({name: read_text(path) for name, path in paths.items()}, pattern)
        if test is None:
            labels["test"] = f"last tenth of {labels['train']}"
            streams["train"], streams["test"] = np.split(streams["train"], [len(streams["train"]) * 9 // 10])
        sets = {}
        for name, stream in streams.items():
            if len(stream) <= context:
                raise InputError(
                    f"{labels[name]} has {len(stream)} tokens, too few for task.context={context}"
                )
            stride = context if name == "train" else context * (len(stream) // _TEST_TOKENS + 1)
            rows = np.lib.stride_tricks.sliding_window_view(stream, context + 1)[::stride]
            sets[name] = Examples(
                rows.flatten(), np.arange(len(rows) + 1) * (context + 1), np.ones(len(rows), np.int32)
            )
        unit = "words" if pattern else "characters"
        dataset = Dataset(vocabulary, sets.pop("train"), sets.pop("test"), tests=sets, text=unit)
        described = labels["train"], labels["test"], list(sets), context, tokens
        return cls(*described, digest=dataset_digest(dataset), _dataset=dataset)


def _encode(
    texts: dict[str, str], pattern: re.Pattern[str] | None
) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    """Return the vocabulary, and each text's token ids in the narrowest type that holds them."""
    words = {*_split(texts["train"], pattern), *_split(texts.get("test", ""), pattern)}
    if len(words) > MAX_VOCABULARY:
        raise InputError(f"the vocabulary passes the limit of {MAX_VOCABULARY:,}; use shorter task.tokens")
    ids, streams = {word: index for index, word in enumerate(sorted(words))}, {}
    for name, text in texts.items():
        try:
            streams[name] = np.fromiter(
                map(ids.__getitem__, _split(text, pattern)), np.min_scalar_type(len(ids))
            )
        except KeyError as error:
            raise InputError(f"task.tests.{name} has {error}, which task.train and task.test lack") from None
    return tuple(ids), streams


def _split(text: str, pattern: re.Pattern[str] | None) -> Iterable[str]:
    """Return the tokens of `text`: the matches of `pattern`, or without one its characters."""
    if pattern is None:
        return text
    if rest := pattern.sub("", text).strip():
        raise InputError(f"task.tokens does not match {rest[0]!r}; try adding |\\S")
    return filter(None, (match[0] for match in pattern.finditer(text)))
