"""The height and the edges of a window, from each seed's gain over its reference at each onset.

A seed that fails at one onset tends to fail at all. So the plateau's height is unsure, but the curve's shape
is not: each onset is tested, seed by seed, against a share of that seed's own plateau. An edge's interval
runs from an onset shown to be outside the window to one shown to be inside, so no curve is fitted.
experiments/window_coverage.py measures the coverage.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from cwcc.analysis.intervals import ENOUGH_SEEDS, Interval, Vector, interval, seed_weights, tail
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.verdicts import BETTER, NEGLIGIBLE, verdict_of

_NOISE = 2.0  # standard errors by which an onset on the plateau may fall short of the best
_SHOULDER = 0.7  # of the best onset's gain: anything lower is never plateau
_CAUTION = 0.7  # of the error rate that an edge's t tests get: on bimodal outcomes they err a little more


class Edges(NamedTuple):
    """A window. An edge outside the scanned onsets is NaN, and its infinite bound says on which side."""

    seeds: int
    verdict: str = "undecided"
    gain: float = math.nan
    gain_low: float = math.nan
    gain_high: float = math.nan
    opens: float = math.nan
    opens_low: float = math.nan
    opens_high: float = math.nan
    closes: float = math.nan
    closes_low: float = math.nan
    closes_high: float = math.nan


def _mean(table: Vector, axis: int = 0) -> Vector:
    """`np.nanmean`, without its warning where there is nothing to average."""
    with np.errstate(invalid="ignore"):
        return np.nansum(table, axis) / np.isfinite(table).sum(axis)


def _error(table: Vector) -> Vector:
    """The standard error of each column's mean."""
    return np.sqrt(_mean((table - _mean(table)) ** 2) / np.maximum(np.isfinite(table).sum(0) - 1, 1))


class _Curve:
    """A scan in order of onset, with its plateau. `gains` is [seed, onset], and NaN where nothing ran."""

    def __init__(self, onsets: ArrayLike, gains: ArrayLike, level: float) -> None:
        table = np.asarray(gains, float)
        order = [index for index in np.argsort(onsets) if np.isfinite(table[:, index]).any()]
        self.onsets, self.gains = np.asarray(onsets, float)[order], table[:, order]
        means, counts = _mean(self.gains), np.isfinite(self.gains).sum(0)
        self.peak = int(np.argmax(np.where(2 * counts >= counts.max(), means, -math.inf)))
        # The best onset alone overstates the plateau, so it is pooled with all that noise could have beaten.
        shortfall = self.gains[:, [self.peak]] - self.gains
        near = _mean(shortfall) <= _NOISE * _error(shortfall)
        self.pooled = _mean(self.gains[:, near], 1)
        plateau = near & (means >= min(means[self.peak], _SHOULDER * means[self.peak]))
        self.heights = _mean(self.gains[:, plateau], 1)
        self.excess = self.gains - level * self.heights[:, None]  # its mean is 0 at an edge

    def approach(self, edge: str) -> tuple[Vector, Vector]:
        """Return the onsets from one end of the scan to the peak, and their excess.

        An infinite onset pads each end, so that column i lies between `onsets[i]` and `onsets[i + 2]`.
        """
        columns = np.arange(len(self.onsets))
        side, far = (
            (columns[: self.peak + 1], -math.inf)
            if edge == "opens"
            else (columns[self.peak :][::-1], math.inf)
        )
        return np.array([far, *self.onsets[side], -far]), self.excess[:, side]


def _outside(excess: Vector) -> np.ndarray:
    """Count the leading onsets that lie outside the window, by the split that fits each row best."""
    return np.argmin(np.insert(np.nancumsum(excess, -1), 0, 0, -1), -1)


def _bound(onsets: Vector, clearance: Vector, beyond: float) -> float:
    """Return how near the edge one side is shown to reach, given that side's `onsets`, the nearest first.

    `clearance` is above 0 where an onset is shown to lie on that side. If none is, the result is `beyond`.
    """
    if not (clearance > 0).any():
        return beyond
    first = int(np.argmax(clearance > 0))
    if first == 0 or np.isnan(clearance[first - 1]):  # a sharp edge may be anywhere in its gap
        return float(onsets[first])
    return float(np.interp(0, clearance[first - 1 : first + 1], onsets[first - 1 : first + 1]))


def _edge(curve: _Curve, edge: str, confidence: float) -> tuple[float, float, float]:
    padded, excess = curve.approach(edge)
    onsets, means, counts = padded[1:-1], _mean(excess), np.isfinite(excess).sum(0)
    split = int(_outside(means))
    estimate = math.nan
    if 0 < split < len(means):
        estimate = float(np.interp(0, means[split - 1 : split + 1], onsets[split - 1 : split + 1]))
    reach = stdtrit(counts - 1, 1 - _CAUTION * tail(confidence)) * _error(excess)
    reach[counts < ENOUGH_SEEDS] = math.nan
    outer = _bound(onsets[:split][::-1], (-means - reach)[:split][::-1], padded[0])
    inner = _bound(onsets[split:], (means - reach)[split:], padded[-1])
    return estimate, min(outer, inner), max(outer, inner)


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
    metric, seeds = metric_of(metric)._replace(sign=1), int(np.isfinite(np.asarray(gains)).any(1).sum())
    if not seeds:
        return Edges(0)
    curve, margin = _Curve(onsets, gains, level), metric.margin or 0.0
    gain = float(_mean(curve.heights))
    edges = [_edge(curve, edge, confidence) for edge in ("opens", "closes")]
    if gain <= NEGLIGIBLE * margin:
        edges = [(math.nan, -math.inf, math.inf)] * 2
    if seeds < ENOUGH_SEEDS:
        return Edges(seeds, gain=gain, opens=edges[0][0], closes=edges[1][0])

    def mean_gain(values: Vector) -> Interval:
        return interval(values[np.isfinite(values)], confidence=confidence, bounds=metric.difference_bounds)

    low = min(mean_gain(curve.pooled).low, gain)
    high = max(gain, *(mean_gain(column).high for column in curve.gains.T))
    if verdict_of(low, high, metric) == BETTER:
        return Edges(seeds, "window", gain, low, high, *edges[0], *edges[1])
    if margin and high <= margin:
        return Edges(seeds, "no_window", gain, low, high)
    return Edges(seeds, "undecided", gain, low, high, *edges[0], *edges[1])


def edge_difference(
    gains: pd.DataFrame, others: pd.DataFrame, edge: str, confidence: float = 0.95, level: float = 0.5
) -> Interval:
    """Return how much later the window of `gains` `opens` or `closes` than that of `others`.

    Both frames have a row for each seed and a column for each onset. A seed has one weight in both.
    """
    seeds = gains.dropna(how="all").index.intersection(others.dropna(how="all").index)
    if seeds.empty:
        return Interval(math.nan, math.nan, math.nan, "bootstrap", "no value to estimate from")
    weights, estimates, gaps = seed_weights(len(seeds))[:2000], [], []
    for frame in (gains, others):
        curve = _Curve(frame.columns, frame.loc[seeds], level)
        onsets, excess = curve.approach(edge)
        split = _outside(weights @ np.nan_to_num(excess))
        gaps.append(np.sort([onsets[split], onsets[split + 1]], axis=0))  # the edge is anywhere in between
        estimates.append(_edge(curve, edge, confidence)[0])
    low = high = math.nan
    if len(seeds) >= ENOUGH_SEEDS:
        low = np.quantile(gaps[0][0] - gaps[1][1], tail(confidence), method="lower")
        high = np.quantile(gaps[0][1] - gaps[1][0], 1 - tail(confidence), method="higher")
    return Interval(estimates[0] - estimates[1], float(low), float(high), "bootstrap")
