"""Examples as words, and as the token arrays of a sequence task: prompt, separator, answer, end."""

from collections.abc import Iterator, Sequence
from itertools import chain

from cwcc.tasks.base import Dataset, Examples

Words = tuple[str, ...]
Pair = tuple[Words, Words]  # prompt, answer

# Each holds a space, which no word can.
SEPARATOR = "<start answer>"
END = "<end answer>"


def sequence_dataset(train: Sequence[Pair], test: Sequence[Pair]) -> Dataset:
    """Ids follow the sorted words, so they depend on neither the order nor the format of the examples."""
    words = set(chain.from_iterable(chain.from_iterable(chain(train, test))))
    vocabulary = (SEPARATOR, END, *sorted(words))
    number = {word: index for index, word in enumerate(vocabulary)}.__getitem__

    def encode(pairs: Sequence[Pair]) -> Examples:
        return Examples.from_pairs(
            ((*map(number, prompt), number(SEPARATOR)), (*map(number, answer), number(END)))
            for prompt, answer in pairs
        )

    answers = {answer for _, answer in chain(train, test)}
    return Dataset(vocabulary, encode(train), encode(test), sequences=True, chance=1 / len(answers))


def as_words(dataset: Dataset, examples: Examples) -> Iterator[Pair]:
    """Any task's examples as words, without a sequence task's separator and end."""
    stop = -1 if dataset.sequences else None
    word = dataset.vocabulary.__getitem__
    for index in range(len(examples)):
        prompt, answer = examples.pair(index)
        yield tuple(map(word, prompt[:stop])), tuple(map(word, answer[:stop]))
