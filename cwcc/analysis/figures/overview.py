"""The course of training at a glance: a row for each metric, and a column for each setting."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, Legend, mark
from cwcc.analysis.figures.curves import PAIRS, draw_mean, draw_seeds, finish_axes, shade_windows
from cwcc.analysis.labels import axis_name
from cwcc.analysis.settings import custom_metrics, named_groups
from cwcc.analysis.style import PALETTE, styled

METRICS = ("ood_loss", "ood_acc", "weight_norm_sq", "condensation")
_MOST_COLUMNS, _MOST_ROWS = 9, 8


def training_overview(curves: pd.DataFrame) -> Figure:
    """Draw loss, accuracy, weight norm, condensation and custom metrics by step, with each window shaded.

    `curves` comes from `load_metrics`. Of many settings, nine are drawn, and the title says so.
    """
    canvas.need_runs(curves, "metrics")
    settings = list(named_groups(curves))
    chosen = np.unique(np.linspace(0, len(settings) - 1, _MOST_COLUMNS).round().astype(int))
    measured = [name for name in (*METRICS, *custom_metrics(curves)) if curves[name].notna().any()]
    metrics = measured[:_MOST_ROWS]
    legend: Legend = {
        "mean over seeds (loss and accuracy: OOD)": mark(color=PALETTE[0], linestyle="-"),
        "one seed": mark(color=PALETTE[0], linestyle="-", linewidth=0.7, alpha=0.5),
        "training set": mark(color=GREY, linestyle="--", linewidth=1.1),
    }
    with styled():
        height = 1.4 * len(metrics) + 0.9
        figure = canvas.new_figure((min(3.0 * len(chosen) + 3.6, 11.0), height))
        figure.set_layout_engine("none")  # an automatic layout of so many panels takes seconds
        margins = {"left": 0.07, "right": 0.98, "bottom": 0.9 / height, "top": 0.94, "wspace": 0.25}
        grid = figure.subplots(len(metrics), len(chosen), sharey="row", squeeze=False, gridspec_kw=margins)
        for column, index in zip(grid.T, chosen, strict=True):
            name, rows = settings[index]
            column[0].set_title(canvas.panel_title(name, 130 // len(chosen)), size=8.5)
            column[-1].set_xlabel("Step")
            for ax, metric in zip(column, metrics, strict=True):
                ax.tick_params(labelbottom=ax is column[-1])
                shade_windows(ax, rows, legend)
                if metric in PAIRS:
                    draw_mean(ax, rows, PAIRS[metric][0], GREY, linestyle="--", linewidth=1.1)
                draw_seeds(ax, rows, metric, PALETTE[0])
                draw_mean(ax, rows, metric, PALETTE[0])
        for row, metric in zip(grid, metrics, strict=True):
            finish_axes(row, curves, metric, legend, ticks=2 if len(chosen) > 3 else 4)
            row[0].set_ylabel(
                canvas.literal(PAIRS[metric][1] if metric in PAIRS else axis_name(metric)), size=9
            )
        if len(chosen) < len(settings):
            figure.suptitle(f"{len(chosen)} of the {len(settings)} settings", y=1.06)
        canvas.note_left_out(curves, legend)
        columns = 6 if len(chosen) > 1 else 3
        figure.legend(legend.values(), legend, loc="lower center", ncols=columns)
    return figure
