"""Every source of randomness in a run. Streams are independent of each other and across seeds."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Stream(IntEnum):
    """What random numbers are for. These values are part of every run's numbers: never change one."""

    TASK = 0
    WEIGHTS = 1
    BATCHES = 2
    SUBSAMPLE = 3
    UPDATES = 4  # dropout and the like, in a user's own model
    EVALUATIONS = 5


def generator(seed: int, stream: Stream, *key: int) -> np.random.Generator:
    """Return the generator of one `stream` of a `seed`. Each `key`, such as a step, has its own."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *key)))


def batches(seed: int, start: int, stop: int, size: int, examples: int) -> NDArray[np.int32]:
    """Return the batches of steps [start, stop): rows of `size` indices below `examples`, with replacement.

    The batch of a step depends on the seed and that step alone.
    """
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(int(Stream.BATCHES),)))
    bits.advance(start * size)
    # One 64-bit draw an index keeps the stream seekable. The modulo's bias is below 2⁻³².
    return (bits.random_raw((stop - start, size)) % np.uint64(examples)).astype(np.int32)
