"""The summary of a sweep: a row for each arm and setting, as a frame and as people read it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import interval
from cwcc.analysis.labels import MISSING, count, short_name, value_text
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds, classify
from cwcc.analysis.settings import codes, essential, identify, in_order, require, varying
from cwcc.analysis.statistics import GROKKED, one_row_a_run, time_to_grok

_WINDOW = ("schedule.start", "schedule.width", "schedule.strength")


def summary_table(
    runs: pd.DataFrame,
    curves: pd.DataFrame | None = None,
    thresholds: Thresholds | None = None,
    *,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """A row for each arm and setting: mean accuracies over the `seeds` that finished, and outcome counts.

    Given the runs' `curves`, it adds how many `grokked`, their median `grok_step`, and `since_onset`.
    """
    require(runs, "train_acc", "ood_acc")
    runs, keys = identify(classify(runs, thresholds))
    one_row_a_run(runs, keys)
    runs = in_order(runs, keys)
    group = codes(runs, keys)
    table = runs.loc[~group.duplicated(), [*keys, *(["budget"] if "budget" in runs else [])]]
    table = table.reset_index(drop=True)
    if "budget" in runs:  # a triggered schedule's differs by seed
        budgets = runs["budget"].groupby(group)
        table["budget"] = budgets.mean().where(budgets.nunique() > 1, budgets.first())
    ended = ~runs["outcome"].isin(["diverged", UNFINISHED])
    table["seeds"] = ended.groupby(group).sum()
    for metric in ("train_acc", "ood_token_acc", "ood_acc"):
        if metric in runs:
            table[metric] = runs[metric].where(ended).groupby(group).mean()
    accuracy = runs["ood_acc"].where(ended).groupby(group)
    table["ood_acc_sd"], table["ood_acc_median"] = accuracy.std(), accuracy.median()
    ends = [interval(values.dropna(), confidence=confidence, bounds=(0, 1))[1:3] for _, values in accuracy]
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


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """`summary_table` as people read it, with only the settings that tell its rows apart."""
    keys = [name for name in table.columns[: table.columns.get_loc("seeds")] if name != "budget"]
    shown = essential(table, keys)
    # An arm called `late` does not say how late, nor a strength that follows from a budget how wide.
    shown += varying(table.dropna(subset=[key for key in _WINDOW if key in keys]), _WINDOW)
    columns: dict[str, Any] = {
        short_name(key): [value_text(value, key) for value in table[key]] for key in keys if key in shown
    }
    if "budget" in table:
        columns["budget"] = table["budget"]
    columns["seeds"] = table["seeds"]
    for metric in ("train_acc", "ood_token_acc", "ood_acc"):
        if metric in table:
            columns[short_name(metric)] = table[metric]
    columns["sd"] = table["ood_acc_sd"]
    ends = zip(table["ood_acc_low"], table["ood_acc_high"], strict=True)
    columns["95% interval"] = [
        MISSING if math.isnan(low) else f"[{low:.2f}, {high:.2f}]" for low, high in ends
    ]
    total = table["seeds"] + table["diverged"]
    share = "grokked" if "grokked" in table else "reasoning"
    columns[share] = [f"{some}/{of}" if of else MISSING for some, of in zip(table[share], total, strict=True)]
    if "grokked" in table:
        columns[f"step at {GROKKED}"] = list(map(_step_text, table["grok_step"], table["earliest_grok_step"]))
        columns["since onset"] = list(map(_step_text, table["since_onset"]))
    columns["diverged"] = table["diverged"]
    if table[UNFINISHED].any():
        columns[UNFINISHED] = table[UNFINISHED]
    return pd.DataFrame(columns)


def footnotes(table: pd.DataFrame) -> list[str]:
    notes = [
        "Accuracies are means over seeds at the last step. The interval allows for outcomes no seed showed."
    ]
    if "ood_token_acc" in table:
        notes.append("OOD acc is exact match of the whole answer.")
    if "grokked" in table:
        notes.append(f"Steps at {GROKKED} are medians; a seed that never reaches it counts as the slowest.")
    if diverged := int(table["diverged"].sum()):
        notes.append(f"{count(diverged, 'run')} diverged: left out of the means and of `seeds`.")
    if unfinished := int(table[UNFINISHED].sum()):
        notes.append(f"{count(unfinished, 'run')} did not finish: left out of the means and of `seeds`.")
    return notes


def summarise(*sweep: Any) -> str:
    """Call `cwcc.paper.report.summarise`, to which this has moved."""
    return __import__("importlib").import_module("cwcc.paper.report").summarise(*sweep)
