"""Training curves, with the steps of decay and of an intervention shaded."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from cwcc.analysis.columns import decay_spans
from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, INK, Legend, Target, mark
from cwcc.analysis.labels import axis_name, describe, seed_counts
from cwcc.analysis.outcomes import finished, statuses
from cwcc.analysis.settings import named_groups, require
from cwcc.analysis.style import PALETTE, styled
from cwcc.errors import InputError

# A label, and a point (step, value) or with no step a level.
Marks = dict[str, tuple[int | None, float]]

# An OOD metric's counterpart on the training set, and the name of the two.
PAIRS = {"ood_acc": ("train_acc", "Accuracy"), "ood_loss": ("train_loss", "Loss")}
_SHADE: dict[str, Any] = {"alpha": 0.16, "linewidth": 0, "zorder": 0}


def _spans(row: pd.Series) -> list[tuple[int, int]]:
    if "schedule.kind" not in row or "steps" not in row:
        return []
    schedule = {
        name.split(".")[1]: value for name, value in row.dropna().items() if name.startswith("schedule.")
    }
    if "points" in schedule:
        schedule["points"] = json.loads(schedule["points"])
    try:
        return decay_spans(schedule, int(row["steps"]))
    except InputError:  # a schedule that reacts to the run: its frame has the window that it chose
        if pd.isna(onset := row.get("onset")) or "budget" not in row:
            return []
        return [(int(onset), int(onset) + round(row["budget"] / row["schedule.strength"]))]


def _intervention_spans(row: pd.Series) -> list[tuple[int, int]]:
    if pd.isna(start := row.get("intervention.start")):
        return []
    return [(int(start), int(start + row["intervention.width"]))]


def shade_windows(ax: Axes, rows: pd.DataFrame, legend: Legend, colour: Any = None) -> None:
    """Shade the steps of decay, and hatch those of an intervention. Give a `colour` if `ax` is shared."""
    runs = rows.drop_duplicates("seed")  # a schedule that reacts to the run differs by seed
    kinds = (
        ("decay on", _spans, PALETTE[4], None),
        ("intervention on", _intervention_spans, PALETTE[3], "////"),
    )
    for label, spans, own_colour, hatch in kinds:
        look: dict[str, Any] = {**_SHADE, "hatch": hatch}
        for span, number in Counter(span for _, run in runs.iterrows() for span in spans(run)).items():
            if colour is None or span != (0, rows["steps"].iloc[0]):  # that would tint all the others
                alpha = 1 - (1 - look["alpha"]) ** (number / len(runs))
                ax.axvspan(*span, color=colour or own_colour, **look | {"alpha": alpha})
                legend[label] = Patch(color=GREY if colour else own_colour, **look)


def finish_axes(axes: Iterable[Axes], curves: pd.DataFrame, metric: str, legend: Legend, ticks: int) -> None:
    """Give `axes` the scale for `metric`, and about so many `ticks` along the steps."""
    for ax in axes:
        canvas.draw_accuracy_axis(ax, curves, metric, legend)
        if metric.endswith("_loss") and (curves[metric] > 0).any():
            ax.set_yscale("log")
            ax.tick_params(axis="y", which="minor", left=False)
        ax.set_xlim(0, max(1, curves["steps" if "steps" in curves else "step"].max()))
        ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(EngFormatter(sep="") if ticks < 3 else StrMethodFormatter("{x:,.0f}"))


def draw_seeds(ax: Axes, rows: pd.DataFrame, metric: str, colour: Any) -> None:
    """Draw a thin line of `metric` for each seed of `rows`, and a cross where one diverged."""
    for _, run in rows.sort_values("step").groupby("seed"):
        if statuses(run).iloc[0] == "diverged":  # its last row scores weights that are not numbers
            ax.plot(run["step"].max(), 0.03, "x", color=INK, mew=1.3, transform=ax.get_xaxis_transform())
            run = run.iloc[:-1]
        ax.plot(*run[["step", metric]].dropna().to_numpy().T, color=colour, linewidth=0.7, alpha=0.45)


def _draw_marks(ax: Axes, marks: Marks, legend: Legend) -> None:
    for index, (label, (step, value)) in enumerate(marks.items()):
        if step is None:
            ax.axhline(value, color=GREY, linewidth=0.8, linestyle="-.", zorder=1)
            legend[label] = mark(color=GREY, linewidth=0.8, linestyle="-.")
        elif step <= ax.get_xlim()[1]:
            look: dict[str, Any] = {"marker": "*P"[index % 2], "mfc": "white", "mew": 0.8, "markersize": 8}
            ax.plot(step, value, color=INK, zorder=5, **look)
            legend[label] = mark(**look)


def draw_mean(ax: Axes, rows: pd.DataFrame, metric: str, colour: Any, **line: Any) -> int:
    """Draw the mean of `metric` over the seeds that finished, and return how many those are."""
    done = finished(rows)
    if len(done):
        mean = done.groupby("step")[metric].mean().dropna()
        ax.plot(mean.index, mean.to_numpy(), color=colour, zorder=3, **line)
    return done["seed"].nunique()


def training_curves(curves: pd.DataFrame, ax: Target = None, *, metric: str = "ood_acc") -> Figure:
    """Draw `metric` by step from the frame of `load_metrics`, and return the figure.

    Each arm and setting has a panel with its window shaded, or a colour if `ax` is a single axes. An OOD
    metric is drawn with its counterpart on the training set.
    """
    return draw_curves(curves, ax, metric, overlay=False, marks={})


def draw_curves(curves: pd.DataFrame, ax: Target, metric: str, *, overlay: bool, marks: Marks) -> Figure:
    """Draw `training_curves`, all in one panel if `overlay`, with the points and levels in `marks`."""
    require(curves, "step", metric)
    canvas.need_runs(curves, "metrics")
    parts = list(named_groups(curves))
    overlay = (overlay or isinstance(ax, Axes)) and len(parts) > 1
    training, both = PAIRS.get(metric, (None, ""))
    training = training if training in curves else None
    tokens = metric == "ood_acc" and "ood_token_acc" in curves and curves["ood_token_acc"].notna().any()
    palette = canvas.colours(len(parts)) if overlay else [PALETTE[0]] * len(parts)
    legend, extras, counts = Legend(), Legend(), []
    with styled():
        panels = 1 if overlay else len(parts)
        size = (5.6, 3.0) if panels == 1 else (2.7, 1.9)
        axes = canvas.make_axes(ax, panels, size, apart=list(parts[0][0]))
        for index, ((settings, rows), colour) in enumerate(zip(parts, palette, strict=True)):
            each = axes[0 if overlay else index]
            shade_windows(each, rows, extras, colour if overlay else None)
            if training:
                draw_mean(each, rows, training, colour if overlay else GREY, linestyle="--", linewidth=1.1)
            if tokens and not overlay:
                draw_mean(each, rows, "ood_token_acc", PALETTE[2], linewidth=1.1)
            draw_seeds(each, rows, metric, colour)
            counts.append(draw_mean(each, rows, metric, colour))
            if overlay:
                legend[describe(settings)] = mark(color=colour, linestyle="-")
            elif settings:
                each.set_title(canvas.panel_title(settings), size=9)
        finish_axes(axes, curves, metric, extras, ticks=5 if panels == 1 else 3)
        for each in axes:
            _draw_marks(each, marks, extras)
        for each in axes[1:] if ax is None and not metric.endswith("_acc") else []:
            each.sharey(axes[0])
            each.autoscale(axis="y")
        name = both if training else axis_name(metric)
        canvas.label_outer(axes, "Step", name)
        tone = INK if overlay else PALETTE[0]
        several = curves["seed"].nunique() > 1
        if any(counts):
            seeds = seed_counts([number for number in counts if number])
            label = f"{'OOD, ' if training else ''}{'mean of ' if several else ''}{seeds}"
            legend[label] = mark(color=tone, linestyle="-")
        if several or len(finished(curves)) < len(curves):
            legend["one seed"] = mark(color=tone, linestyle="-", linewidth=0.7, alpha=0.5)
        if tokens and not overlay and any(counts):
            legend["OOD, by token"] = mark(color=PALETTE[2], linestyle="-", linewidth=1.1)
        if training and any(counts):
            legend["training"] = mark(color=INK if overlay else GREY, linestyle="--", linewidth=1.1)
        canvas.note_left_out(curves, extras)
        canvas.draw_legend(axes, legend | extras, ax is None)
    return canvas.figure_of(axes[0])
