"""What makes torch give the same bits every time."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cwcc.custom.execution import seeded
from cwcc.streams import Stream, generator

GLOBAL_HOOKS = [
    table
    for module in ("torch.nn.modules.module", "torch.optim.optimizer")
    for name, table in vars(sys.modules[module]).items()
    if name.startswith("_global_") and isinstance(table, dict)
]
_TABLES = [*GLOBAL_HOOKS, vars(torch.nn.functional)]


@contextmanager
def numerics() -> Iterator[None]:
    """Use one thread, so that sums keep their order, and no denormals: decayed weights fill with them.

    The caller's settings and global generators come back afterwards.
    """
    threads = torch.get_num_threads()
    flushing = sys.float_info.min / 2 == 0  # torch has no getter
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with seeded(0), torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(threads)


class Patches:
    """What one run's code has changed in torch itself: its global hooks, and `torch.nn.functional`."""

    def __init__(self) -> None:
        self.changes: list[dict[Any, Any]] = [{} for _ in _TABLES]

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Put the changes in force for a while, so that they never reach another run of this process."""
        originals = [dict(table) for table in _TABLES]
        for table, changes in zip(_TABLES, self.changes, strict=True):
            table.update(changes)
        try:
            yield
        finally:
            for index, (table, original) in enumerate(zip(_TABLES, originals, strict=True)):
                self.changes[index] = {key: x for key, x in table.items() if x is not original.get(key)}
                for key in self.changes[index]:
                    del table[key]
                table.update(original)


@lru_cache(maxsize=8)
def _hundred_seeds(seed: int, stream: Stream, hundred: int) -> list[int]:
    """One seed between two updates would cost several times as much, since its code has left the cache."""
    steps = range(100 * hundred, 100 * hundred + 100)
    return [int(generator(seed, stream, step).integers(2**63)) for step in steps]


def reseed(seed: int, device: str, stream: Stream, step: int | None = None) -> None:
    """Seed the global generators, for a user's code, from a run's `seed`, a `stream` and any `step`."""
    if step is None:
        number = int(generator(seed, stream).integers(2**63))
    else:
        number = _hundred_seeds(seed, stream, step // 100)[step % 100]
    random.seed(number)
    np.random.seed(number % 2**32)  # noqa: NPY002
    (torch.default_generator.manual_seed if device == "cpu" else torch.manual_seed)(number)


def as_array(tensor: torch.Tensor) -> NDArray[np.float32]:
    """Return an exact copy of `tensor` in NumPy."""
    exact = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bfloat16
    return exact.detach().cpu().numpy().copy()
