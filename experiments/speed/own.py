"""The manual's example of an intervention of your own."""

from collections.abc import Iterator
from typing import Any


def shrink_head(model: Any, step: int, keep: float) -> Iterator[None]:
    yield
    model.head.weight.mul_(keep)
