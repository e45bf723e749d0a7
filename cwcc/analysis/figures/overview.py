"""The course of training at a glance: a row for each metric, and a column for each setting."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.curves import draw_setting
from cwcc.analysis.labels import describe, short_name
from cwcc.analysis.metric import metric_of
from cwcc.analysis.settings import custom_metrics, named_groups
from cwcc.analysis.style import styled


@styled()
def training_overview(curves: pd.DataFrame) -> Figure:
    """Draw loss, accuracy, weight norm, condensation and custom metrics by step, for up to nine settings."""
    parts = list(named_groups(curves))
    shown = [parts[index] for index in np.unique(np.linspace(0, len(parts) - 1, 9, dtype=int))]
    wanted = ["ood_loss", "ood_acc", "weight_norm_sq", "condensation", *custom_metrics(curves)]
    metrics = [name for name in wanted if curves[name].count()][:7]
    axes = canvas.make_axes(None, len(metrics) * len(shown), (min(3, 10.5 / len(shown)), 1.4), len(shown))
    for row, metric in zip(np.array(axes).reshape(-1, len(shown)), metrics, strict=True):
        for ax, (settings, rows) in zip(row, shown, strict=True):
            ax.sharey(row[0])
            draw_setting(ax, rows, metric_of(metric))
            ax.locator_params("x", nbins=2)
            ax.set(xlabel="Step", ylabel=canvas.literal(short_name(metric)))
            ax.label_outer()
            if metric == metrics[0]:
                ax.set_title(canvas.literal(describe(settings, "\n"), 140 // len(shown)), size=8)
    title = f"{len(shown)} of {len(parts)} settings\n{canvas.seeds_text(curves, list(settings))}"
    return canvas.finish(axes, curves, settings, True, title)
