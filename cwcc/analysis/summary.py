"""The summary of a sweep: a row for each arm and setting, as a frame and as people read it."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS, IntervalOptions
from cwcc.analysis.labels import MISSING, count, describe, seed_counts, short_name, value_text
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds, classify, main_metric
from cwcc.analysis.settings import (
    TREATMENTS,
    codes,
    custom_metrics,
    essential,
    groups,
    identify,
    in_order,
    named_groups,
    require,
    untreated,
    varying,
)
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import GROKKED, by_seed, mean_interval, one_row_a_run, time_to_grok

_MOST_SEEDS_SHOWN = 6


def summary_table(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    thresholds: Thresholds | None = None,
    **interval: Unpack[IntervalOptions],
) -> pd.DataFrame:
    """Return a row for each arm and setting of `runs`, with mean accuracies and counts of outcomes.

    Only the `seeds` that finished are averaged, custom metrics too.
    Given the runs' `curves`, it adds how many `grokked`, their
    median `grok_step`, and `since_onset`. `thresholds` decide the outcomes. `confidence`, `method` and
    `bounds` are as for `estimate`.
    """
    require(runs, "train_acc", "ood_acc")
    runs, keys = identify(classify(runs, thresholds))
    one_row_a_run(runs, keys)
    runs = in_order(runs, keys)
    group = codes(runs, keys)
    table = runs.loc[~group.duplicated(), [*keys, *(["budget"] if "budget" in runs else [])]]
    table = table.reset_index(drop=True)
    if "budget" in runs:  # it differs by seed under a schedule that reacts to the run
        budgets = runs["budget"].groupby(group)
        table["budget"] = budgets.mean().where(budgets.nunique() > 1, budgets.first())
    ended = ~runs["outcome"].isin(["diverged", UNFINISHED])
    table["seeds"] = ended.groupby(group).sum()
    for metric in (*custom_metrics(runs), "train_acc", "ood_token_acc", "ood_acc"):
        if metric in runs:
            table[metric] = runs[metric].where(ended).groupby(group).mean()
    accuracy = runs["ood_acc"].where(ended).groupby(group)
    table["ood_acc_sd"], table["ood_acc_median"] = accuracy.std(), accuracy.median()
    ends = [mean_interval(values.dropna(), "ood_acc", **interval)[1:3] for _, values in accuracy]
    table[["ood_acc_low", "ood_acc_high"]] = np.reshape(ends, (-1, 2))
    for outcome in (*OUTCOMES, UNFINISHED):
        table[outcome] = (runs["outcome"] == outcome).groupby(group).sum()
    if curves is not None and len(curves):
        rows = curves.merge(runs[["run_id"]].assign(_group=group), on="run_id")
        times = time_to_grok(rows.drop(columns="arm", errors="ignore"), by="_group").set_index("_group")
        table["grokked"] = times["grokked"].reindex(table.index, fill_value=0)
        table["grok_step"], table["since_onset"] = times["median"], times["since_onset"]
        table["earliest_grok_step"] = times["earliest"]
    return table


def _step_text(median: float, earliest: float = math.inf) -> str:
    if median != math.inf:
        return value_text(median)
    return "never" if earliest == math.inf else f"never (best {value_text(earliest)})"


def seed_columns(runs: pd.DataFrame, stated: Stated | None = None) -> pd.DataFrame:
    """Return OOD accuracies to print beside `summary_table`, row for row.

    There is a column for each seed, if there are two to six, and one for the values that `stated` gives.
    """
    settings = [rows for _, rows in groups(*identify(runs))]
    table = pd.DataFrame(index=range(len(settings)))
    if 1 < len(seeds := sorted(runs["seed"].unique())) <= _MOST_SEEDS_SHOWN:
        values = np.array([by_seed(rows, "ood_acc").reindex(seeds) for rows in settings])
        table[[f"seed {seed}" for seed in seeds]] = values
    if stated and any(found := [stated(rows.iloc[0], "ood_acc") for rows in settings]):
        table["paper"] = [value.text(3) if value else MISSING for value in found]
    return table


def readable(table: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return `summary_table` as people read it, with the columns of `beside` after the OOD accuracy."""
    keys = [name for name in table.columns[: table.columns.get_loc("seeds")] if name != "budget"]
    shown = essential(table, keys)
    # An arm called `late` does not say how late, nor a strength that follows from a budget how wide.
    for part in TREATMENTS:
        window = [key for key in keys if key in (f"{part}.start", f"{part}.width", f"{part}.strength")]
        shown += varying(table.dropna(subset=window), window)
    columns: dict[str, Any] = {
        short_name(key): [value_text(value, key) for value in table[key]] for key in keys if key in shown
    }
    if "budget" in table:
        columns["budget"] = table["budget"]
    columns |= {short_name(metric): means for metric, means in table.loc[:, "seeds":"ood_acc"].items()}
    columns |= {} if beside is None else dict(beside.items())
    if (supported := table["seeds"] >= ENOUGH_SEEDS).any():
        ends = zip(table["ood_acc_low"], table["ood_acc_high"], supported, strict=True)
        columns["sd"] = table["ood_acc_sd"]
        columns["95% interval"] = [
            f"[{low:.2f}, {high:.2f}]" if show else MISSING for low, high, show in ends
        ]
    total = table["seeds"] + table["diverged"]
    share = "grokked" if "grokked" in table else "reasoning"
    columns[share] = [f"{some}/{of}" if of else MISSING for some, of in zip(table[share], total, strict=True)]
    if "grokked" in table:
        columns[f"step at {GROKKED}"] = list(map(_step_text, table["grok_step"], table["earliest_grok_step"]))
        columns["since onset"] = list(map(_step_text, table["since_onset"]))
    columns |= {name: table[name] for name in ("diverged", UNFINISHED) if table[name].any()}
    return pd.DataFrame(columns)


def footnotes(table: pd.DataFrame) -> list[str]:
    """Return the sentences that explain the columns of `readable(table)`."""
    notes = ["Accuracies are means over seeds at the last step. OOD accuracy is on held-out examples."]
    if (table["seeds"] >= ENOUGH_SEEDS).any():
        notes.append("The interval is for the mean. It is wide, because a further seed could end anywhere.")
    if "ood_token_acc" in table:
        notes.append("OOD acc needs the whole answer right. Token acc also counts each answer's end token.")
    if "grokked" in table:
        notes.append(f"Steps at {GROKKED} are medians; a seed that never reaches it counts as the slowest.")
    if diverged := int(table["diverged"].sum()):
        notes.append(f"{count(diverged, 'run')} diverged: left out of the means and of `seeds`.")
    if unfinished := int(table[UNFINISHED].sum()):
        notes.append(f"{count(unfinished, 'run')} did not finish: left out of the means and of `seeds`.")
    return notes


def headline(runs: pd.DataFrame) -> str:
    """Return one plain sentence on how the final OOD accuracy of `runs` depends on their settings."""
    metric, counts = main_metric(runs), set()
    baselines, others = list[tuple[float, str]](), list[tuple[float, str]]()
    for settings, rows in named_groups(runs):
        if len(values := by_seed(rows, metric)):
            (baselines if untreated(rows).all() else others).append((values.mean(), describe(settings)))
            counts.add(len(values))
    if not counts:
        return "No run has reached its last step."
    if len(baselines) != 1 or not others:
        baselines, others = [], baselines + others
    (low, worst), (high, best) = min(others), max(others)
    if f"{low:.2f}" == f"{high:.2f}":
        result = f"is {low:.2f}" + (" in every setting" if len(others) > 1 else f" ({best})" * bool(best))
    else:
        result = f"ranges from {low:.2f} ({worst}) to {high:.2f} ({best})"
    against = "".join(f", against {mean:.2f} for the baseline ({name})" for mean, name in baselines)
    what = "accuracy" if metric == "ood_acc" else "token accuracy"
    seeds = "With one seed" if counts == {1} else f"Averaged over {seed_counts(list(counts))}"
    return f"{seeds}, the final {what} on held-out (OOD) examples {result}{against}."
