"""Statistics over seeds, from frames to frames.

Each result has a row for each group of runs that differ in the seed alone. `by` adds columns to group by.
`across` names settings to pool on purpose; the seed stays the unit that is resampled.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from cwcc.analysis.intervals import Bounds, Interval, interval, share_interval, spearman_interval
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import (
    Thresholds,
    classify,
    ended,
    finished,
    left_out,
    outcome_counts,
    scored,
    scores,
)
from cwcc.analysis.settings import Names, groups, identify, names, require
from cwcc.errors import InputError, number

GROKKED = 0.95


def mean_interval(
    values: pd.Series,
    metric: Metric,
    confidence: float = 0.95,
    method: str = "auto",
    bounds: Bounds | None = None,
) -> Interval:
    """Return the mean of a metric's `values`, one for each seed, with the interval that `estimate` gives."""
    return interval(values, confidence=confidence, method=method, bounds=bounds or metric.bounds)


def interval_columns(name: str, result: Interval, confidence: float) -> dict[str, Any]:
    """Return an interval as the columns of a row, with its estimate under `name`."""
    ends = {name: result.estimate, "low": result.low, "high": result.high}
    return ends | {"confidence": confidence, "method": result.method, "note": result.note}


def one_row_a_run(runs: pd.DataFrame, keys: Iterable[str]) -> None:
    """Raise `InputError` if a run has several rows in one group, as it has in a frame of curves."""
    if "run_id" in runs and runs.duplicated(["run_id", *keys]).any():
        raise InputError("the frame has several steps of a run; keep one step, or pass by='step'")


def by_seed(runs: pd.DataFrame, metric: str | Metric, pooled: bool = False) -> pd.Series:
    """Return the score of each seed's run that has ended, or the mean of its runs if they are `pooled`."""
    values = scores(runs, metric).set_axis(pd.Index(runs["seed"])).dropna()
    if not pooled and values.index.has_duplicates:
        raise InputError(
            "a seed has several rows with the same settings; pass by='step' or what else differs"
        )
    return values.groupby(level=0).mean() if pooled else values.sort_index()


def for_each_group(runs: pd.DataFrame, keys: list[str], row: Callable[[pd.DataFrame], dict]) -> pd.DataFrame:
    """Return a frame with the `keys` of each group of `runs`, followed by what `row` makes of its runs."""
    one_row_a_run(runs, keys)
    rows = [key | row(group) for key, group in groups(runs, keys)]
    return pd.DataFrame(rows, columns=None if rows else [*keys, *row(runs)])


def estimate(
    runs: pd.DataFrame,
    metric: str | None = None,
    statistic: str = "mean",
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
    method: str = "auto",
    bounds: Bounds | None = None,
) -> pd.DataFrame:
    """Estimate a metric over seeds, for each group of runs that differ in the seed alone.

    Args:
        runs: The frame of `load_runs`.
        metric: The column to estimate, by default the task's own.
        statistic: `mean`, `median`, or `iqm` for the interquartile mean.
        by: More columns to group by.
        across: Settings to pool. Each seed's runs are averaged first.
        confidence: The confidence of the interval.
        method: `bounded`, `t` or `percentile`. `auto` is `bounded` for a median or a bounded metric, else
            `t`.
        bounds: The lowest and highest values that the metric can take. Accuracies need none.

    Returns:
        A row for each group, with the statistic under its own name and its interval as `low` and `high`.
        `seeds` counts the runs that went into it. A `diverged` run has the worst score, and an `unfinished`
        one is left out.
    """
    judged = metric_of(metric, runs, bounds=bounds)
    runs, keys = identify(runs, by, across)
    table = scored(runs, judged)

    def row(group: pd.DataFrame) -> dict[str, Any]:
        values = by_seed(table.loc[group.index], judged, pooled=bool(across))
        result = interval(values, statistic, confidence=confidence, bounds=judged.bounds, method=method)
        counts = {"seeds": len(values), **left_out(group), "sd": values.std()}
        return counts | interval_columns(statistic, result, confidence)

    return for_each_group(runs, keys, row)


def share_reasoning(
    runs: pd.DataFrame,
    thresholds: Thresholds | None = None,
    *,
    by: Names = (),
    confidence: float = 0.95,
    method: str = "exact",
) -> pd.DataFrame:
    """Return, for each group of `runs`, the count of each outcome and the `share` of seeds that reason.

    A diverged seed does not reason. `thresholds` decide the outcomes, `by` adds columns to group by, and the
    interval's `method` is `exact` or `wilson`.
    """

    def row(group: pd.DataFrame) -> dict[str, Any]:
        by_seed(group, "ood_acc")  # refuses a seed that would count twice
        counts, seeds = outcome_counts(group), len(ended(group))
        result = share_interval(counts["reasoning"], seeds, confidence=confidence, method=method)
        return {"seeds": seeds} | counts | interval_columns("share", result, confidence)

    return for_each_group(*identify(classify(runs, thresholds), by), row)


def spearman(
    runs: pd.DataFrame,
    x: str,
    y: str = "ood_acc",
    *,
    by: Names = (),
    across: Names = (),
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Return, for each group of `runs`, the rank correlation `rho` of the columns `x` and `y`.

    `by`, `across` and `confidence` are as for `estimate`. `across="schedule"` pools all schedules.
    """
    require(runs, x, y)

    def row(group: pd.DataFrame) -> dict[str, Any]:
        used = finished(group).dropna(subset=[x, y])
        columns = used[x].to_numpy(float), used[y].to_numpy(float)
        result = spearman_interval(*columns, used["seed"], confidence=confidence)
        counts = {"seeds": used["seed"].nunique(), "runs": len(used), **left_out(group)}
        return counts | interval_columns("rho", result, confidence)

    return for_each_group(*identify(runs, by, [*names(across), x]), row)


def with_early_diagnostics(runs: pd.DataFrame, curves: pd.DataFrame, share: float = 0.2) -> pd.DataFrame:
    """Return `runs` with `early_condensation`, `early_bridge` and `early_weight_norm_sq` from `curves`.

    They are read at `early_step`, the last evaluation within the first `share` of each run's steps.
    """
    wanted = ["step", "condensation", "bridge", "weight_norm_sq"]
    require(curves, "run_id", "steps", *wanted)
    early = curves[curves["step"] <= number("share", share) * curves["steps"] + 1e-6]
    last = early.sort_values("step").drop_duplicates("run_id", keep="last")
    rows = last.set_index("run_id").reindex(runs["run_id"])
    return runs.assign(**{f"early_{name}": rows[name].to_numpy() for name in wanted})


def _last_rows(curves: pd.DataFrame) -> pd.DataFrame:
    last = curves[curves["step"] == curves.groupby("run_id", observed=True)["step"].transform("max")]
    return last.reset_index(drop=True)


def final_with_early(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame of `with_early_diagnostics`, given either that frame or the curves alone."""
    if "early_condensation" in frame:
        return frame
    require(frame, "run_id", "step")
    if not (frame["step"] == 0).any():
        raise InputError("early diagnostics need the curves of load_metrics, and the frame has no step 0")
    return with_early_diagnostics(_last_rows(frame), frame)


def grok_steps(curves: pd.DataFrame, threshold: float = GROKKED) -> pd.DataFrame:
    """Return a row for each run of `curves`, with the first step at which OOD accuracy reaches `threshold`.

    `grok_step` is infinite for a run that never does, or that does no better than chance. `since_onset`
    counts from the first step of decay, and is negative for a run that grokked before it.
    """
    require(curves, "run_id", "step", "ood_acc")
    guessed = curves["ood_acc"] <= curves.get("chance", math.nan)
    reached = curves[(curves["ood_acc"] >= number("threshold", threshold)) & ~guessed]
    first = reached.groupby("run_id", observed=True)["step"].min()
    runs = _last_rows(curves)
    step = first.astype(float).reindex(runs["run_id"], fill_value=math.inf).to_numpy()
    return runs.assign(grok_step=step, since_onset=step - runs.get("onset", math.nan))


def grok_times(runs: pd.DataFrame, confidence: float = 0.95) -> dict[str, Any]:
    """Return the row of `time_to_grok` for one setting's `runs`, as `grok_steps` gives them."""
    steps = ended(runs)["grok_step"]
    by_seed(runs, "step")  # refuses a seed that would count twice
    result = interval(steps, "median", confidence=confidence, bounds=(0, math.inf))
    never = sum(steps == math.inf)
    return {
        "seeds": len(steps),
        "grokked": len(steps) - never,
        "never": never,
        **left_out(runs),
        "earliest": steps.min(),
        "since_onset": ended(runs)["since_onset"].dropna().median(),
        **interval_columns("median", result, confidence),
    }


def time_to_grok(
    curves: pd.DataFrame, threshold: float = GROKKED, *, by: Names = (), confidence: float = 0.95
) -> pd.DataFrame:
    """Return, for each group in `curves`, the `median` step at which OOD accuracy reaches `threshold`.

    Seeds that end or diverge without reaching it are counted under `never`, and rank after all the others, so
    the median is infinite unless most seeds grok. `since_onset` is the same, from the onset of decay. `by`
    and `confidence` are as for `estimate`.
    """
    runs, keys = identify(grok_steps(curves, threshold), by)
    return for_each_group(runs, keys, lambda group: grok_times(group, confidence))
