"""The summary of a sweep: a row for each arm and setting, as a frame and as people read it."""

from typing import Any

import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import (
    interval_text,
    short_name,
    value_text,
)
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds, classify
from cwcc.analysis.settings import (
    codes,
    custom_metrics,
    essential,
    identify,
    in_order,
    varying,
)
from cwcc.analysis.statistics import by_seed, mean_interval, one_row_a_run, time_to_grok

_OF_A_LONE_SETTING = ["schedule.kind", "intervention.kind", "optimizer.kind"]


def summary_table(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    thresholds: Thresholds | None = None,
    *,
    metric: str | Metric | None = None,
    **interval: Any,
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


def naming(table: pd.DataFrame) -> list[str]:
    """Return the settings that name the rows of `summary_table`."""
    keys = [key for key in table.loc[:, :"seeds"] if key not in ("budget", "seeds")]
    return essential(table, keys) if len(table) > 1 else keys


def readable(table: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return `summary_table` as people read it, with the columns of `beside` after the judged metric."""
    name = table.filter(regex="_high$").columns[-1].removesuffix("_high")
    settings = pd.DataFrame({key: [value_text(value, key) for value in table[key]] for key in naming(table)})
    shown = pd.concat([settings, table.filter(["budget"]), table.loc[:, "seeds":name], beside], axis=1)
    enough = table["seeds"] >= ENOUGH_SEEDS
    if enough.any():
        shown["95% interval"] = list(
            map(interval_text, table[f"{name}_low"].where(enough), table[f"{name}_high"])
        )
    if name == "ood_acc":
        share = "grokked" if "grokked" in table else "reasoning"
        shown[share] = table[share].astype(str) + "/" + table["seeds"].astype(str)
    for column in table.filter(["grok_step", "since_onset"]):
        shown[column] = table[column].map(value_text).replace("inf", "never")
    for cause in ("unfitted", "diverged", UNFINISHED):
        if table[cause].any():
            shown[cause] = table[cause]
    return shown.rename(columns=short_name)
