"""Statistics of accuracy. Each reduces a seed's runs to one value, and then takes an interval over seeds.

Accuracy is bimodal, so no interval here assumes a shape: a mean has the bounded bootstrap's, and a median
the sign test's. Contrasts take the median, because the mean of 12 differences cannot be placed more closely
than ±0.26, which is wider than any margin worth stating.
"""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import UNBOUNDED, Bounds, Interval, Vector, interval
from cwcc.paper.claims.evidence import Cells, Evidence

REASONING = 0.5  # the bar of the paper's Table 1
_FEWEST_FOR_STUDENT = 3

Pooling = Literal["mean", "min", "max"]


class Measure(Protocol):
    """A statistic of a claim's runs. Called with the runs and a confidence, it returns its interval."""

    @property
    def statistic(self) -> str:
        """The statistic in words, for tables of verdicts."""

    def __call__(self, evidence: Evidence, confidence: float) -> Interval: ...


def student(values: Vector, confidence: float, bounds: Bounds = UNBOUNDED) -> Interval:
    """Return the mean with Student's interval, for values that have one mode.

    With fewer than three values the interval is `bounds`, since two that agree say nothing of the spread.
    """
    if len(values) < _FEWEST_FOR_STUDENT:
        return Interval(float(values.mean()), *bounds, "t")
    return interval(values, confidence=confidence, bounds=bounds, method="t")


def median(values: Vector, confidence: float, bounds: Bounds = UNBOUNDED) -> Interval:
    """Return the median with the sign test's interval, for values that lie within `bounds`."""
    return interval(values, "median", confidence=confidence, bounds=bounds, method="bounded")


def bounded_mean(values: Vector, confidence: float, bounds: Bounds = (0, 1)) -> Interval:
    """Return the mean with an interval that assumes only that the values lie within `bounds`."""
    return interval(values, confidence=confidence, bounds=bounds, method="bounded")


def _pooled(evidence: Evidence, cells: Cells, pooling: Pooling = "mean") -> pd.Series:
    return getattr(evidence.values(cells), pooling)(axis=1)


@dataclass(frozen=True)
class Level:
    """The mean OOD accuracy of `cells`."""

    cells: Cells
    statistic: str = "mean OOD accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        return bounded_mean(evidence.use(_pooled(evidence, self.cells)), confidence)


@dataclass(frozen=True)
class Best:
    """The highest OOD accuracy that a seed reaches in any of `cells`."""

    cells: Cells
    statistic: str = "median of a seed's best OOD accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        return median(evidence.use(_pooled(evidence, self.cells, "max")), confidence, (0, 1))


@dataclass(frozen=True)
class Gap:
    """The OOD accuracy of `cells` less that of `baseline`, within each seed.

    `pooling` says for each side how a seed's several cells become one value.
    """

    cells: Cells
    baseline: Cells
    pooling: tuple[Pooling, Pooling] = ("mean", "mean")
    statistic: str = "median paired difference in OOD accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        ours = _pooled(evidence, self.cells, self.pooling[0])
        gaps = ours - _pooled(evidence, self.baseline, self.pooling[1])
        return median(evidence.use(gaps), confidence, (-1, 1))


@dataclass(frozen=True)
class Ratio:
    """The OOD accuracy of `cells` divided by that of `baseline`, within each seed."""

    cells: Cells
    baseline: Cells
    statistic: str = "median paired ratio of OOD accuracies"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        # An accuracy under chance is luck, and would inflate the ratio.
        floor = evidence.values(self.baseline, "chance").mean(axis=1)
        ratios = _pooled(evidence, self.cells) / np.maximum(_pooled(evidence, self.baseline), floor)
        return median(evidence.use(ratios), confidence, (0, math.inf))


def _reasons(evidence: Evidence, cells: Cells) -> pd.Series:
    return (evidence.values(cells) > REASONING).mean(axis=1)


@dataclass(frozen=True)
class Share:
    """The share of seeds that reason in `cells`."""

    cells: Cells
    statistic: str = "share of seeds above 0.5"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        return bounded_mean(evidence.use(_reasons(evidence, self.cells)), confidence)


@dataclass(frozen=True)
class ShareGap:
    """The share of seeds that reason in `cells`, less that in `baseline`.

    This is a mean, because a change in a minority of seeds would leave a median where it was.
    """

    cells: Cells
    baseline: Cells
    statistic: str = "paired difference in the share of seeds above 0.5"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        gaps = _reasons(evidence, self.cells) - _reasons(evidence, self.baseline)
        return bounded_mean(evidence.use(gaps), confidence, (-1, 1))


@dataclass(frozen=True)
class EdgeShift:
    """How much later the window opens in one scan of onsets than in another. Cells rise in onset."""

    cells: Cells
    baseline: Cells
    statistic: str = "median paired difference in the first onset above 0.5"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        def edge(cells: Cells) -> pd.Series:  # missing for a seed that reasons at no onset
            onsets = evidence.values(cells, "schedule.start")
            return onsets.where(evidence.values(cells) > REASONING).min(axis=1)

        later, earlier = edge(self.cells), edge(self.baseline)
        if never := int(later.isna().sum() + earlier.isna().sum()):
            evidence.remark(f"{never} of {len(later) + len(earlier)} scans have no onset above 0.5")
        shifts = evidence.use(later - earlier)
        evidence.remark(f"median edges at steps {later.median():g} and {earlier.median():g}")
        return median(shifts, confidence)


@dataclass(frozen=True)
class Tokens:
    """Token accuracy, or its difference from a baseline. It has one mode while no run composes."""

    cells: Cells
    baseline: Cells = ()

    @property
    def statistic(self) -> str:
        """The statistic in words, for tables of verdicts."""
        return f"mean {'paired difference in ' if self.baseline else ''}OOD token accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        values = evidence.values(self.cells, "ood_token_acc").mean(axis=1)
        if self.baseline:
            values = values - evidence.values(self.baseline, "ood_token_acc").mean(axis=1)
        return student(evidence.use(values), confidence, (-1 if self.baseline else 0, 1))
