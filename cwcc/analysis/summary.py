"""The summary of a sweep: a row for each arm and setting, as a frame and as people read it."""

from typing import Any

import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import interval_text, short_name, value_text
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import UNFINISHED, Thresholds, classify, outcome_counts, scored
from cwcc.analysis.settings import custom_metrics, essential, identify, varying
from cwcc.analysis.statistics import by_seed, for_each_group, grok_steps, grok_times, mean_interval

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
    judged = metric_of(metric, runs, bounds=interval.get("bounds"))
    runs, keys = identify(classify(runs, thresholds))
    if not varying(runs, keys):
        keys += list(runs.filter(_OF_A_LONE_SETTING))
    name, table = judged.name, scored(runs, judged)
    others = [*custom_metrics(runs), "train_acc", "ood_token_acc", "ood_acc"]
    grokking = grok_steps(curves).drop_duplicates("run_id") if curves is not None and len(curves) else None

    def row(group: pd.DataFrame) -> dict[str, Any]:
        cells, values = {}, by_seed(table.loc[group.index], judged)
        if "budget" in group:  # it differs by seed under a schedule that reacts to the run
            budgets = group["budget"]
            cells["budget"] = budgets.mean() if budgets.nunique() > 1 else budgets.max()
        cells["seeds"] = len(values)
        cells |= {each: by_seed(group, each).mean() for each in others if each in group and each != name}
        cells |= {name: values.mean(), f"{name}_sd": values.std(), f"{name}_median": values.median()}
        cells[f"{name}_low"], cells[f"{name}_high"] = mean_interval(values, judged, **interval)[1:3]
        cells |= outcome_counts(group)
        if grokking is not None:
            times = grok_times(grokking[grokking["run_id"].isin(group["run_id"])])
            cells["grokked"], cells["grok_step"] = times["grokked"], times["median"]
            cells["since_onset"], cells["earliest_grok_step"] = times["since_onset"], times["earliest"]
        return cells

    return for_each_group(runs, keys, row)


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
