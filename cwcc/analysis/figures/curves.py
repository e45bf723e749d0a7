"""Training curves, with the steps of decay and of an intervention shaded."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cwcc.analysis.columns import decay_spans
from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, INK, Target, add_key
from cwcc.analysis.labels import axis_name, describe, seed_counts
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import statuses
from cwcc.analysis.settings import named_groups, require
from cwcc.analysis.style import PALETTE, styled
from cwcc.errors import InputError

# An OOD metric's counterpart on the training set, and the name of the two.
PAIRS = {"ood_acc": ("train_acc", "Accuracy"), "ood_loss": ("train_loss", "Loss")}
_SEED: dict[str, Any] = {"linewidth": 0.7, "alpha": 0.45}


def _decay_spans(run: pd.Series) -> list[tuple[int, int]]:
    schedule = run.dropna().filter(like="schedule.").rename(lambda key: key.split(".")[1]).to_dict()
    if "kind" not in schedule or "steps" not in run:
        return []
    if "points" in schedule:
        schedule["points"] = json.loads(schedule["points"])
    try:
        return decay_spans(schedule, int(run["steps"]))
    except InputError:  # a schedule that reacts to the run: its frame has the onset that it chose
        onset = run.get("onset")
        return [] if pd.isna(onset) else [(onset, onset + schedule["width"])]


def _intervention_spans(run: pd.Series) -> list[tuple[int, int]]:
    start = run.get("intervention.start")
    return [] if pd.isna(start) else [(start, start + run["intervention.width"])]


def _shade_windows(ax: Axes, rows: pd.DataFrame, colour: Any) -> None:
    """Shade the steps of decay, and hatch those of an intervention, more darkly the more seeds share them."""
    runs = [run for _, run in rows.drop_duplicates("seed").iterrows()]
    for label, spans, own_colour, hatch in (
        ("decay on", _decay_spans, PALETTE[4], None),
        ("intervention on", _intervention_spans, PALETTE[3], "////"),
    ):
        for span, number in Counter(span for run in runs for span in spans(run)).items():
            if not colour or span != (0, runs[0]["steps"]):  # that would tint all the other settings
                alpha = 0.16 * number / len(runs)
                ax.axvspan(*span, color=colour or own_colour, alpha=alpha, hatch=hatch, lw=0, label=label)


def _mean_curve(rows: pd.DataFrame, metric: str | Metric) -> pd.Series:
    """Return the mean by step of the seeds that ended. Once it has diverged, a seed has the worst score."""
    name, sign, *_ = metric_of(metric)
    seeds = canvas.ended(rows).pivot_table(name, "seed", "step")
    return seeds.fillna(0 if name.endswith("acc") else sign * (sign * seeds).min()).mean()


def draw_setting(ax: Axes, rows: pd.DataFrame, metric: str | Metric, colour: Any = None) -> None:
    """Draw one setting's seeds, their mean and its windows. Give a `colour` if `ax` shows other settings."""
    name, tone = metric_of(metric).name, colour or PALETTE[0]
    _shade_windows(ax, rows, colour)
    # The last row of a diverged run scores weights that are not numbers.
    last = (statuses(rows) == "diverged") & (rows["step"] == rows.groupby("seed")["step"].transform("max"))
    for step in rows["step"][last]:
        ax.plot(step, 0.03, color=INK, transform=ax.get_xaxis_transform(), **canvas.CROSS)
    rows = rows[~last].sort_values("step")
    if name in PAIRS and PAIRS[name][0] in rows:
        ax.plot(_mean_curve(rows, PAIRS[name][0]), "--", color=colour or GREY, linewidth=1.1)
    if name == "ood_acc" and not colour and rows.filter(["ood_token_acc"]).count().any():
        ax.plot(_mean_curve(rows, "ood_token_acc"), color=PALETTE[2], linewidth=1.1, label="OOD, by token")
    for _, run in rows.dropna(subset=name).groupby("seed"):
        ax.plot(run["step"], run[name], color=tone, **_SEED)
    ax.plot(_mean_curve(rows, metric), color=tone)


def scale_axes(ax: Axes, curves: pd.DataFrame, metric: str, ticks: int) -> None:
    """Give `ax` the scale for `metric`, and about so many `ticks` along the steps."""
    canvas.draw_accuracy_axis(ax, curves, metric)
    if metric.endswith("_loss") and np.any(curves[metric] > 0):
        ax.set_yscale("log")
    ax.set_xlim(0, max(1, curves.get("steps", curves["step"]).max()))
    ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def explain_seeds(ax: Axes, parts: list[tuple[dict, pd.DataFrame]], held_out: bool, colour: Any) -> None:
    """Say in the legend what the thick and the thin lines of the settings `parts` are."""
    counts = [canvas.ended(rows)["seed"].nunique() for _, rows in parts]
    add_key(ax, f"{'OOD, ' if held_out else ''}mean of {seed_counts(counts)}", colour)
    add_key(ax, "one seed", colour, **_SEED)
    if held_out:
        add_key(ax, "training", GREY, linestyle="--", linewidth=1.1)


@styled()
def training_curves(curves: pd.DataFrame, ax: Target = None, *, metric: str | Metric | None = None) -> Figure:
    """Draw `metric` by step from the frame of `load_metrics`, and return the figure.

    Each arm and setting has a panel with its window shaded, or a colour if `ax` is a single axes. An OOD
    metric is drawn with its counterpart on the training set. The default is the task's own metric.
    """
    require(curves, "step")
    name = metric_of(metric, curves).name
    canvas.need_runs(curves, "metrics")
    parts = list(named_groups(curves))
    named, overlay = list(parts[0][0]), isinstance(ax, Axes) and len(parts) > 1
    panels = 1 if overlay else len(parts)
    axes = canvas.make_axes(ax, panels, (5.6, 3.0) if panels == 1 else (2.7, 1.9), apart=named)
    explain_seeds(axes[0], parts, name in PAIRS, INK if overlay else PALETTE[0])
    for index, (settings, rows) in enumerate(parts):
        if overlay:
            colour = canvas.colours(len(parts))[index]
            add_key(axes[0], describe(settings), colour)
            draw_setting(axes[0], rows, metric or name, colour)
        else:
            draw_setting(axes[index], rows, metric or name)
            axes[index].set_title(canvas.panel_title(settings), size=9)
    for each in axes:
        if ax is None and each is not axes[0]:
            each.sharey(axes[0])
        scale_axes(each, curves, name, 5 if panels == 1 else 3)
    canvas.label_outer(axes, "Step", PAIRS[name][1] if name in PAIRS else axis_name(name))
    canvas.draw_legend(axes, curves, ax is None)
    return canvas.finish(axes, curves, named, ax is None)
