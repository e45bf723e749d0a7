"""How an interval becomes a verdict. Every margin here comes from the paper's numbers, none from ours.

The margins were fixed before the runs that they judge. A change to one voids the published verdicts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy import stats

from cwcc.analysis.intervals import share_interval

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

_Z = float(stats.norm.isf(ERROR_RATE / 2))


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


def _widened(least: float, most: float, margin: float, floor: float = 0) -> Within:
    """Return the rule that a value is from `least` to `most`, give or take `margin`, and at most 1."""
    return Within(max(least - margin, floor), min(most + margin, 1))


def accuracy_near(value: float, seeds: int, sd: float) -> Within:
    """Return the rule that an accuracy agrees with the paper's mean `value` over `seeds` seeds.

    It allows the paper's usual error and a negligible gap, or the error from the stated `sd` if that is more.
    """
    error = _Z / math.sqrt(seeds)
    reach = max(error * PAPER_SD + NEGLIGIBLE, error * sd)
    return _widened(value, value, reach)


def share_near(count: int, seeds: int) -> Within:
    """Return the rule that a share agrees with the paper's `count` of `seeds`, give or take half a seed."""
    stated = share_interval(count, seeds, method="exact")
    return _widened(stated.low, stated.high, 0.5 / seeds)


def correlation_near(rho: float, runs: int) -> Within:
    """Return the rule that a correlation agrees with the paper's `rho` over `runs` runs."""
    reach = _Z * math.sqrt((1 + rho**2 / 2) / (runs - 3))  # Bonett and Wright's, on Fisher's scale
    return _widened(math.tanh(math.atanh(rho) - reach), math.tanh(math.atanh(rho) + reach), NEGLIGIBLE, -1)


def ratio_near(value: float) -> Within:
    """Return the rule that a ratio or a step is within a factor of 2 of `value`.

    For middle over early accuracy, the paper's own 95% error is a factor of 1.7.
    """
    return Within(value / 2, value * 2)


# By their names in claims.yaml.
RULES: dict[str, Callable[..., Rule]] = {
    "above": Direction,
    "within": Within,
    "equivalent": equivalent,
    "share_near": share_near,
    "correlation_near": correlation_near,
    "ratio_near": ratio_near,
}
