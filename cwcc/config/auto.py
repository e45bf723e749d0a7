"""The settings of `seed=auto`, which adds seeds in rounds until each question is settled."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from cwcc.errors import InputError, whole

AUTO = "auto"
AUTO_KEYS = ("looks", "reference", "seed_start")


@dataclass(frozen=True)
class Auto:
    """When `seed=auto` looks at the results, and what it compares them with."""

    looks: tuple[int, ...]  # rising counts of seeds
    reference: str | None  # an arm's name, or None for the setting with no decay and no intervention
    seed_start: int  # the first seed

    @classmethod
    def read(cls, looks: Any, reference: Any, seed_start: Any) -> "Auto":
        """Return the record for these config values, or raise `InputError` if one is not valid."""
        listed = looks if isinstance(looks, list) else [looks]
        counts = tuple(whole("each of looks", count, least=1) for count in listed)
        if not counts or any(later <= earlier for earlier, later in pairwise(counts)):
            raise InputError(f"looks must be rising counts of seeds, such as [12,24,48], not {looks}")
        if not isinstance(reference, str | None):
            raise InputError(f"reference must be the name of one arm, not {reference!r}")
        return cls(counts, reference, whole("seed_start", seed_start))
