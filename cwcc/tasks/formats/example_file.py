"""Collect one file's examples: split them into tokens, hold them to the limits, and keep the warnings."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.options import CHARACTERS
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.sequences import Pair, Words

# Joiners are not here: they carry meaning in emoji and in several scripts.
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
_UNUSUAL_SPACE = re.compile(r"[^\S \t\r\n]")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def excerpt(text: str) -> str:
    """Return `text` shortened and quoted, for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def excerpts(texts: Sequence[str]) -> str:
    """Return the first few of `texts`, each shortened and quoted, with commas between them."""
    return ", ".join([*map(excerpt, texts[:6]), *["..."] * (len(texts) > 6)]) or "nothing"


def printable(path: Path | str) -> str:
    """Return `path` as one line of valid text, with escapes for anything that cannot be printed or saved."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(path))


class ExampleFile:
    """The examples of one file, which a format's reader adds one at a time.

    Messages call the file `name`. The files of a task share `vocabulary`, in which each token maps to itself
    so that all its uses are one string in memory. `tokens` is the pattern of one token, if there is one.
    """

    def __init__(self, name: str, vocabulary: dict[str, str], tokens: re.Pattern[str] | None = None) -> None:
        self.name = name
        self.layout = ""  # the format and columns, in words
        self.pairs: list[Pair] = []
        self.lines: list[int] = []  # where each pair starts
        self.guessed = False  # whether other columns could have been meant
        self.possible_header: list[str] = []  # the first example's cells, if they are names that never recur
        self.header_stands_out = False  # whether most other examples' words do recur
        self._vocabulary = vocabulary
        self._tokens = tokens
        self._warnings: dict[str, list[int]] = {}

    def error(self, line: int, cause: str) -> InputError:
        """Return the error to raise for a fault on `line`."""
        return InputError(f"{self.name}, line {line}: {cause}")

    def warn(self, line: int, cause: str) -> None:
        """Note something on `line` that the user should check."""
        lines = self._warnings.setdefault(cause, [])
        if lines[-1:] != [line]:
            lines.append(line)

    def warnings(self) -> list[str]:
        """Return one message for each cause of a warning, however often it arose."""
        return [
            f"{self.name}, line {first}{f' and {len(rest):,} more' if rest else ''}: {cause}"
            for cause, (first, *rest) in self._warnings.items()
        ]

    def add(self, line: int, prompt: str, answer: str) -> None:
        """Add the example on `line`, whose input is the text `prompt` and whose output is `answer`."""
        pair = self._words(line, prompt, "input"), self._words(line, answer, "output")
        if len(pair[0]) + len(pair[1]) > MAX_EXAMPLE_TOKENS:
            raise self._too_long(line)
        self.pairs.append(pair)
        self.lines.append(line)

    def subset(self, inputs: set[Words]) -> "ExampleFile":
        """Return the examples whose input is one of `inputs`, in their order and with their line numbers."""
        part = ExampleFile(self.name, self._vocabulary)
        part.pairs = [pair for pair in self.pairs if pair[0] in inputs]
        part.lines = [line for line, pair in zip(self.lines, self.pairs, strict=True) if pair[0] in inputs]
        return part

    def contradictions(self) -> list[int]:
        """Return the lines of the examples whose input came earlier with another output."""
        first = dict(reversed(self.pairs))
        return [line for line, pair in zip(self.lines, self.pairs, strict=True) if first[pair[0]] != pair[1]]

    def _too_long(self, line: int) -> InputError:
        return self.error(line, f"the example is longer than the limit of {MAX_EXAMPLE_TOKENS:,} tokens")

    def _words(self, line: int, text: str, role: str) -> Words:
        if not text.isascii():
            text = self._normalised(line, text)
        if self._tokens:
            text = self._spaced(line, text, self._tokens)
        words = text.split(maxsplit=MAX_EXAMPLE_TOKENS)
        if not words:
            raise self.error(line, f"the {role} is empty")
        if len(words) > MAX_EXAMPLE_TOKENS:
            raise self._too_long(line)
        try:
            return tuple(map(self._vocabulary.__getitem__, words))
        except KeyError:
            return tuple(self._vocabulary.get(word) or self._learn(line, word) for word in words)

    def _spaced(self, line: int, text: str, tokens: re.Pattern[str]) -> str:
        """Return `text` with spaces between the matches of `tokens`, which must cover all but white space."""
        if tokens is CHARACTERS and re.search(r"\w\w\s+\w|\w\s+\w\w", text):
            self.warn(line, "task.tokens=characters drops spaces, so `12 3` and `1 23` are read alike")
        words, end = [], 0
        matches = (match for match in tokens.finditer(text) if match[0].strip())
        for match in islice(matches, MAX_EXAMPLE_TOKENS + 1):
            if text[end : match.start()].strip():
                break
            if len(match[0].split()) > 1:
                raise self.error(line, f"task.tokens matches {excerpt(match[0])}, but a token holds no space")
            words.append(match[0])
            end = match.end()
        if len(words) <= MAX_EXAMPLE_TOKENS and (rest := text[end:].strip()):
            raise self.error(
                line,
                f"task.tokens does not match the start of {excerpt(rest)}; "
                "end it with |\\S to make any other character a token",
            )
        return " ".join(words)

    def _normalised(self, line: int, text: str) -> str:
        """Return `text` in a form where words that look the same are the same."""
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
            raise self.error(
                line,
                f"the vocabulary passes the limit of {MAX_VOCABULARY:,} different tokens; use shorter tokens",
            )
        self._vocabulary[word] = word
        return word
