"""Longer compositions of anchors: (k, a₁, …, aₙ) → πₙ(… π₁(k)), tested on unseen chains."""

from dataclasses import dataclass
from typing import ClassVar

from cwcc.errors import whole
from cwcc.tasks.anchor import Anchor


@dataclass(frozen=True)
class Chain(Anchor):
    """The anchor task with `length` anchors in a row. At `length=2` the two have the same examples."""

    kind: ClassVar[str] = "chain"
    length: int = 3

    def __post_init__(self) -> None:
        self._set(length=whole("task.length", self.length, least=2))
        super().__post_init__()
