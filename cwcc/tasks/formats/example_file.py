"""What every format fills in: one file's examples, split into words and held to the limits."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.sequences import Pair, Words

# Joiners are not here: they carry meaning in emoji and in several scripts.
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
_UNUSUAL_SPACE = re.compile(r"[^\S \t\r\n]")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def excerpt(text: str) -> str:
    """A user's text, short and quoted, for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def excerpts(texts: Sequence[str]) -> str:
    return ", ".join([*map(excerpt, texts[:6]), *["..."] * (len(texts) > 6)])


class ExampleFile:
    def __init__(self, path: Path, vocabulary: dict[str, str]) -> None:
        self.path = path
        self.name = str(path) if str(path).isprintable() else repr(str(path))
        self.layout = ""  # the format and columns, in words
        self.pairs: list[Pair] = []
        self.lines: list[int] = []  # where each pair starts
        self._vocabulary = vocabulary  # each word maps to itself, so that its uses share one string
        self._warnings: dict[str, list[int]] = {}

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {cause}")

    def warn(self, line: int, cause: str) -> None:
        lines = self._warnings.setdefault(cause, [])
        if lines[-1:] != [line]:
            lines.append(line)

    def warnings(self) -> list[str]:
        """A line for each cause, however often it arose."""
        return [
            f"{self.name}, line {first}{f' and {len(rest):,} more' if rest else ''}: {cause}"
            for cause, (first, *rest) in self._warnings.items()
        ]

    def add(self, line: int, prompt: str, answer: str) -> None:
        pair = self._words(line, prompt, "input"), self._words(line, answer, "output")
        if len(pair[0]) + len(pair[1]) > MAX_EXAMPLE_TOKENS:
            raise self._too_long(line)
        self.pairs.append(pair)
        self.lines.append(line)

    def _too_long(self, line: int) -> InputError:
        return self.error(line, f"the example is longer than the limit of {MAX_EXAMPLE_TOKENS:,} tokens")

    def _words(self, line: int, text: str, role: str) -> Words:
        if not text.isascii():
            text = self._normalised(line, text)
        words = text.split(maxsplit=MAX_EXAMPLE_TOKENS)
        if not words:
            raise self.error(line, f"the {role} is empty")
        if len(words) > MAX_EXAMPLE_TOKENS:
            raise self._too_long(line)
        try:
            return tuple(map(self._vocabulary.__getitem__, words))
        except KeyError:
            return tuple(self._vocabulary.get(word) or self._learn(line, word) for word in words)

    def _normalised(self, line: int, text: str) -> str:
        """Words that look the same become the same."""
        if _ZERO_WIDTH.search(text):
            self.warn(line, "dropped a zero-width character")
            text = _ZERO_WIDTH.sub("", text)
        if space := _UNUSUAL_SPACE.search(text):
            name = unicodedata.name(space[0], "line break").lower()
            self.warn(line, f"read U+{ord(space[0]):04X} ({name}) as a space between tokens")
        if not unicodedata.is_normalized("NFC", text):
            self.warn(line, "joined letters and their accents into single characters (Unicode NFC)")
            text = unicodedata.normalize("NFC", text)
        return text

    def _learn(self, line: int, word: str) -> str:
        if found := _NOT_TEXT.search(word):
            raise self.error(
                line, f"the token {excerpt(word)} holds U+{ord(found[0]):04X}, which is not text"
            )
        if len(self._vocabulary) >= MAX_VOCABULARY:
            raise self.error(line, f"the vocabulary passes the limit of {MAX_VOCABULARY:,} different tokens")
        self._vocabulary[word] = word
        return word
