"""Split the input and the output of a user's examples into tokens, and hold them to the limits."""

import re
import unicodedata
from itertools import islice
from typing import NamedTuple

from cwcc.errors import InputError
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_VOCABULARY
from cwcc.tasks.sequences import Pair, Words
from cwcc.tasks.wording import excerpts

# Joiners are not here: they carry meaning in emoji and in several scripts.
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Example(NamedTuple):
    """An input and an output as words, the line that they start on, and their category if any."""

    line: int
    pair: Pair
    group: str = ""


def token_pattern(tokens: str) -> re.Pattern[str]:
    """Return the pattern of one token for a value of `task.tokens`."""
    try:
        return re.compile(r"\S" if tokens == "characters" else tokens)
    except (re.error, OverflowError, TypeError) as error:
        raise InputError(f"task.tokens must be `characters` or a regular expression: {error}") from error


class Tokenizer:
    """Makes the examples of one task. `tokens` is the value of `task.tokens`."""

    def __init__(self, tokens: str | None = None) -> None:
        self.pattern = None if tokens is None else token_pattern(tokens)
        self._vocabulary: dict[str, str] = {}  # each token maps to itself, and so is in memory once
        self._spellings: dict[tuple[str, Words], tuple[list[list[str]], int]] = {}

    def pair(self, line: int, inputs: list[str], outputs: list[str]) -> Pair:
        """Return the example on `line`, whose input and output are these cells, joined with spaces."""
        prompt, answer = self._words(line, inputs, "input"), self._words(line, outputs, "output")
        if len(prompt + answer) > MAX_EXAMPLE_TOKENS:
            raise InputError(f"the example passes the limit of {MAX_EXAMPLE_TOKENS:,} tokens")
        return prompt, answer

    def _words(self, line: int, cells: list[str], role: str) -> Words:
        # Words that look the same become the same.
        cells = [unicodedata.normalize("NFC", _ZERO_WIDTH.sub("", cell)) for cell in cells]
        words = tuple(
            [self._vocabulary.get(word) or self._learn(word) for word in self._split(" ".join(cells))]
        )
        if not words:
            raise InputError(f"the {role} is empty")
        if self.pattern or len(cells) > 1:
            # Where cells end and where spaces stood is lost, which must not make two examples alike.
            spelling = [re.findall(r"\w+|\S", cell) for cell in cells]
            other, other_line = self._spellings.setdefault((role, words), (spelling, line))
            if other != spelling:
                raise InputError(
                    f"joining makes its {role} the same as line {other_line}'s; put a token between"
                )
        return words

    def _split(self, text: str) -> list[str]:
        """Return the words of `text`, but at most one more than the limit."""
        if self.pattern is None:
            return text.split(maxsplit=MAX_EXAMPLE_TOKENS)
        matches = (match[0].strip() for match in self.pattern.finditer(text))
        words = list(islice(filter(None, matches), MAX_EXAMPLE_TOKENS + 1))
        if len(words) <= MAX_EXAMPLE_TOKENS and "".join(words) != "".join(text.split()):
            raise InputError(
                f"task.tokens must match all of {excerpts([text])} but its spaces; try adding |\\S"
            )
        return words

    def _learn(self, word: str) -> str:
        if _NOT_TEXT.search(word):
            raise InputError(f"the token {excerpts([word])} holds a control character")
        if len(self._vocabulary) >= MAX_VOCABULARY:
            raise InputError(f"the vocabulary passes the limit of {MAX_VOCABULARY:,}; use shorter tokens")
        return self._vocabulary.setdefault(word, word)
