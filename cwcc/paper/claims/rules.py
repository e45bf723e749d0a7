"""How an interval becomes a verdict. Every margin here comes from the paper's numbers, none from ours.

The margins were fixed before the runs that they judge. A change to one voids the published verdicts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED = "reproduced", "inconclusive", "not reproduced"
VERDICTS = (REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED)  # from best to worst for a claim

ERROR_RATE = 0.05
# An eighth of the paper's gap between memorizing (0.15) and reasoning (0.93).
NEGLIGIBLE = 0.10
# The paper's two measurements of constant decay under one setting (0.912 and 0.77) are about this far apart.
MATCH = 0.15
# The root mean square of every standard deviation of accuracy that the paper states. Three seeds often miss
# a mode, so a smaller stated one is not trusted: the paper gives both 0.022 and 0.18 for no decay.
PAPER_SD = 0.156


class Direction(NamedTuple):
    """The rule that an effect is above `zero`. One that is surely under `negligible` counts as absent."""

    negligible: float = NEGLIGIBLE
    zero: float = 0.0
    kind: str = "direction"

    def verdict(self, low: float, high: float) -> str:
        """Return one of `VERDICTS` for the interval from `low` to `high`."""
        if high < self.negligible:
            return NOT_REPRODUCED
        return REPRODUCED if low > self.zero else INCONCLUSIVE

    def __str__(self) -> str:
        return f"above {self.zero:g}; absent under {self.negligible:g}"


class Within(NamedTuple):
    """The rule that a value is from `least` to `most`. The interval must lie wholly inside or outside."""

    least: float
    most: float
    kind: str = "size"

    def verdict(self, low: float, high: float) -> str:
        """Return one of `VERDICTS` for the interval from `low` to `high`."""
        if self.least <= low and high <= self.most:
            return REPRODUCED
        return NOT_REPRODUCED if high < self.least or low > self.most else INCONCLUSIVE

    def __str__(self) -> str:
        return f"within [{self.least:.3g}, {self.most:.3g}]"


Rule = Direction | Within


def equivalent(margin: float = MATCH) -> Within:
    """Return the rule that a difference is within `margin` of zero."""
    return Within(-margin, margin, "equivalence")


def accuracy_near(value: float, seeds: int, sd: float) -> Within:
    """Return the rule that an accuracy agrees with the paper's mean `value` over `seeds` seeds.

    It allows the paper's usual error and a negligible gap, or the error from the stated `sd` if that is more.
    """
    error = 1.959964 / math.sqrt(seeds)  # half a 95% interval, in standard deviations
    reach = max(error * PAPER_SD + NEGLIGIBLE, error * sd)
    return Within(max(value - reach, 0), min(value + reach, 1))


# By their names in claims.yaml.
RULES: dict[str, Callable[..., Rule]] = {"above": Direction, "within": Within, "equivalent": equivalent}
