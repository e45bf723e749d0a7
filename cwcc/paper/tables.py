"""The paper's tables, by their numbers there: a row for each setting, with its seeds and intervals.

`paper=True` adds the paper's values as `paper_…` columns. Given an `ax`, the table is drawn in it too.
Interval options are those of `estimate`, and for Table 1 those of `share_reasoning`.
"""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd

from cwcc.analysis.export import as_text
from cwcc.analysis.outcomes import OUTCOMES, UNFINISHED, Thresholds
from cwcc.analysis.settings import essential, identify
from cwcc.analysis.statistics import estimate, final_with_early, share_reasoning
from cwcc.errors import InputError
from cwcc.paper.values import stated

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _estimates(runs: pd.DataFrame, by: list[str], columns: list[str], **interval: Any) -> pd.DataFrame:
    """Return the settings and these `columns` of `estimate`. Every statistic with this `by` has its order."""
    if runs.empty:
        raise InputError("the frame has no runs to tabulate")
    table = estimate(runs, by=by, **interval)
    return table[[*by, *essential(*identify(runs, by), given=by), *columns]]


def _paper_columns(table: pd.DataFrame, experiment: str, **metrics: str) -> pd.DataFrame:
    for column, metric in metrics.items():
        values = [stated(experiment, row, metric) for row in table.to_dict("records")]
        table[f"paper_{column}"] = [value.value if value else math.nan for value in values]
    return table


def _finish(table: pd.DataFrame, ax: "Axes | None") -> pd.DataFrame:
    if not table[UNFINISHED].any():
        table = table.drop(columns=UNFINISHED)
    if ax is not None:
        from cwcc.analysis.figures.canvas import literal, make_axes

        cells = as_text(table).map(literal).rename(columns=literal)
        (ax,) = make_axes(ax, 1, (0, 0))  # refuses what is no axes
        ax.set_axis_off()
        drawn = ax.table(cells.to_numpy().tolist(), colLabels=list(cells), loc="center", edges="horizontal")
        drawn.scale(1, 1.5)
        drawn.auto_set_column_width(range(cells.shape[1]))
    return table


def table_1(
    runs: pd.DataFrame,
    ax: "Axes | None" = None,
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
    if paper:
        table = _paper_columns(table, "basin", share="reasoning", mean="ood_acc", median="ood_acc_median")
        table["paper_share"] /= 12
    return _finish(table, ax)


def table_2(
    runs: pd.DataFrame, ax: "Axes | None" = None, *, paper: bool = False, **interval: Any
) -> pd.DataFrame:
    """Return the final OOD accuracy by optimizer and schedule, from the `optimizers` preset (E11)."""
    columns = ["seeds", "mean", "sd", "low", "high", "diverged", UNFINISHED]
    table = _estimates(runs, ["optimizer.kind", "arm"], columns, **interval)
    return _finish(_paper_columns(table, "optimizers", mean="ood_acc") if paper else table, ax)


def table_3(
    curves: pd.DataFrame,
    ax: "Axes | None" = None,
    *,
    paper: bool = False,
    thresholds: Thresholds | None = None,
    **interval: Any,
) -> pd.DataFrame:
    """Return early condensation, final OOD accuracy and outcomes by strength, from `condensation` (E3).

    The frame comes from `load_metrics` or `with_early_diagnostics`.
    """
    by, runs = ["schedule.strength"], final_with_early(curves)
    table = _estimates(runs, by, ["seeds", "mean", "low", "high"], **interval).rename(
        columns={"mean": "ood_acc"}
    )
    table.insert(len(table.columns) - 3, "condensation", estimate(runs, "early_condensation", by=by)["mean"])
    table = table.join(share_reasoning(runs, thresholds, by=by)[[*OUTCOMES, UNFINISHED]])
    if paper:
        table = _paper_columns(table, "condensation", condensation="early_condensation", ood_acc="ood_acc")
    return _finish(table, ax)
