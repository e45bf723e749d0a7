"""Comparisons between arms. Runs of one seed share their data, initial weights and batches, so they pair."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from cwcc.analysis.intervals import Bounds, Vector, improvement_interval, interval, tail
from cwcc.analysis.outcomes import left_out
from cwcc.analysis.settings import (
    NUMERICS,
    TREATMENTS,
    Names,
    groups,
    identify,
    matching,
    names,
    require,
    varying,
    with_companions,
)
from cwcc.analysis.statistics import bounds_of, by_seed, interval_columns, one_row_a_run
from cwcc.errors import InputError, number

# An arm's name, settings such as {"schedule.start": 0}, or the baseline's own runs.
Baseline: TypeAlias = str | Mapping[str, Any] | pd.DataFrame

_MOST_SEEDS = 1_000_000


def _select(runs: pd.DataFrame, wanted: Mapping[str, Any]) -> np.ndarray:
    require(runs, *wanted)
    chosen = runs = runs.reset_index(drop=True)
    for column, value in wanted.items():
        if matching(chosen, {column: value}).empty:
            present = ", ".join(map(str, chosen[column].dropna().unique())) or "none"
            raise InputError(f"no baseline run has {column}={value}; the values are {present}")
        chosen = matching(chosen, {column: value})
    return runs.index.isin(chosen.index)


def _wanted(runs: pd.DataFrame, baseline: str | Mapping[str, Any]) -> Mapping[str, Any]:
    """A baseline as settings. No decay means no intervention too, where there are such runs."""
    if isinstance(baseline, str):
        is_arm = baseline != "none" or ("arm" in runs and (runs["arm"] == baseline).any())
        baseline = {"arm": baseline} if is_arm else {"schedule.kind": "none"}
    if baseline.get("schedule.kind") != "none" or any(key.startswith("intervention.") for key in baseline):
        return baseline
    plain = {**baseline, "intervention.kind": "none"}
    return plain if set(plain) <= set(runs) and len(matching(runs, plain)) else baseline


def _contrast(runs: pd.DataFrame, keys: list[str], named: list[str]) -> set[str]:
    """The settings in which a run may differ from its baseline: those named, and those that go with them."""
    parts = {name.split(".")[0] for name in named if name.endswith(".kind") or name.startswith(TREATMENTS)}
    free = set(named)
    if "arm" in named:
        parts.add("schedule")
        if "intervention.kind" in keys and (runs.loc[runs["_baseline"], "intervention.kind"] == "none").all():
            parts.add("intervention")
        arms = runs.groupby("arm", observed=True)
        free |= {key for key in keys if (arms[key].nunique(dropna=False) == 1).all()} - {NUMERICS}
    if parts.intersection(TREATMENTS):
        free.add("arm")
    return with_companions(free) | {key for key in keys if key.split(".")[0] in parts}


def _counterpart(
    group: pd.DataFrame, bases: pd.DataFrame, keys: list[str], free: set[str], matched: list[str]
) -> pd.DataFrame:
    for key in keys:
        if key not in free:
            bases = matching(bases, {key: group[key].iloc[0]})
    for key in matched:
        if varying(bases, keys) and len(nearer := matching(bases, {key: group[key].iloc[0]})):
            bases = nearer
    if unsettled := varying(bases, keys):
        raise InputError(f"the baseline's runs differ in {', '.join(unsettled)}; name one value of each")
    return bases


def _compare(
    runs: pd.DataFrame,
    baseline: Baseline,
    metric: str,
    by: Names,
    across: Names,
    row: Callable[[Vector, Vector], dict[str, Any]],
) -> pd.DataFrame:
    require(runs, metric)
    by, across = names(by), names(across)
    if isinstance(baseline, pd.DataFrame):
        require(baseline, "seed", metric)
        both = pd.concat([runs.assign(_baseline=False), baseline.assign(_baseline=True)])
    else:
        baseline = _wanted(runs, baseline)
        both = runs.assign(_baseline=_select(runs, baseline))
    both, keys = identify(both, ["_baseline", *by], across)
    one_row_a_run(both, keys)
    keys, others, bases = keys[1:], both[~both["_baseline"]], both[both["_baseline"]]
    if isinstance(baseline, pd.DataFrame):
        free = set(keys) - set(varying(bases, keys))
    else:
        free = _contrast(both, keys, list(baseline))

    # Several baselines may have been matched to the runs in strength, in width or in budget. The design shows
    # in which of these the most runs find their equal.
    matched = sorted(varying(bases, [*keys, "budget"]), key=lambda key: -others[key].isin(bases[key]).sum())

    def compare(group: pd.DataFrame, base: pd.DataFrame) -> dict[str, Any]:
        ours, theirs = (by_seed(side, metric, pooled=bool(across)) for side in (group, base))
        shared = ours.index.intersection(theirs.index)
        counts = {"seeds": len(shared), "unpaired": len(ours) + len(theirs) - 2 * len(shared)}
        counts |= left_out(pd.concat([group, base]))
        return counts | row(ours.loc[shared].to_numpy(), theirs.loc[shared].to_numpy())

    rows = [
        key | compare(group, _counterpart(group, bases, keys, free, matched))
        for key, group in groups(others, keys)
    ]
    return pd.DataFrame(rows, columns=None if rows else [*keys, *compare(others, others)])


def _sign_flip_p_value(differences: Vector) -> float:
    if not len(differences):
        return math.nan
    if len(differences) == 1:
        return 1.0
    flips, random = 2**16, np.random.default_rng(0)  # every flip, up to 16 seeds
    test = stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=flips, batch=4096, rng=random
    )
    return float(test.pvalue)


def paired_difference(
    runs: pd.DataFrame,
    baseline: Baseline,
    metric: str = "ood_acc",
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
    method: str = "auto",
    bounds: Bounds | None = None,
) -> pd.DataFrame:
    """Compare each group of runs with its baseline, seed by seed.

    Args:
        runs: The frame of `load_runs`.
        baseline: An arm's name, "none" for no decay and no intervention, settings such as
            `{"schedule.start": 0}`, or a frame of runs. Each group is
            compared with the baseline that shares its other settings.
        metric: The column to compare.
        by: More columns to group by.
        across: Settings to pool. Each seed's runs are averaged first.
        confidence: The confidence of the interval.
        method: How the interval is made, as for `estimate`.
        bounds: The lowest and highest values of the metric itself, not of the difference.

    Returns:
        A row for each group, with the mean `difference` over the `seeds` that finished on both sides, its
        interval, the number of `unpaired` seeds, and the `p_value` of a two-sided sign-flip test.
    """
    lowest, highest = bounds or bounds_of(metric)
    limits = (lowest - highest, highest - lowest)

    def row(values: Vector, base: Vector) -> dict[str, Any]:
        change = values - base
        result = interval(change, confidence=confidence, bounds=limits, method=method)
        extras = {"sd": pd.Series(change).std(), "p_value": _sign_flip_p_value(change)}
        return extras | interval_columns("difference", result, confidence)

    return _compare(runs, baseline, metric, by, across, row)


def probability_of_improvement(
    runs: pd.DataFrame,
    baseline: Baseline,
    metric: str = "ood_acc",
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Return, for each group, the `probability` that one of its runs beats a run of the baseline.

    It is Mann and Whitney's U over the number of pairs, so a tie counts half. `wins` counts the seeds that
    beat their own baseline. The arguments are as for `paired_difference`.
    """

    def row(values: Vector, base: Vector) -> dict[str, Any]:
        result = improvement_interval(values, base, confidence=confidence)
        return {"wins": int((values > base).sum())} | interval_columns("probability", result, confidence)

    return _compare(runs, baseline, metric, by, across, row)


def _fewest(enough: Callable[[int], bool]) -> int:
    low, high = 1, 2
    while not enough(high):
        low, high = high, 2 * high
        if low > _MOST_SEEDS:
            raise InputError(f"an effect this small needs more than {_MOST_SEEDS:,} seeds")
    return bisect_left(range(high), True, lo=low + 1, key=enough)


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
