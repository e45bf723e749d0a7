"""The settings of `seed=auto`, which adds seeds in rounds until each question is settled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cwcc.config.specs import read_value, scalar
from cwcc.errors import InputError, whole


@dataclass(frozen=True)
class Auto:
    """When `seed=auto` looks at the results, and what it compares them with."""

    looks: tuple[int, ...]  # rising counts of seeds
    reference: str | None  # an arm or `key=value`; None is the setting with no decay and no intervention
    seed_start: int  # the first seed

    @classmethod
    def read(cls, flat: Mapping[str, Any]) -> "Auto":
        """Return the settings that a run's config holds, or raise `InputError` if one is not valid."""
        looks = scalar(flat["looks"] if isinstance(flat["looks"], list) else [flat["looks"]])
        counts = [whole("each of looks", count, least=1) for count in looks]
        if not counts or counts != sorted(set(counts)):
            raise InputError(f"looks must be rising counts of seeds, such as [12,24,48], not {looks}")
        reference = read_value("reference", flat["reference"])
        return cls(tuple(counts), reference, whole("seed_start", scalar(flat["seed_start"])))
