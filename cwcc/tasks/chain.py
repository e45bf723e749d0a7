"""Longer compositions of anchors: (k, a₁, …, aₙ) → πₙ(… π₁(k)), tested on unseen chains."""

from dataclasses import dataclass
from typing import ClassVar

from cwcc.errors import whole
from cwcc.tasks.anchor import Anchor


@dataclass(frozen=True)
class Chain(Anchor):
    """At `length=2` this is the anchor task, example for example."""

    kind: ClassVar[str] = "chain"
    length: int = 3

    def __post_init__(self) -> None:
        self._set(length=whole("task.length", self.length, least=2))
        super().__post_init__()

    @property
    def _length(self) -> int:
        return self.length
