"""The height and the edges of a window, from each seed's gain over its reference at each onset.

A seed that fails at one onset tends to fail at all. So the plateau's height is unsure, but the curve's shape
is not: each onset is tested, seed by seed, against a share of that seed's own plateau. An edge's interval
runs from an onset shown to be outside the window to one shown to be inside, so no curve is fitted.
experiments/window_coverage.py measures the coverage.
"""

from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from cwcc.analysis.intervals import ENOUGH_SEEDS, Interval, Vector, interval, seed_weights, tail
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.verdicts import BETTER, NEGLIGIBLE, verdict_of

_CAUTION = 0.7  # of the error rate that an edge's t tests get: on bimodal outcomes they err a little more


class Edges(NamedTuple):
    """A window. An edge outside the scanned onsets is NaN, and its infinite bound says on which side."""

    seeds: int
    verdict: str = "undecided"
    gain: float = nan
    gain_low: float = nan
    gain_high: float = nan
    opens: float = nan
    opens_low: float = nan
    opens_high: float = nan
    closes: float = nan
    closes_low: float = nan
    closes_high: float = nan


def _columns(table: Vector) -> tuple[Vector, Vector, Vector]:
    """Return each column's mean, standard error and count, without its NaNs."""
    counts = np.isfinite(table).sum(0)
    with np.errstate(invalid="ignore"):
        means = np.nansum(table, 0) / counts
        return means, np.sqrt(np.nansum((table - means) ** 2, 0) / counts / np.maximum(counts - 1, 1)), counts


def _plateau(gains: Vector, noise: float = 2, fall: float = 0.3) -> Vector:
    """Return each seed's mean gain on the plateau.

    The best onset alone would overstate it. So it is pooled with those that fall short by at most `noise`
    standard errors, and by at most the share `fall` of its gain.
    """
    means, _, counts = _columns(gains)
    peak = np.argmax(np.where(2 * counts >= counts.max(), means, -inf))
    shortfall, error, _ = _columns(gains[:, [peak]] - gains)
    return _columns(gains[:, (shortfall <= noise * error) & (shortfall / fall <= abs(means[peak]))].T)[0]


def _approach(onsets: ArrayLike, gains: Vector, level: float) -> tuple[Vector, Vector]:
    """Return the onsets from the first to the best, and how far their gains exceed `level` of the plateau."""
    order = [index for index in np.argsort(onsets) if np.isfinite(gains[:, index]).any()]
    excess = gains[:, order] - level * _plateau(gains)[:, None]
    stop = np.argmax(np.nansum(excess, 0)) + 1
    return np.take(onsets, order[:stop]), excess[:, :stop]


def _outside(excess: Vector) -> Any:
    """Count the leading onsets that lie outside the window, by the split that fits each row best."""
    return np.argmin(np.insert(np.nancumsum(excess, -1), 0, 0, -1), -1)


def _bound(onsets: Vector, clearance: Vector, beyond: float) -> float:
    """Return how near the edge one side is shown to reach, given that side's `onsets`, the nearest first.

    `clearance` is above 0 where an onset is shown to lie on that side. If none is, the result is `beyond`.
    """
    for index in np.flatnonzero(clearance > 0):
        if index == 0 or np.isnan(clearance[index - 1]):  # a sharp edge may be anywhere in its gap
            return float(onsets[index])
        return np.interp(0, clearance[index - 1 : index + 1], onsets[index - 1 : index + 1])
    return beyond


def _opening(onsets: Vector, excess: Vector, confidence: float) -> Vector:
    """Return the onset at which `_approach` crosses 0, and its bounds. A closing is an opening, mirrored."""
    means, errors, counts = _columns(excess)
    split, estimate = _outside(means), nan
    if 0 < split < len(means):
        estimate = np.interp(0, means[split - 1 : split + 1], onsets[split - 1 : split + 1])
    reach = np.where(
        counts < ENOUGH_SEEDS, nan, stdtrit(counts - 1, 1 - _CAUTION * tail(confidence)) * errors
    )
    low = _bound(onsets[:split][::-1], (-means - reach)[:split][::-1], -inf)
    return np.array([estimate, low, _bound(onsets[split:], (means - reach)[split:], inf)])


def find_edges(
    onsets: ArrayLike,
    gains: ArrayLike,
    metric: str | Metric = "ood_acc",
    confidence: float = 0.95,
    level: float = 0.5,
) -> Edges:
    """Return the plateau of `gains`, and the `onsets` at which the mean gain crosses `level` of it.

    `gains` is [seed, onset]. More is better whatever the `metric`, and a run that is missing is NaN. With too
    few seeds for an interval, the bounds are NaN. So are the edges where the gain is negligible.
    """
    metric, table = metric_of(metric)._replace(sign=1), np.asarray(gains, float)
    seeds, margin = int(np.isfinite(table).any(1).sum()), metric.margin or 0
    if not seeds:
        return Edges(0)
    gain, edges = float(np.nanmean(_plateau(table))), [nan, -inf, inf] * 2
    if gain > NEGLIGIBLE * margin:
        opens = _opening(*_approach(onsets, table, level), confidence)
        closes = 0 - _opening(*_approach(np.negative(onsets), table, level), confidence)[[0, 2, 1]]
        edges = opens.tolist() + closes.tolist()
    if seeds < ENOUGH_SEEDS:
        return Edges(seeds, gain=gain, opens=edges[0], closes=edges[3])

    # A t interval has no slack for the choice of onsets, so it must pool more of them.
    pooled = _plateau(table, 2 if metric.bounded else 4, inf)
    on_plateau, *at_onsets = (
        interval(values[np.isfinite(values)], confidence=confidence, bounds=metric.difference_bounds)
        for values in (pooled, *table.T)
    )
    low, high = min(gain, on_plateau.low), max(gain, *(each.high for each in at_onsets))
    found = verdict_of(low, high, metric) == BETTER
    if not found and margin and high <= margin:
        return Edges(seeds, "no_window", gain, low, high)
    return Edges(seeds, "window" if found else "undecided", gain, low, high, *edges)


def edge_difference(
    gains: pd.DataFrame, others: pd.DataFrame, edge: str, confidence: float = 0.95, level: float = 0.5
) -> Interval:
    """Return how much later the window of `gains` `opens` or `closes` than that of `others`.

    Both frames have a row for each seed and a column for each onset. A seed has one weight in both.
    """
    frames = gains.dropna(how="all").align(others.dropna(how="all"), "inner", axis=0)
    if len(frames[0]) < ENOUGH_SEEDS:
        return Interval(nan, nan, nan, "bootstrap")
    sign, weights = 1 if edge == "opens" else -1, seed_weights(len(frames[0]))[:2000]
    estimates, gaps = [], []
    for frame in frames:
        onsets, excess = _approach(sign * frame.columns, frame.to_numpy(float), level)
        estimates.append(sign * _opening(onsets, excess, confidence)[0])
        split = _outside(weights @ np.nan_to_num(excess))  # in each draw, the edge is anywhere in this gap
        gaps.append(np.sort(sign * np.take([-inf, *onsets, inf], [split, split + 1]), axis=0))
    low = np.quantile(gaps[0][0] - gaps[1][1], tail(confidence), method="lower")
    high = np.quantile(gaps[0][1] - gaps[1][0], 1 - tail(confidence), method="higher")
    return Interval(estimates[0] - estimates[1], low, high, "bootstrap")
