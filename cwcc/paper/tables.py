"""The paper's tables, by their numbers there: a row for each setting, with its seeds and intervals.

`paper=True` adds the paper's values as `paper_…` columns. Given an `ax`, the table is drawn in it too.
Interval options are those of `estimate`, and for Table 1 those of `share_reasoning`.
"""

from typing import Any

import pandas as pd

from cwcc.analysis.export import as_text
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds
from cwcc.analysis.settings import essential, identify
from cwcc.analysis.statistics import estimate, final_with_early, share_reasoning
from cwcc.paper.values import stated_in


def _estimates(runs: pd.DataFrame, by: list[str], columns: list[str], **interval: Any) -> pd.DataFrame:
    """Return the settings and these `columns` of `estimate`. Every statistic with this `by` has its order."""
    return estimate(runs, by=by, **interval)[[*by, *essential(*identify(runs, by), given=by), *columns]]


def _finish(table: pd.DataFrame, ax: Any, experiment: str, paper: bool, **metrics: str) -> pd.DataFrame:
    """Add the paper's values of `metrics`, by column, and draw the table if there is an `ax`."""
    if not table[UNFINISHED].any():
        del table[UNFINISHED]
    stated = stated_in(experiment, paper)
    if stated:
        for column, metric in metrics.items():
            values = [stated(row, metric) for row in table.to_dict("records")]
            table[f"paper_{column}"] = pd.Series([value and value.value for value in values], dtype=float)
    if "paper_share" in table:
        table["paper_share"] /= 12  # the paper counts its seeds
    if ax is not None:
        from cwcc.analysis.figures.canvas import literal, make_axes

        make_axes(ax, 1, (0, 0))[0].set_axis_off()
        cells = as_text(table).map(literal)
        drawn = ax.table(cells.to_numpy(), colLabels=list(cells), loc="center", edges="horizontal")
        drawn.auto_set_column_width(range(cells.shape[1]))
    return table


def table_1(
    runs: pd.DataFrame,
    ax: Any = None,
    *,
    paper: bool = False,
    thresholds: Thresholds | None = None,
    confidence: float = 0.95,
    method: str = "exact",
) -> pd.DataFrame:
    """Return the share of seeds that reason, and OOD accuracy, by initial scale, from `basin` (E8)."""
    by = ["model.gamma"]
    shares = share_reasoning(runs, thresholds, by=by, confidence=confidence, method=method)
    table = _estimates(runs, by, []).join(shares[["seeds", "reasoning", "share", "low", "high"]])
    for statistic in ("mean", "median"):
        table[statistic] = estimate(runs, statistic=statistic, by=by)[statistic]
    table = table.join(shares[["diverged", UNFINISHED]])
    return _finish(table, ax, "basin", paper, share="reasoning", mean="ood_acc", median="ood_acc_median")


def table_2(runs: pd.DataFrame, ax: Any = None, *, paper: bool = False, **interval: Any) -> pd.DataFrame:
    """Return the final OOD accuracy by optimizer and schedule, from the `optimizers` preset (E11)."""
    columns = ["seeds", "mean", "sd", "low", "high", "diverged", UNFINISHED]
    table = _estimates(runs, ["optimizer.kind", "arm"], columns, **interval)
    return _finish(table, ax, "optimizers", paper, mean="ood_acc")


def table_3(
    curves: pd.DataFrame,
    ax: Any = None,
    *,
    paper: bool = False,
    thresholds: Thresholds | None = None,
    **interval: Any,
) -> pd.DataFrame:
    """Return early condensation, final OOD accuracy and outcomes by strength, from `condensation` (E3).

    The frame comes from `load_metrics` or `with_early_diagnostics`.
    """
    by, runs = ["schedule.strength"], final_with_early(curves)
    table = _estimates(runs, by, ["seeds"])
    table["condensation"] = estimate(runs, "early_condensation", by=by)["mean"]
    table[["ood_acc", "low", "high"]] = estimate(runs, by=by, **interval)[["mean", "low", "high"]]
    table = table.join(share_reasoning(runs, thresholds, by=by)[[*OUTCOMES, UNFINISHED]])
    return _finish(table, ax, "condensation", paper, condensation="early_condensation", ood_acc="ood_acc")
