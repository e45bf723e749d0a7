"""Confidence intervals from one value a seed.

Outcomes are bimodal, and a few seeds often all land in one mode. An interval that judges the spread from the
sample alone is then narrow and wrong. The *bounded* bootstrap (Gaffke's bound, for the mean) allows for the
mode that was not seen: it adds one seed at the worst possible value, gives all n + 1 seeds uniform Dirichlet
weights, and takes a quantile of the weighted statistic. On zeros and ones it is Clopper and Pearson's
interval, and for the median it is the sign test's. experiments/interval_coverage.py measures every method.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import interpolate, optimize, stats

from cwcc.errors import InputError, choice, number

Bounds = tuple[float, float]
Vector = NDArray[np.float64]

UNBOUNDED: Bounds = (-math.inf, math.inf)
METHODS = ("auto", "bounded", "t", "percentile")
STATISTICS: dict[str, Callable[..., float]] = {
    "mean": np.mean,
    "median": np.median,
    "iqm": partial(stats.trim_mean, proportiontocut=0.25),
}
_CAVEAT = "covers less than it states when outcomes are bimodal and seeds are few"
# With fewer seeds, even perfect accuracy in all of them gives a 95% interval that reaches below one half.
ENOUGH_SEEDS = 6
_EXACT_UP_TO = 100  # seeds; the spline's degree is their number


class Interval(NamedTuple):
    """An estimate, the two ends of its confidence interval, and the method that gave them."""

    estimate: float
    low: float
    high: float
    method: str
    note: str = ""  # says so where the stated confidence does not hold


class IntervalOptions(TypedDict, total=False):
    """The options of `estimate`'s interval, which figures and tables take too."""

    confidence: float
    method: str
    bounds: Bounds | None


def tail(confidence: float) -> float:
    """Return the probability that a two-sided interval of this `confidence` leaves on each side."""
    return (1 - number("confidence", confidence, positive=True, below=1)) / 2


@lru_cache(maxsize=4)
def seed_weights(count: int) -> Vector:
    """Return uniform Dirichlet weights [draws, count]. They are the same at every call, so results repeat."""
    return np.random.default_rng(0).dirichlet(np.ones(count), min(20_000, max(2000, 2_000_000 // count)))


def _lower_mean(points: Vector, chance: float) -> float:
    first, last = points[0], points[-1]
    if math.isinf(first) or first == last:
        return float(first)
    unit = (points - first) / (last - first)
    if len(points) > _EXACT_UP_TO:  # the beta law of equal mean and variance
        mean, variance = unit.mean(), unit.var() / (len(points) + 1)
        size = mean * (1 - mean) / variance - 1
        return float(first + (last - first) * stats.beta.ppf(chance, mean * size, (1 - mean) * size))
    # A Dirichlet-weighted mean has for its density the B-spline with the points as knots, so no draws are
    # needed. Its integral is the spline of one degree more whose coefficients step from 0 to 1.
    degree = len(points) - 1
    knots = np.concatenate([np.zeros(degree + 1), unit[1:-1], np.ones(degree + 1)])
    cdf = interpolate.BSpline(knots, np.repeat([0.0, 1.0], degree), degree)

    def excess(value: float) -> float:
        return (float(cdf(value)) if 0 < value < 1 else value) - chance

    return float(first + (last - first) * optimize.brentq(excess, 0, 1, xtol=1e-12))


def _lower_median(points: Vector, chance: float) -> float:
    count = len(points) - 1
    return float(points[np.count_nonzero(stats.binom.cdf(np.arange(count), count, 0.5) <= chance)])


def _lower_iqm(points: Vector, chance: float) -> float:
    inner = 2 * np.diff(np.clip(seed_weights(len(points)).cumsum(axis=1), 0.25, 0.75), prepend=0.25)
    return float(np.clip(np.quantile(inner @ points, chance), points[0], points[-1]))


# Each takes the sorted values, led by the lowest possible one.
_LOWER = {"mean": _lower_mean, "median": _lower_median, "iqm": _lower_iqm}


def _bounded(values: Vector, statistic: str, chance: float, bounds: Bounds) -> Bounds:
    lower = _LOWER[statistic]
    low, high = np.sort(np.append(values, bounds[0])), np.sort(-np.append(values, bounds[1]))
    return lower(low, chance), -lower(high, chance) + 0.0


def _student(values: Vector, statistic: str, chance: float) -> Bounds:
    if statistic == "iqm":  # Tukey and McLaughlin's, from the winsorised variance
        low, high = stats.mstats.trimmed_mean_ci(values, limits=(0.25, 0.25), alpha=2 * chance)
        return float(low), float(high)
    reach = stats.t.isf(chance, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def _percentile(values: Vector, statistic: str, chance: float) -> Bounds:
    result = stats.bootstrap(
        (values,),
        STATISTICS[statistic],
        confidence_level=1 - 2 * chance,
        method="percentile",
        n_resamples=max(2000, round(50 / chance)),
        rng=np.random.default_rng(0),
    )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def interval(
    values: ArrayLike,
    statistic: str = "mean",
    *,
    confidence: float = 0.95,
    bounds: Bounds = UNBOUNDED,
    method: str = "auto",
) -> Interval:
    """Return a statistic of independent `values` that lie within `bounds`, with a two-sided interval.

    The method `auto` means `bounded` for a median or within finite bounds, and Student's `t` otherwise.
    """
    choice("statistic", statistic, STATISTICS)
    chance, sample = tail(confidence), np.sort(np.asarray(values, float))
    can_bound = statistic == "median" or bool(np.isfinite(bounds).all())
    if choice("method", method, METHODS) == "auto":
        method = "bounded" if can_bound else "t"
    if method == "bounded" and not can_bound:
        raise InputError("method='bounded' needs the lowest and highest possible values, as bounds=(0, 1)")
    if method == "t" and statistic == "median":
        raise InputError("a median has no t interval; use method='bounded' or 'percentile'")
    if not len(sample) or np.isnan(sample).any():
        return Interval(math.nan, math.nan, math.nan, method, "no value to estimate from")
    if sample[0] < bounds[0] or sample[-1] > bounds[1]:
        raise InputError(f"values from {sample[0]:g} to {sample[-1]:g} do not lie within bounds={bounds}")
    estimate = float(STATISTICS[statistic](sample))
    if method == "bounded":
        return Interval(estimate, *_bounded(sample, statistic, chance, bounds), method)
    if len(sample) == 1:
        return Interval(estimate, *bounds, method, "one seed shows no spread")
    low, high = (_student if method == "t" else _percentile)(sample, statistic, chance)
    return Interval(estimate, max(low, bounds[0]), min(high, bounds[1]), method, _CAVEAT)


def share_interval(count: int, total: int, *, confidence: float = 0.95, method: str = "wilson") -> Interval:
    """Return the share `count` of `total`, with Wilson's interval or Clopper and Pearson's (`exact`)."""
    level = 1 - 2 * tail(confidence)
    note = "holds on average, but covers less than it states at some shares; method='exact' always holds"
    if choice("method", method, ("wilson", "exact")) == "exact":
        note = ""
    if not total:
        return Interval(math.nan, math.nan, math.nan, method, "no value to estimate from")
    low, high = stats.binomtest(count, total).proportion_ci(level, method)
    return Interval(count / total, float(low), float(high), method, note)


def improvement_interval(values: Vector, baseline: Vector, *, confidence: float = 0.95) -> Interval:
    """P(value > baseline) + P(tie)/2 over all pairs of runs. Entry i of both arrays comes from seed i.

    A seed has one weight in both arms. The added seed loses every comparison, or for the upper end wins it.
    """
    chance = tail(confidence)
    if not len(values):
        return Interval(math.nan, math.nan, math.nan, "bounded", "no value to estimate from")
    wins = (np.sign(values[:, None] - baseline) + 1) / 2
    weights = seed_weights(len(values) + 1)[:, 1:]
    low, short = (
        np.quantile(((weights @ table) * weights).sum(axis=1), chance) for table in (wins, 1 - wins)
    )
    return Interval(float(wins.mean()), float(low), float(1 - short), "bounded")


def _rank_correlation(x: Vector, y: Vector) -> float:
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return math.nan
    return float(np.corrcoef(stats.rankdata(x), stats.rankdata(y))[0, 1])


def spearman_interval(x: Vector, y: Vector, seeds: ArrayLike, *, confidence: float = 0.95) -> Interval:
    """Spearman's ρ, with an interval on Fisher's scale.

    It is the wider of Bonett and Wright's, which takes runs as independent, and (where seeds have several
    runs each) a jackknife's that leaves out one whole seed at a time.
    """
    chance, rho, seeds = tail(confidence), _rank_correlation(x, y), np.asarray(seeds)
    distinct = np.unique(seeds)
    method = "fisher" if len(distinct) == len(seeds) else "jackknife"
    if math.isnan(rho):
        return Interval(rho, rho, rho, method, "nothing varies")
    if len(x) <= 3 or len(distinct) < 2:
        return Interval(rho, -1.0, 1.0, method, "too few seeds for an interval")
    edge = 1 - 6 / (len(x) ** 3 - len(x))  # half a swap from perfect order, where Fisher's z is infinite
    reach = stats.norm.isf(chance) * math.sqrt((1 + rho**2 / 2) / (len(x) - 3))
    if method == "jackknife":
        rest = [_rank_correlation(x[seeds != seed], y[seeds != seed]) for seed in distinct]
        error = np.arctanh(np.clip(rest, -edge, edge)).std() * math.sqrt(len(distinct) - 1)
        reach = max(reach, stats.t.isf(chance, len(distinct) - 1) * np.nan_to_num(error, nan=math.inf))
    low, high = np.tanh(np.arctanh(np.clip(rho, -edge, edge)) + np.array([-reach, reach]))
    note = "approximate: it can cover a point or two less than it states"
    return Interval(rho, min(float(low), rho), max(float(high), rho), method, note)
