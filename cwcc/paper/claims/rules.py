"""How an interval becomes a verdict. Every margin here comes from the paper's numbers, none from ours.

These rules were fixed before the runs that they judge. A change to one voids the published verdicts.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from scipy import stats

from cwcc.analysis.intervals import UNBOUNDED, Bounds, share_interval
from cwcc.search.margins import ERROR_RATE, MATCH, NEGLIGIBLE

REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED = "reproduced", "inconclusive", "not reproduced"
VERDICTS = (REPRODUCED, INCONCLUSIVE, NOT_REPRODUCED)  # from best to worst for a claim

# The root mean square of every standard deviation of accuracy that the paper states. Three seeds often miss
# a mode, so a smaller stated one is not trusted: the paper gives both 0.022 and 0.18 for no decay.
PAPER_SD = 0.156
# How far a ratio or a step count may be from the paper's. For middle over early accuracy, the paper's own
# 95% error is a factor of 1.7 (0.908 ± PAPER_SD over Table 2's 0.12 ± 0.05, at three seeds).
FACTOR = 2.0

_Z = float(stats.norm.isf(ERROR_RATE / 2))


@dataclass(frozen=True)
class Direction:
    """The rule that an effect is above `zero`. One that is surely under `negligible` counts as absent."""

    kind: ClassVar[str] = "direction"
    negligible: float = NEGLIGIBLE
    zero: float = 0.0

    def verdict(self, low: float, high: float) -> str:
        """Return one of `VERDICTS` for the interval from `low` to `high`."""
        if high < self.negligible:
            return NOT_REPRODUCED
        return REPRODUCED if low > self.zero else INCONCLUSIVE

    def __str__(self) -> str:
        return f"above {self.zero:g}; absent under {self.negligible:g}"


@dataclass(frozen=True)
class Within:
    """The rule that a value is from `least` to `most`. The interval must lie wholly inside or outside."""

    kind: str  # `equivalence` or `size`
    least: float
    most: float

    def verdict(self, low: float, high: float) -> str:
        """Return one of `VERDICTS` for the interval from `low` to `high`."""
        if self.least <= low and high <= self.most:
            return REPRODUCED
        return NOT_REPRODUCED if high < self.least or low > self.most else INCONCLUSIVE

    def __str__(self) -> str:
        return f"within [{self.least:.3g}, {self.most:.3g}]"


Rule = Direction | Within  # turns the interval of a claim's statistic into a verdict


def equivalent(margin: float = MATCH) -> Within:
    """Return the rule that a difference is within `margin` of zero."""
    return Within("equivalence", -margin, margin)


def sampling_error(sd: float, seeds: int) -> float:
    """Return half the 95% interval of a mean of `seeds` values whose standard deviation is `sd`."""
    return _Z * sd / math.sqrt(seeds)


def size(least: float, most: float, margin: float, bounds: Bounds = UNBOUNDED) -> Within:
    """Return the rule that a value is from `least` to `most`, widened by `margin` but kept in `bounds`."""
    return Within("size", max(least - margin, bounds[0]), min(most + margin, bounds[1]))


def accuracy_near(value: float, seeds: int, sd: float = 0.0) -> Within:
    """Return the rule that an accuracy agrees with the paper's mean `value` over `seeds` seeds.

    It allows the paper's usual error and a negligible gap, or the error from the stated `sd` if that is more.
    """
    reach = max(sampling_error(PAPER_SD, seeds) + NEGLIGIBLE, sampling_error(sd, seeds))
    return size(value, value, reach, (0, 1))


def share_near(count: int, seeds: int) -> Within:
    """Return the rule that a share agrees with the paper's `count` of `seeds`."""
    stated = share_interval(count, seeds, confidence=1 - ERROR_RATE, method="exact")
    return size(stated.low, stated.high, 0.5 / seeds, (0, 1))  # half a seed, as shares are coarse


def correlation_near(rho: float, runs: int) -> Within:
    """Return the rule that a correlation agrees with the paper's `rho` over `runs` runs."""
    reach = _Z * math.sqrt((1 + rho**2 / 2) / (runs - 3))  # Bonett and Wright's, on Fisher's scale
    return size(math.tanh(math.atanh(rho) - reach), math.tanh(math.atanh(rho) + reach), NEGLIGIBLE, (-1, 1))


def ratio_near(value: float) -> Within:
    """Return the rule that a ratio or a step is within `FACTOR` of `value`."""
    return Within("size", value / FACTOR, value * FACTOR)
