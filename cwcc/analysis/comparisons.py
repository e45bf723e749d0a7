"""Each setting of a frame against its baseline, as a frame."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cwcc.analysis.intervals import Bounds, Interval, Vector, improvement_interval, interval, tail
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import left_out, scores
from cwcc.analysis.references import Reference, pairs
from cwcc.analysis.settings import Names
from cwcc.analysis.statistics import interval_columns
from cwcc.analysis.verdicts import compare, differences, paired_scores
from cwcc.errors import InputError, number

_MOST_SEEDS = 1_000_000


def _for_each_pair(
    runs: pd.DataFrame,
    baseline: Reference,
    by: Names,
    across: Names,
    metric: Metric,
    describe: Callable[..., dict[str, Any]],
) -> pd.DataFrame:
    """`describe` takes the paired scores of both sides, and then their runs."""

    def row(group: pd.DataFrame, base: pd.DataFrame) -> dict[str, Any]:
        ours, theirs = paired_scores(group, base, metric, bool(across))
        both = pd.concat([group, base])
        unpaired = both["seed"][scores(both, metric).notna()].nunique() - len(ours)
        counts = {"seeds": len(ours), "unpaired": unpaired, **left_out(both)}
        return counts | describe(ours.to_numpy(), theirs.to_numpy(), group, base)

    rows = [settings | row(group, base) for settings, group, base in pairs(runs, baseline, by, across)]
    return pd.DataFrame(rows, columns=None if rows else list(row(runs[:0], runs[:0])))


def _p_value(interval_at: Callable[..., Interval], rate: float, least: float) -> float:
    """Return the lowest error rate, down to `least`, at which an interval leaves out zero.

    The search first tries the `rate` that the user asked for, so that p agrees with that interval exactly.
    """
    most = 1.0
    for _ in range(22):
        result = interval_at(confidence=1 - rate)
        if result.low > 0 or result.high < 0:
            most = rate
        else:
            least = rate
        rate = math.sqrt(least * most)
    return rate if most < 1 else most


def paired_difference(
    runs: pd.DataFrame,
    baseline: Reference = "none",
    metric: str | None = None,
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
    method: str = "auto",
    bounds: Bounds | None = None,
    margin: float | None = None,
) -> pd.DataFrame:
    """Compare each group of runs with its baseline, seed by seed, by the rule of `seed=auto`.

    Args:
        runs: The frame of `load_runs`.
        baseline: An arm or a kind, "none" for no decay and no intervention, settings such as
            `{"schedule.start": 0}`, or a frame of runs. Each group meets the one that shares its other
            settings.
        metric: The column to compare, by default the task's own. `-name` says that less is better.
        by: More columns to group by.
        across: Settings to pool. Each seed's runs are averaged first.
        confidence: The confidence of the interval.
        method: How the interval is made, as for `estimate`.
        bounds: The lowest and highest values of the metric itself, not of the difference.
        margin: How near zero a difference must be shown to lie for "no different". An accuracy's is 0.15.

    Returns:
        A row for each group, with the mean `difference` over the `seeds` that ended on both sides, its
        interval, the `verdict`, the number of `unpaired` seeds, and a `p_value` that is below 0.05 exactly
        when the 95% interval leaves out zero.
    """
    judged = metric_of(metric, runs, margin=margin, bounds=bounds)
    least = 1e-3 if method == "percentile" else 1e-12  # a bootstrap would need too many draws

    def row(ours: Vector, theirs: Vector, group: pd.DataFrame, base: pd.DataFrame) -> dict[str, Any]:
        changes = differences(ours, theirs)
        interval_at = partial(interval, changes, bounds=judged.difference_bounds, method=method)
        result = interval_at(confidence=confidence)
        comparison = compare(group, base, judged, confidence, method, bool(across))
        return {
            "sd": pd.Series(changes).std(),
            "p_value": _p_value(interval_at, 1 - confidence, least) if len(changes) else math.nan,
            **interval_columns("difference", result, confidence),
            "verdict": comparison.verdict,
            "note": comparison.note or result.note,
        }

    return _for_each_pair(runs, baseline, by, across, judged, row)


def probability_of_improvement(
    runs: pd.DataFrame,
    baseline: Reference = "none",
    metric: str | None = None,
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Return, for each group, the `probability` that one of its runs is better than a run of the baseline.

    It is Mann and Whitney's U over the number of pairs, so a tie counts half. `wins` counts the seeds that
    beat their own baseline. The arguments are as for `paired_difference`.
    """
    judged = metric_of(metric, runs)

    def row(ours: Vector, theirs: Vector, *_: pd.DataFrame) -> dict[str, Any]:
        ours, theirs = judged.sign * ours, judged.sign * theirs
        result = improvement_interval(ours, theirs, confidence=confidence)
        return {"wins": int((ours > theirs).sum())} | interval_columns("probability", result, confidence)

    return _for_each_pair(runs, baseline, by, across, judged, row)


def _fewest(enough: Callable[[int], bool]) -> int:
    seeds = bisect_left(range(_MOST_SEEDS), True, lo=2, key=enough)
    if seeds == _MOST_SEEDS:
        raise InputError(f"an effect this small needs more than {_MOST_SEEDS:,} seeds")
    return seeds


def seeds_needed(effect: float, sd: float, *, confidence: float = 0.95, power: float = 0.8) -> pd.DataFrame:
    """Return how many `seeds` make `paired_difference`'s interval leave out zero with probability `power`.

    `effect` and `sd` are the mean and standard deviation of the differences, taken to be normal. There is a
    row for the `t` interval, and for differences of accuracies an approximate one for the `bounded` interval.
    """
    size, chance = number("effect", abs(effect), positive=True), tail(confidence)
    number("sd", sd, positive=True)
    number("power", power, positive=True, below=1)

    def student(count: int) -> bool:
        return stats.nct.sf(stats.t.isf(chance, count - 1), count - 1, size / sd * math.sqrt(count)) >= power

    def bounded(count: int) -> bool:
        # A sample of normal shape, whose mean is as unlucky as `power` allows.
        shape = stats.norm.ppf((np.arange(count) + 0.5) / count)
        sample = np.clip(size + sd * (shape - stats.norm.ppf(power) / math.sqrt(count)), -1, 1)
        return interval(sample, confidence=confidence, bounds=(-1, 1)).low > 0

    rules = {"t": student, "bounded": bounded} if max(size, sd) <= 1 else {"t": student}
    asked = {"effect": effect, "sd": sd, "confidence": confidence, "power": power}
    return pd.DataFrame([asked | {"method": name, "seeds": _fewest(rule)} for name, rule in rules.items()])
