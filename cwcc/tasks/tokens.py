"""Split the input and the output of a user's examples into tokens, and hold them to the limits."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from cwcc.errors import InputError
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.sequences import Pair, Words
from cwcc.tasks.wording import excerpt

# Joiners are not here: they carry meaning in emoji and in several scripts.
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Example(NamedTuple):
    """An input and an output as words, the line that they start on, and their category if any."""

    line: int
    pair: Pair
    group: str = ""


def token_pattern(tokens: object) -> re.Pattern[str]:
    """Return the pattern of one token for a value of `task.tokens`."""
    advice = f"task.tokens must be `characters` or a regular expression for one token, not {tokens!r}"
    if not isinstance(tokens, str) or not tokens:
        raise InputError(advice)
    try:
        return re.compile(r"\S" if tokens == "characters" else tokens)
    except (re.error, OverflowError) as error:
        raise InputError(f"{advice}: {error}") from error


class Tokenizer:
    """Makes the examples of one task. `tokens` is the value of `task.tokens`."""

    def __init__(self, tokens: object = None) -> None:
        self.pattern = None if tokens is None else token_pattern(tokens)
        self._vocabulary: dict[str, str] = {}  # each token maps to itself, and so is in memory once
        self._spellings: dict[tuple[str, Words], tuple[str, int]] = {}

    def example(self, line: int, inputs: Sequence[str], outputs: Sequence[str], group: str = "") -> Example:
        """Return the example on `line`, whose input and output are these cells, joined with spaces."""
        pair = self._words(line, inputs, "input"), self._words(line, outputs, "output")
        if sum(map(len, pair)) > MAX_EXAMPLE_TOKENS:
            raise InputError(f"the example is longer than the limit of {MAX_EXAMPLE_TOKENS:,} tokens")
        return Example(line, pair, group)

    def _words(self, line: int, cells: Sequence[str], role: str) -> Words:
        cells = [cell if cell.isascii() else _normalised(cell) for cell in cells]
        words = self._split(" ".join(cells))
        if not words:
            raise InputError(f"the {role} is empty")
        tokens = tuple([self._vocabulary.get(word) or self._learn(word) for word in words])
        if self.pattern or len(cells) > 1:
            # Where cells end and where spaces stood is lost, which must not make two examples alike.
            spelling = "\t".join(" ".join(re.findall(r"\w+|\S", cell)) for cell in cells)
            other, other_line = self._spellings.setdefault((role, tokens), (spelling, line))
            if other != spelling:
                raise InputError(
                    f"joining makes the {role} {excerpt(spelling)} the same as {excerpt(other)} on line "
                    f"{other_line}; put a token such as / between the parts"
                )
        return tokens

    def _split(self, text: str) -> list[str]:
        """Return the words of `text`, but at most one more than the limit."""
        if self.pattern is None:
            return text.split(maxsplit=MAX_EXAMPLE_TOKENS)
        matches = (match[0] for match in self.pattern.finditer(text))
        words = list(islice(filter(None, map(str.strip, matches)), MAX_EXAMPLE_TOKENS + 1))
        if len(words) <= MAX_EXAMPLE_TOKENS and "".join(words) != "".join(text.split()):
            raise InputError(
                f"task.tokens must match all of {excerpt(text)} but its spaces; "
                "end it with |\\S to make any other character a token"
            )
        return words

    def _learn(self, word: str) -> str:
        if found := _NOT_TEXT.search(word):
            raise InputError(f"the token {excerpt(word)} holds U+{ord(found[0]):04X}, which is not text")
        if len(self._vocabulary) >= MAX_VOCABULARY:
            raise InputError(f"the vocabulary passes the limit of {MAX_VOCABULARY:,}; use shorter tokens")
        self._vocabulary[word] = word
        return word


def _normalised(text: str) -> str:
    """Return `text` in a form where words that look the same are the same."""
    return unicodedata.normalize("NFC", _ZERO_WIDTH.sub("", text))
