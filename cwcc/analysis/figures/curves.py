"""Training curves, with the steps of decay and of an intervention shaded."""

import json
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from cwcc.analysis.columns import decay_spans
from cwcc.analysis.figures import canvas
from cwcc.analysis.labels import axis_name, describe, short_name
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import ended, statuses, worst_score
from cwcc.analysis.settings import custom_metrics, named_groups, require
from cwcc.analysis.style import PALETTE, styled
from cwcc.errors import InputError


def _decay_spans(rows: pd.DataFrame) -> list[tuple[int, int]]:
    run = rows.iloc[0]
    schedule = run.dropna().filter(like="schedule.").rename(lambda key: key.split(".")[1]).to_dict()
    if "points" in schedule:
        schedule["points"] = json.loads(schedule["points"])
    try:
        return decay_spans(schedule, int(run["steps"])) if schedule else []
    except InputError:  # a schedule that reacts to the run: it may close early, at an evaluation
        closed = rows["step"][(rows["step"] > run["onset"]) & (rows["lambda"] == 0)]
        return [(run["onset"], min([run["onset"] + schedule["width"], *closed]))] if run["onset"] >= 0 else []


def _mean_curve(rows: pd.DataFrame, metric: Metric) -> pd.Series:
    """Return the mean by step of the seeds that ended. Once it has diverged, a seed has the worst score."""
    seeds = ended(rows).pivot_table(metric.name, "seed", "step")
    return seeds.fillna(worst_score(seeds, metric)).mean()


def _draw_setting(ax: Axes, rows: pd.DataFrame, metric: Metric, name: str = "", colour: Any = None) -> None:
    """Draw one setting's seeds, their mean and its windows. Give a `name` and `colour` if `ax` is shared."""
    runs, tone = rows.drop_duplicates("seed"), colour or PALETTE[0]
    spans = {span for _, run in rows.groupby("seed") for span in _decay_spans(run)}
    for span in spans - {(0, rows["step"].max())} if colour else spans:  # that would tint the others too
        ax.axvspan(*span, color=colour or PALETTE[4], alpha=0.16 / len(spans) ** 0.5, lw=0, label="decay on")
    interventions = runs.reindex(columns=["intervention.start", "intervention.width"]).dropna()
    for start, width in interventions[:1].values:
        shade = colour or PALETTE[3]
        ax.axvspan(start, start + width, color=shade, alpha=0.16, hatch="////", label="intervention on")
    # The last row of a diverged run scores weights that are not numbers.
    last = rows["step"] == rows.groupby("seed")["step"].transform("max")
    rows = rows[~last | (statuses(rows) != "diverged")].sort_values("step")
    training = metric.name.replace("ood_", "train_")
    if training != metric.name and training in rows:
        curve = _mean_curve(rows, metric_of(training))
        ax.plot(curve, "--", color=colour or canvas.GREY, lw=1.1, label="training set")
    for _, run in rows.dropna(subset=metric.name).groupby("seed"):
        ax.plot(run["step"], run[metric.name], color=tone, linewidth=0.7, alpha=0.45, label="one seed")
    ax.plot(_mean_curve(rows, metric), color=tone, label=name or "mean")
    canvas.draw_accuracy_axis(ax, rows, metric.name)
    if metric.name.endswith("_loss") and rows[metric.name].max() > 0:
        ax.set_yscale("log")
    ax.margins(x=0)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.locator_params("x", nbins=4)


@styled()
def training_curves(
    curves: pd.DataFrame, ax: canvas.Target = None, *, metric: str | Metric | None = None
) -> Figure:
    """Draw `metric` by step from the frame of `load_metrics`, and return the figure.

    Each arm and setting has a panel with its window shaded, or a colour if `ax` is a single axes. An OOD
    metric is drawn with its counterpart on the training set. The default is the task's own metric.
    """
    require(curves, "step")
    judged = metric_of(metric, curves)
    canvas.need_runs(curves, "metrics")
    parts = list(named_groups(curves))
    named, panels = list(parts[0][0]), 1 if isinstance(ax, Axes) else len(parts)
    axes = canvas.make_axes(ax, panels, (5.6, 3.0) if panels == 1 else (2.8, 2.1))
    palette = canvas.colours([describe(settings) for settings, _ in parts])
    for index, (settings, rows) in enumerate(parts):
        each, name = axes[index % panels], describe(settings)
        if panels < len(parts):
            _draw_setting(each, rows, judged, name, palette[name])
        else:
            if ax is None:
                each.sharey(axes[0])
            _draw_setting(each, rows, judged)
            each.set_title(canvas.literal(name, 32), size=9)
        each.set(xlabel="Step", ylabel=axis_name(judged.name))
    return canvas.finish(axes, curves, named, ax is None, canvas.seeds_text(curves, named))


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
            _draw_setting(ax, rows, metric_of(metric))
            ax.locator_params("x", nbins=2)
            ax.set(xlabel="Step", ylabel=canvas.literal(short_name(metric)))
            ax.label_outer()
            if metric == metrics[0]:
                ax.set_title(canvas.literal(describe(settings, "\n"), 140 // len(shown)), size=8)
    title = f"{len(shown)} of {len(parts)} settings\n{canvas.seeds_text(curves, list(settings))}"
    return canvas.finish(axes, curves, settings, True, title)
