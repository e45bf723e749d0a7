"""How a measurement and a prediction make a verdict.

A prediction is a range, and a measurement is a 95% interval. The claim holds if the interval lies inside the
range, fails if they do not meet, and is unclear otherwise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from cwcc.paper.theory.problem import Array

# What "equals" and "to leading order" allow: a tenth of a ratio, or a quarter of a power.
SLACK = 0.1
POWER_SLACK = 0.25


class Range(NamedTuple):
    """The values that a prediction allows."""

    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        if self.least == -math.inf:
            return f"≤ {self.most:g}"
        if self.most == math.inf:
            return f"≥ {self.least:g}"
        return f"{(self.least + self.most) / 2:g} ± {(self.most - self.least) / 2:g}"


ONE = Range(1 - SLACK, 1 + SLACK)
NEGLIGIBLE = Range(most=SLACK)
# The paper's "with probability 1 − o(1)" has no constant, so a majority of the seeds is enough.
MOST_SEEDS = Range(least=0.5)


def power(exponent: float) -> Range:
    """Return the range that counts as this power of a variable."""
    return Range(exponent - POWER_SLACK, exponent + POWER_SLACK)


class Estimate(NamedTuple):
    """A measured value with its 95% interval."""

    value: float
    low: float
    high: float


def exactly(value: float) -> Estimate:
    """Return a value that has no sampling error."""
    return Estimate(value, value, value)


def mean(samples: ArrayLike) -> Estimate:
    """Return the mean of `samples`, with Student's interval."""
    values = np.asarray(samples, dtype=np.float64)
    centre = float(values.mean())
    half = float(stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(centre, centre - half, centre + half)


def share(successes: NDArray[np.bool_]) -> Estimate:
    """Return the share of `successes` that are true, with Clopper and Pearson's interval."""
    test = stats.binomtest(int(successes.sum()), len(successes))
    return Estimate(float(test.statistic), *map(float, test.proportion_ci()))


def slopes(x: ArrayLike, y: ArrayLike) -> Array:
    """The least-squares slope of each column of y [points, seeds] on x [points]."""
    points = np.asarray(x, dtype=np.float64)
    centred = points - points.mean()
    return centred @ np.asarray(y) / (centred @ centred)


def exponent(x: Sequence[float], y: Sequence[Array]) -> Estimate:
    """The p of y ∝ xᵖ, fitted for each seed."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return mean(slopes(np.log(x), np.log(y)))


@dataclass(frozen=True)
class Finding:
    """One quantity that a claim predicts, beside its measurement."""

    claim: str
    quantity: str
    predicted: Range
    measured: Estimate

    @property
    def verdict(self) -> str:
        """Whether the claim `holds`, `fails` or is `unclear`."""
        (least, most), (_, low, high) = self.predicted, self.measured
        if least <= low and high <= most:
            return "holds"
        return "fails" if high < least or low > most else "unclear"
