"""Next-token prediction on a user's plain text file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cwcc.errors import InputError, whole
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.base import Dataset, Examples, ReadTask, Source, further_tests
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.opening import read_text
from cwcc.tasks.tokens import token_pattern
from cwcc.tasks.wording import excerpt, printable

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
        pattern = None if tokens == "characters" else token_pattern(r"\S+" if tokens is None else tokens)
        paths = {"train": train, **({"test": test} if test else {}), **further_tests(tests)}
        texts = {name: _text(name, path) for name, path in paths.items()}
        words = {*_split(texts["train"], pattern), *_split(texts.get("test", ""), pattern)}
        if len(words) > MAX_VOCABULARY:
            raise InputError(
                f"task.tokens gives {len(words):,} different tokens; the limit is {MAX_VOCABULARY:,}"
            )
        ids = {word: index for index, word in enumerate(sorted(words))}
        streams = {name: _encode(name, _split(text, pattern), ids) for name, text in texts.items()}
        if not test:
            paths["test"] = f"the last tenth of {train}"
            streams["train"], streams["test"] = np.split(streams["train"], [len(streams["train"]) * 9 // 10])
        sets = {}
        for name, stream in streams.items():
            if len(stream) <= context:
                raise InputError(
                    f"{printable(paths[name])} has {len(stream)} tokens, too few for task.context={context}"
                )
            stride = context if name == "train" else context * (len(stream) // _TEST_TOKENS + 1)
            rows = sliding_window_view(stream, context + 1)[::stride]
            offsets = np.arange(len(rows) + 1) * (context + 1)
            sets[name] = Examples(rows.flatten(), offsets, np.ones(len(rows), np.int32))
        unit = "words" if pattern else "characters"
        dataset = Dataset(tuple(ids), sets.pop("train"), sets.pop("test"), tests=sets, text=unit)
        notice = (
            f"Training on {len(streams['train']):,} tokens of {printable(train)}, and testing on "
            f"{printable(paths['test'])}. The vocabulary has {len(ids):,} tokens"
        )
        digest = dataset_digest(dataset)
        labels = printable(Path(str(train)).name), printable(Path(str(test)).name) if test else "last tenth"
        return cls(*labels, list(sets), context, tokens, digest=digest, _dataset=dataset, _notices=(notice,))


def _text(name: str, source: Source) -> str:
    if not isinstance(source, Path | str):
        raise InputError(f"task.{name} is one file under task=text, not a list; join the files into one")
    return read_text(Path(source))[0]


def _split(text: str, pattern: re.Pattern[str] | None) -> Iterable[str]:
    """Return the tokens of `text`: the matches of `pattern`, or without one its characters."""
    if pattern is None:
        return text
    if rest := pattern.sub("", text).strip():
        raise InputError(f"task.tokens does not match {excerpt(rest[0])}; end it with |\\S")
    return filter(None, (match[0] for match in pattern.finditer(text)))


def _encode(name: str, words: Iterable[str], ids: dict[str, int]) -> NDArray[np.integer]:
    """Return the ids of `words` in the narrowest type that holds them, since a text can be long."""
    try:
        return np.fromiter(map(ids.__getitem__, words), np.min_scalar_type(len(ids)))
    except KeyError as error:
        raise InputError(
            f"task.tests.{name} has the token {error}, which task.train and task.test lack"
        ) from None
