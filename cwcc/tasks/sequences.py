"""Convert between words and token arrays. A sequence task's example is: prompt, separator, answer, end."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from cwcc.tasks.base import Dataset, Examples

Words = tuple[str, ...]
Pair = tuple[Words, Words]  # prompt, answer

# Each holds a space, which no word can.
SEPARATOR = "<start answer>"
END = "<end answer>"


def sequence_dataset(train: Sequence[Pair], test: Sequence[Pair]) -> Dataset:
    """Return the dataset whose `train` and `test` examples are these pairs of words.

    Token ids follow the sorted words, so they do not depend on the order of the examples.
    """
    words = set(chain.from_iterable(chain.from_iterable(chain(train, test))))
    vocabulary = (SEPARATOR, END, *sorted(words))
    answers = {answer for _, answer in chain(train, test)}
    sets = encode(train, vocabulary), encode(test, vocabulary)
    return Dataset(vocabulary, *sets, sequences=True, uniform=1 / len(answers))


def encode(pairs: Sequence[Pair], vocabulary: Words) -> Examples:
    """Return `pairs` as the examples of a sequence task with this `vocabulary`."""
    number = {word: index for index, word in enumerate(vocabulary)}.__getitem__
    return Examples.from_pairs(
        ((*map(number, prompt), number(SEPARATOR)), (*map(number, answer), number(END)))
        for prompt, answer in pairs
    )


def as_words(dataset: Dataset, examples: Examples) -> Iterator[Pair]:
    """Yield `examples` as the words of `dataset`, without a sequence task's separator and end token."""
    stop = -1 if dataset.sequences else None
    word = dataset.vocabulary.__getitem__
    for index in range(len(examples)):
        prompt, answer = examples.pair(index)
        yield tuple(map(word, prompt[:stop])), tuple(map(word, answer[:stop]))


def inputs_matching(dataset: Dataset, pattern: re.Pattern[str]) -> NDArray[np.bool_]:
    """Return for each training example whether `pattern` is found in its input, with spaces between tokens.

    In running text the whole window is the input, and characters have nothing between them.
    """
    between = "" if dataset.text == "characters" else " "
    pairs = as_words(dataset, dataset.train)
    inputs = (between.join(prompt + answer if dataset.text else prompt) for prompt, answer in pairs)
    return np.fromiter(map(bool, map(pattern.search, inputs)), bool)
