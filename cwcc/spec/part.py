"""How a part of a spec tells `cwcc.spec.trajectory` what it does to the weights."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from cwcc.record import Record

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec


class Effect(NamedTuple):
    """What a part does to every update from step `start` until its next effect begins.

    `action` is plain data that settles what is done, or None if nothing is. It must not say when the effect
    ends: a short window and a long one can then share the steps that they have in common.
    """

    start: int
    action: Any


@dataclass(frozen=True)
class Part(Record):
    """A group of settings in a `RunSpec`. Unless it says otherwise, all of them act on every update."""

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return the settings that act on every update of the run `spec`, or None if there are none."""
        return self.identity()

    def effects(self, spec: "RunSpec") -> list[Effect]:
        """Return what the part does over ranges of steps of the run `spec`, in order of `start`."""
        return []

    def is_revised(self, spec: "RunSpec") -> bool:
        """Return whether an earlier release trained this part of the run `spec` in another way.

        Such runs get ids and trunks of their own, and all others keep theirs.
        """
        return False

    def check(self, spec: "RunSpec") -> None:
        """Raise `InputError` if the part does not fit the other parts of the run `spec`."""
