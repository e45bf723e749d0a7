"""The one rule for comparing a setting with its reference: an interval of the mean paired difference.

Runs of one seed share their data, initial weights and batches, so they pair. The mean counts every seed that
goes from memorizing to reasoning, where a median would overlook up to half of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cwcc.analysis.intervals import ENOUGH_SEEDS, Vector, interval
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import ended, fitted, left_out, scored, scores, statuses
from cwcc.analysis.statistics import by_seed

ERROR_RATE = 0.05
BETTER, WORSE, NO_DIFFERENT = "better", "worse", "no different"
UNSETTLED, NO_VERDICT = "unsettled", "no verdict"
# The share of the margin under which a sure difference is still "no different". For an accuracy that is 0.10,
# an eighth of the paper's gap between memorizing and reasoning.
NEGLIGIBLE = 2 / 3
_ROUNDING = 1e-9  # numbers that agree to this share of their size are equal


class Comparison(NamedTuple):
    """The mean of a setting's score less its reference's, with its interval and what that shows."""

    difference: float
    low: float
    high: float
    seeds: int
    verdict: str
    note: str = ""

    @property
    def settled(self) -> bool:
        """Whether the verdict is `better`, `worse` or `no different`."""
        return self.verdict in (BETTER, WORSE, NO_DIFFERENT)


def verdict_of(low: float, high: float, metric: Metric) -> str:
    """Return what the interval of a difference shows.

    >>> intervals = [(0.02, 0.5), (-0.5, -0.02), (0.02, 0.08), (0.0, 0.5)]
    >>> [verdict_of(*ends, metric_of("ood_acc")) for ends in intervals]
    ['better', 'worse', 'no different', 'unsettled']
    """
    if metric.sign < 0:
        low, high = -high, -low
    margin = metric.margin or 0.0
    slack = _ROUNDING * margin
    if low > slack and high >= NEGLIGIBLE * margin - slack:
        return BETTER
    if high < -slack and low <= slack - NEGLIGIBLE * margin:
        return WORSE
    if margin and -margin - slack <= low and high <= margin + slack:
        return NO_DIFFERENT
    return UNSETTLED


def differences(values: ArrayLike, reference: ArrayLike) -> Vector:
    """Return `values` less `reference`, which is exactly 0 where only rounding parts them."""
    return np.where(np.isclose(values, reference, _ROUNDING, 0), 0.0, np.subtract(values, reference))


def can_settle(seeds: int, metric: str | Metric = "ood_acc", confidence: float = 0.95) -> bool:
    """Return whether an accuracy's largest gain, on every one of `seeds` seeds, would get a verdict."""
    return judge([1] * seeds, [0] * seeds, metric, confidence).settled


def judge(
    values: ArrayLike,
    reference: ArrayLike,
    metric: str | Metric = "ood_acc",
    confidence: float = 0.95,
    method: str = "auto",
) -> Comparison:
    """Compare two arrays of scores, in which entry i comes from seed i."""
    metric, changes = metric_of(metric), differences(values, reference)
    result = interval(changes, confidence=confidence, bounds=metric.difference_bounds, method=method)
    verdict, note = verdict_of(result.low, result.high, metric), ""
    if len(changes) and not np.any(values) and not np.any(reference):
        verdict, note = NO_VERDICT, f"{metric.name} is 0 in every run, so judge another metric"
    elif len(changes) < ENOUGH_SEEDS:
        verdict = UNSETTLED
    return Comparison(result.estimate, result.low, result.high, len(changes), verdict, note)


def paired_scores(
    runs: pd.DataFrame, references: pd.DataFrame, metric: Metric, pooled: bool = False
) -> tuple[pd.Series, pd.Series]:
    """Return the scores of both sides by seed, on the seeds that have ended on both."""
    both = scored(pd.concat([runs, references], ignore_index=True), metric)
    ours, theirs = by_seed(both[: len(runs)], metric, pooled), by_seed(both[len(runs) :], metric, pooled)
    return ours.align(theirs, join="inner")


def obstacle(sides: Sequence[pd.DataFrame], metric: Metric) -> str:
    """Return why the scores of the runs on two `sides` cannot be judged, or "" if they can."""
    both = pd.concat(sides, ignore_index=True)
    shares = [(statuses(side) == "diverged").mean() for side in sides]
    # Without bounds there is no worst score, and any that stands in for it may be too kind.
    if max(shares) >= 0.5 or (max(shares) > 0 and not metric.bounded):
        return f"{left_out(both)['diverged']} of {len(both)} runs diverged, so lower the rate or the strength"
    lost = sum(scores(both, metric).isna() & (statuses(both) == "done"))
    return f"{metric.name} is no finite number in {lost} of {len(both)} runs" if lost else ""


def compare(
    runs: pd.DataFrame,
    references: pd.DataFrame,
    metric: str | Metric | None = None,
    confidence: float = 0.95,
    method: str = "auto",
    pooled: bool = False,
) -> Comparison:
    """Compare the runs of one setting with those of its reference. A seed may have several if `pooled`."""
    metric = metric_of(metric, runs)
    ours, theirs = paired_scores(runs, references, metric, pooled)
    result = judge(ours, theirs, metric, confidence, method)
    seeds = set(ended(runs)["seed"]) & set(ended(references)["seed"])
    if not seeds:
        return result
    sides = [ended(side[side["seed"].isin(seeds)]) for side in (runs, references)]
    note = obstacle(sides, metric)
    if note:
        return result._replace(verdict=UNSETTLED, note=note)
    fits = [fitted(side, metric).mean() for side in sides]
    if not any(fits):
        note = "no run on either side fitted the training set, so try more steps"
        return result._replace(verdict=NO_VERDICT, note=note)
    if result.verdict == NO_DIFFERENT and min(fits) < 0.5:
        return result._replace(verdict=NO_VERDICT, note="most runs on one side did not fit the training set")
    diverged = left_out(pd.concat(sides))["diverged"]
    note = f"{diverged} of {sum(map(len, sides))} runs diverged, and get the worst score"
    return result._replace(note=result.note or note) if diverged else result
