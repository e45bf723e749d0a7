"""Convert between words and the token arrays of a sequence task: prompt, separator, answer, end."""

from collections.abc import Iterator, Sequence
from itertools import chain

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
    number = {word: index for index, word in enumerate(vocabulary)}.__getitem__

    def encode(pairs: Sequence[Pair]) -> Examples:
        return Examples.from_pairs(
            ((*map(number, prompt), number(SEPARATOR)), (*map(number, answer), number(END)))
            for prompt, answer in pairs
        )

    answers = {answer for _, answer in chain(train, test)}
    return Dataset(vocabulary, encode(train), encode(test), sequences=True, uniform=1 / len(answers))


def as_words(dataset: Dataset, examples: Examples) -> Iterator[Pair]:
    """Yield `examples` as the words of `dataset`, without a sequence task's separator and end token."""
    stop = -1 if dataset.sequences else None
    word = dataset.vocabulary.__getitem__
    for index in range(len(examples)):
        prompt, answer = examples.pair(index)
        yield tuple(map(word, prompt[:stop])), tuple(map(word, answer[:stop]))
