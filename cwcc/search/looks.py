"""The seed counts at which results are looked at, and the share of the error rate that each look gets.

Each look at growing data is another chance for luck to settle a question wrongly. The looks are therefore
fixed before any run, and each gets an equal share of the error rate. The chance that any of their intervals
misses is then at most the whole rate, whichever look we stop at and however the looks are correlated.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cwcc.store.files import Unreadable, read_json, write_json

if TYPE_CHECKING:
    from cwcc.config.request import Request

LOOKS_FILE = "looks.json"  # in a sweep's folder


@dataclass(frozen=True)
class Looks:
    """The rising seed `counts` at which results are looked at. Seeds are numbered from `first_seed`."""

    counts: tuple[int, ...]
    first_seed: int = 0

    @classmethod
    def of(cls, request: "Request") -> "Looks | None":
        """Return the looks of a request with `seed=auto`, or None if it lists its seeds."""
        return cls(request.auto.looks, request.auto.seed_start) if request.auto else None

    def seeds(self, count: int) -> range:
        """Return the first `count` seeds."""
        return range(self.first_seed, self.first_seed + count)

    def confidence(self, error_rate: float) -> float:
        """Return the confidence of one look's interval, for a question that may err at `error_rate`."""
        return 1 - error_rate / len(self.counts)

    def follow(self, look: Callable[[int], Any]) -> tuple[Any, int | None]:
        """Take one question through the looks, until it is settled or its runs end.

        `look` answers from the first so many seeds alone, or returns None if some of those runs are missing.
        An answer says whether it is `settled`. Seeds that are added later never change such a one.

        Returns the latest answer, if any, and the count of the look that the question now waits for, if any.
        """
        latest = None
        for count in self.counts:
            answer = look(count)
            if answer is None:
                return latest, count
            latest = answer
            if answer.settled:
                break
        return latest, None

    @classmethod
    def load(cls, directory: Path) -> "Looks | None":
        """Return the looks of the sweep in `directory`, or None if its seeds were listed beforehand."""
        content = read_json(directory / LOOKS_FILE)
        if content is None:
            return None
        try:
            first, *others = map(int, content["counts"])
            return cls((first, *others), int(content["first_seed"]))
        except (KeyError, TypeError, ValueError):
            raise Unreadable(directory / LOOKS_FILE, "it does not list a sweep's looks") from None


def record_looks(directory: Path, looks: Looks | None) -> None:
    """Record in a sweep's folder how its seeds were chosen, for whatever judges it later."""
    with suppress(Unreadable):
        if Looks.load(directory) == looks:  # so that a finished sweep needs no write
            return
    if looks:
        write_json(directory / LOOKS_FILE, asdict(looks))
    else:
        (directory / LOOKS_FILE).unlink()
