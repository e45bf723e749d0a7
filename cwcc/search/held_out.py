"""The held-out examples in two parts: one to search on, and one to confirm on."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np

from cwcc.errors import InputError
from cwcc.tasks import Dataset, Examples


class Parts(NamedTuple):
    """The held-out examples that the search is scored on, and those that confirm its advice."""

    search: Examples
    confirmation: Examples


def split_held_out(dataset: Dataset) -> Parts:
    """Return the held-out examples in two parts, in a way that depends on neither the seed nor their order.

    A group of examples stays whole, as do the copies of a prompt.
    """
    test = dataset.test
    units = list(dataset.groups[len(dataset.train) :])
    if len(set(units)) < 2:
        units = [repr([dataset.vocabulary[token] for token in test.pair(i)[0]]) for i in range(len(test))]
    shuffled = sorted(set(units), key=lambda unit: sha256(unit.encode(errors="replace")).digest())
    if len(shuffled) < 2:
        raise InputError(
            "the task holds out one prompt; a search needs one part to search and one to confirm"
        )
    searched = set(shuffled[::2])
    chosen = np.array([unit in searched for unit in units])
    return Parts(test.take(np.flatnonzero(chosen)), test.take(np.flatnonzero(~chosen)))
