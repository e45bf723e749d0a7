"""The course of training at a glance: a row for each metric, and a column for each setting."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.curves import PAIRS, draw_setting, explain_seeds, scale_axes
from cwcc.analysis.labels import axis_name
from cwcc.analysis.settings import custom_metrics, named_groups
from cwcc.analysis.style import PALETTE, styled

METRICS = ("ood_loss", "ood_acc", "weight_norm_sq", "condensation")
_MOST_COLUMNS, _MOST_ROWS = 9, 8


@styled()
def training_overview(curves: pd.DataFrame) -> Figure:
    """Draw loss, accuracy, weight norm, condensation and custom metrics by step, with each window shaded.

    `curves` comes from `load_metrics`. Of many settings, nine are drawn, and the title says so.
    """
    canvas.need_runs(curves, "metrics")
    settings = list(named_groups(curves))
    shown = [settings[i] for i in np.unique(np.linspace(0, len(settings) - 1, _MOST_COLUMNS, dtype=int))]
    metrics = [name for name in (*METRICS, *custom_metrics(curves)) if curves[name].count()][:_MOST_ROWS]
    figure = canvas.new_figure((min(3.0 * len(shown) + 4, 12), 1.4 * len(metrics) + 0.9))
    figure.set_layout_engine("none")  # an automatic layout of so many panels takes seconds
    margins = {
        "left": 0.07,
        "right": 1 - 2 / figure.get_figwidth(),
        "bottom": 0.14,
        "top": 0.92,
        "wspace": 0.3,
    }
    grid = figure.subplots(
        len(metrics), len(shown), sharex="col", sharey="row", squeeze=False, gridspec_kw=margins
    )
    explain_seeds(grid[0, 0], shown, True, PALETTE[0])
    for row, metric in zip(grid, metrics, strict=True):
        row[0].set_ylabel(canvas.literal(PAIRS[metric][1] if metric in PAIRS else axis_name(metric)), size=9)
        for ax, (name, rows) in zip(row, shown, strict=True):
            draw_setting(ax, rows, metric)
            scale_axes(ax, curves, metric, 2 if len(shown) > 3 else 4)
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
            if metric == metrics[0]:
                ax.set_title(canvas.panel_title(name, 130 // len(shown)), size=8.5)
    for ax in grid[-1]:
        ax.set_xlabel("Step")
    if len(shown) < len(settings):
        figure.suptitle(f"{len(shown)} of the {len(settings)} settings", y=1.04)
    canvas.draw_legend(figure.axes, curves, True)
    return canvas.finish(figure.axes, curves, settings[0][0], True)
