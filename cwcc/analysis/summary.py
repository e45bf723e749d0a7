"""The summary of a sweep: a row for each arm and setting, as a frame and as people read it."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS, IntervalOptions
from cwcc.analysis.labels import (
    MISSING,
    describe,
    interval_text,
    score_text,
    seed_counts,
    short_name,
    value_text,
)
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds, classify, main_metric
from cwcc.analysis.settings import (
    TREATMENTS,
    codes,
    custom_metrics,
    essential,
    identify,
    in_order,
    named_groups,
    untreated,
    varying,
)
from cwcc.analysis.statistics import GROKKED, by_seed, mean_interval, one_row_a_run, time_to_grok
from cwcc.errors import InputError, choice

_OF_A_LONE_SETTING = ["schedule.kind", "intervention.kind", "optimizer.kind"]


def fewest_seeds(options: IntervalOptions) -> int:
    """Return the fewest seeds whose mean is shown with an interval. Giving `options` asks for one."""
    return 2 if options else ENOUGH_SEEDS


def shown_interval(values: Any, metric: Metric, options: IntervalOptions) -> tuple[float, float]:
    """Return the ends of the interval of the mean of the seeds' `values`, or NaN if they are too few."""
    for name in options:
        choice("a further argument", name, IntervalOptions.__annotations__)
    bounds = options.get("bounds")
    if bounds is not None and not (np.shape(bounds) == (2,) and bounds[0] <= bounds[1]):
        raise InputError(f"bounds must be the lowest and the highest value, as (0, 1), not {bounds!r}")
    ends = mean_interval(values, metric, **options)[1:3]
    return ends if len(values) >= fewest_seeds(options) else (math.nan, math.nan)


def summary_table(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    thresholds: Thresholds | None = None,
    *,
    metric: str | Metric | None = None,
    **interval: Unpack[IntervalOptions],
) -> pd.DataFrame:
    """Return a row for each arm and setting of `runs`, with mean scores and counts of outcomes.

    The means are those of `estimate`, over the `seeds` that ended, so a diverged run has the worst score.
    `metric`, by default the task's own, also gets its sd, median and interval. Given the runs' `curves`, the
    table adds how many `grokked`, their median `grok_step`, and `since_onset`. `thresholds` decide the
    outcomes. `confidence`, `method` and `bounds` are as for `estimate`.
    """
    judged = metric_of(metric, runs)
    runs, keys = identify(classify(runs, thresholds))
    one_row_a_run(runs, keys)
    if not varying(runs, keys):
        keys += runs.filter(_OF_A_LONE_SETTING).columns.tolist()
    runs = in_order(runs, keys)
    group, name = codes(runs, keys), judged.name
    table = runs.loc[~group.duplicated(), keys].reset_index(drop=True)
    if "budget" in runs:  # it differs by seed under a schedule that reacts to the run
        budgets = runs["budget"].groupby(group)
        table["budget"] = budgets.mean().where(budgets.nunique() > 1, budgets.first())
    others = [
        each for each in (*custom_metrics(runs), "train_acc", "ood_token_acc", "ood_acc") if each in runs
    ]
    settings = [rows for _, rows in runs.filter({"seed", "status", name, *others}).groupby(group)]
    seeds = [by_seed(rows, judged) for rows in settings]
    table["seeds"] = list(map(len, seeds))
    for each in others:
        if each != name:
            table[each] = [by_seed(rows, each).mean() for rows in settings]
    columns = [name, *(f"{name}_{part}" for part in ("sd", "median", "low", "high"))]
    rows = [(v.mean(), v.std(), v.median(), *mean_interval(v, judged, **interval)[1:3]) for v in seeds]
    table[columns] = pd.DataFrame(rows, columns=columns)
    for outcome in (*OUTCOMES, UNFINISHED):
        table[outcome] = (runs["outcome"] == outcome).groupby(group).sum()
    if curves is not None and len(curves):
        steps = curves.merge(runs[["run_id"]].assign(_group=group), on="run_id")
        times = time_to_grok(steps.drop(columns="arm", errors="ignore"), by="_group").set_index("_group")
        table["grokked"] = times["grokked"].reindex(table.index, fill_value=0)
        table[["grok_step", "since_onset", "earliest_grok_step"]] = times[
            ["median", "since_onset", "earliest"]
        ]
    return table


def _step_text(median: float, earliest: float = math.inf) -> str:
    if median != math.inf:
        return value_text(median)
    return "never" if earliest == math.inf else f"never (best {value_text(earliest)})"


def naming(table: pd.DataFrame) -> list[str]:
    """Return the settings that name the rows of `summary_table`."""
    keys = [key for key in table.loc[:, :"seeds"] if key not in ("budget", "seeds")]
    shown = essential(table, keys) if len(table) > 1 else list(keys)
    # An arm called `late` does not say how late, nor a strength that follows from a budget how wide.
    for part in TREATMENTS:
        window = [key for key in keys if key in (f"{part}.start", f"{part}.width", f"{part}.strength")]
        shown += varying(table.dropna(subset=window), window)
    return [key for key in keys if key in shown]


def readable(table: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return `summary_table` as people read it, with the columns of `beside` after the judged metric."""
    name = table.filter(regex="_high$").columns[-1].removesuffix("_high")
    columns: dict[str, Any] = {
        short_name(key): [value_text(value, key) for value in table[key]] for key in naming(table)
    }
    columns |= table.filter(["budget"]).items()
    columns |= table.loc[:, "seeds":name].rename(columns=short_name).items()
    if beside is not None:
        columns |= beside.items()
    supported = table[table["seeds"] >= ENOUGH_SEEDS].reindex(table.index)
    if supported["seeds"].any():
        columns["sd"] = table[f"{name}_sd"]
        columns["95% interval"] = list(
            map(interval_text, supported[f"{name}_low"], supported[f"{name}_high"])
        )
    ended = table[list(OUTCOMES)].sum(axis=1)
    share = "grokked" if "grokked" in table else "reasoning"
    if name == "ood_acc":
        columns[share] = (table[share].astype(str) + "/" + ended.astype(str)).where(ended > 0, MISSING)
    if "grokked" in table:
        columns[f"step at {GROKKED}"] = list(map(_step_text, table["grok_step"], table["earliest_grok_step"]))
        columns["since onset"] = list(map(_step_text, table["since_onset"]))
    columns |= {cause: table[cause] for cause in ("unfitted", "diverged", UNFINISHED) if table[cause].any()}
    return pd.DataFrame(columns)


def headline(runs: pd.DataFrame, metric: str | Metric | None = None) -> str:
    """Return one plain sentence on how the final `metric` of `runs` depends on their settings."""
    judged = metric_of(metric or main_metric(runs), runs)
    counts, baselines, others = [], list[tuple[float, str]](), list[tuple[float, str]]()
    for settings, rows in named_groups(runs):
        values = by_seed(rows, judged)
        if len(values):
            counts.append(len(values))
            (baselines if untreated(rows).all() else others).append((values.mean(), describe(settings)))
    if not counts:
        return "No run has reached its last step."
    if len(baselines) != 1 or not others:
        baselines, others = [], baselines + others
    (low, lowest), (high, highest) = min(others), max(others)
    result = f"ranges from {score_text(low)} ({lowest}) to {score_text(high)} ({highest})"
    if score_text(low) == score_text(high):
        result = f"is {score_text(low)} ({'in every setting' if len(others) > 1 else lowest})".removesuffix(
            " ()"
        )
    for mean, name in baselines:
        result += f", against {score_text(mean)} for the baseline ({name})"
    what = "accuracy on held-out (OOD) examples" if judged.name == "ood_acc" else short_name(judged.name)
    return f"Averaged over {seed_counts(counts)}, the final {what} {result}."
