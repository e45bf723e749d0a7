"""Every source of randomness in a run. Streams are independent of each other and across seeds."""

import zlib
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Stream(IntEnum):
    """What random numbers are drawn for."""

    TASK = 0
    WEIGHTS = 1
    BATCHES = 2
    SUBSAMPLE = 3
    UPDATES = 4  # dropout and the like, in a user's own model
    EVALUATIONS = 5
    LABEL_NOISE = 6
    WEIGHT_NOISE = 7
    INTERVENTIONS = 8  # in a user's own intervention
    RESHUFFLED = 9
    OPTIMIZER = 10  # in a user's own optimizer


def generator(seed: int, stream: Stream, *key: int) -> np.random.Generator:
    """Return a generator that depends on the run's `seed`, the `stream` and any further `key` alone."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *key)))


def _words(seed: int, key: tuple[int, ...], start: int, stop: int, size: int) -> NDArray[np.uint64]:
    """Return random 64-bit words [stop − start, size]. Row t depends on (seed, key, t) alone."""
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key))
    bits.advance(start * size)
    return bits.random_raw((stop - start, size))


def batches(
    seed: int, start: int, stop: int, size: int | str, examples: int, key: tuple[int, ...] = (Stream.BATCHES,)
) -> NDArray[np.int32]:
    """Return the indices [stop − start, size] of the examples for updates `start` to `stop`.

    They are drawn with replacement from that many `examples`. A `size` of "full" takes each of them once.
    Another `key` gives another stream of batches.
    """
    if isinstance(size, str):
        return np.tile(np.arange(examples, dtype=np.int32), (stop - start, 1))
    # One word an index keeps the stream seekable. The modulo's bias is below 2⁻³².
    return (_words(seed, key, start, stop, size) % np.uint64(examples)).astype(np.int32)


def noise_keys(seed: int, start: int, stop: int) -> NDArray[np.uint32]:
    """Return the two keys of `weight_noise` for each of the updates `start` to `stop`."""
    return _words(seed, (Stream.WEIGHT_NOISE,), start, stop, 2).astype(np.uint32)


def name_key(name: str) -> int:
    """Return the number that gives the parameter of this `name` random numbers of its own."""
    return zlib.crc32(name.encode())


def weight_noise(seed: int, step: int, name: str, count: int) -> NDArray[np.float64]:
    """Return standard normal numbers for the first `count` entries of the parameter `name` at `step`.

    Each is a hash of the entry's number, put through the Box-Muller transform. The native engine computes
    the same numbers in `interventions.hpp`, many times faster than NumPy could draw them.
    """

    def scramble(x: NDArray[np.uint32]) -> NDArray[np.uint32]:  # MurmurHash3's finalizer
        x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
        x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
        return (x ^ (x >> 16)).astype(np.uint32, copy=False)

    ((first, second),) = noise_keys(seed, step, step + 1)
    entries = np.arange(1, count + 1, dtype=np.uint32)
    radial = scramble(scramble(entries + first) ^ second ^ np.uint32(name_key(name)))
    radius, angle = (((word >> 9) + 0.5) / 2**23 for word in (radial, scramble(radial + second)))
    return np.sqrt(-2 * np.log(radius)) * np.cos(np.pi * angle)
