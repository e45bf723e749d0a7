"""A final metric over two settings. Each cell has the mean, its interval, and a dot for each seed."""

from typing import Unpack

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.bands import band
from cwcc.analysis.figures.canvas import INK, Target
from cwcc.analysis.figures.panels import baseline_keys, distinguishing, facets, prepared
from cwcc.analysis.intervals import IntervalOptions
from cwcc.analysis.labels import (
    axis_name,
    describe,
    interval_text,
    listed,
    score_text,
    seed_counts,
    swept_name,
    value_text,
)
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import left_out, scores
from cwcc.analysis.settings import groups, in_order
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import by_seed
from cwcc.analysis.style import COLORMAP, PALETTE, styled
from cwcc.analysis.summary import fewest_seeds, shown_interval

_MOST_WRITTEN = 13  # cells along a side; past that, only colours fit


def _result(runs: pd.DataFrame, metric: Metric, options: IntervalOptions, stated: Stated | None) -> list[str]:
    """Return the mean of one setting's runs as text, followed by what there is to add."""
    values = by_seed(runs, metric)
    lines = [score_text(values.mean())]
    if len(values) >= fewest_seeds(options):
        lines.append(interval_text(*shown_interval(values, metric, options)))
    if stated and (value := stated(runs.iloc[0], metric.name)):
        lines.append(f"({value.text()})")
    if diverged := left_out(runs)["diverged"]:
        lines.append(f"{diverged} diverged")
    return lines


def _write_cell(ax: Axes, column: int, row: int, shares: pd.Series, lines: list[str]) -> None:
    """Write `lines` into a cell. `shares` are its seeds' places on the colour scale, from 0 to 1."""
    colour = "white" if shares.mean() < 0.6 else INK
    size = 8.5 if len(lines) == 1 else 6.5
    ax.text(column + 0.5, row + 0.58, "\n".join(lines), color=colour, ha="center", va="center", size=size)
    ax.plot([column + 0.12, column + 0.88], [row + 0.15] * 2, color=colour, linewidth=0.5, alpha=0.55)
    ax.plot(column + 0.12 + 0.76 * shares, np.full(len(shares), row + 0.15), ".", color=colour, mew=0)


def _ticks(levels: list, column: str) -> dict[float, str]:
    texts = pd.Series([value_text(level, column) for level in levels], np.arange(len(levels)) + 0.5)
    return canvas.thinned(texts, 20)


@styled()
def heat_map(
    runs: pd.DataFrame,
    x: str,
    y: str,
    ax: Target = None,
    *,
    metric: str | Metric | None = None,
    stated: Stated | None = None,
    **interval: Unpack[IntervalOptions],
) -> Figure:
    """Draw the final `metric` of `runs` over the settings `x` and `y`, and return the figure.

    Any other setting that varies gets panels. Runs that lack `x` or `y` are listed above the map. `stated`
    looks up a paper's values, which are written in brackets.
    """
    judged = metric_of(metric, runs)
    runs, keys = prepared(runs, judged, interval, x, y)
    main = runs.dropna(subset=[x, y])
    apart = distinguishing(main, keys, [x, y])
    panels = list(facets(main, runs.drop(main.index), keys, apart))
    xs, ys = (list(in_order(main, [key])[key].unique()) for key in (x, y))
    low, high = (
        judged.bounds if np.isfinite(judged.bounds[1]) else scores(main, judged).agg(["min", "max"]).fillna(0)
    )
    written = max(len(xs), len(ys)) <= _MOST_WRITTEN
    size = np.clip(0.78 * len(xs) + 0.8, 3.2, 11), np.clip(0.55 * len(ys) + 0.5, 2.5, 7)
    axes = canvas.make_axes(ax, len(panels), size, margin=1.0, apart=apart)
    figure = canvas.figure_of(axes[0])
    for each, (settings, rows, beside) in zip(axes, panels, strict=True):
        means = np.full((len(ys), len(xs)), np.nan)
        for at, cell in groups(rows, [x, y]):
            column, row, values = xs.index(at[x]), ys.index(at[y]), by_seed(cell, judged)
            means[row, column] = values.mean()
            if written:
                shares = (values - low) / (high - low or 1)
                _write_cell(each, column, row, shares, _result(cell, judged, interval, stated))
        for level, edges in rows.groupby(y)["edges"].first().dropna().items():
            opens, closes = band(edges, xs, np.arange(len(xs)) + 0.5)
            each.barh(ys.index(level) + 0.93, closes - opens, 0.08, opens, color=PALETTE[1], zorder=3)
        figure.set_visible(False)  # or seaborn renders the whole figure once for every panel
        sns.heatmap(means, ax=each, vmin=low, vmax=high, cmap=COLORMAP, cbar=False, linewidths=written)
        figure.set_visible(True)
        each.set(facecolor="#EEEEEE", ylim=(0, len(ys)))
        each.grid(False)
        each.set_yticks(list(_ticks(ys, y)), _ticks(ys, y).values(), rotation=0)
        canvas.set_ticks(each, _ticks(xs, x), size[0] - 0.6)
        baselines = [
            f"{describe(name) or 'other'}: {' '.join(_result(baseline, judged, interval, stated))}"
            for name, baseline in groups(beside, baseline_keys(beside, rows, keys))
        ]
        heading = [describe(settings), listed(baselines, 5, "\n") if baselines else ""]
        each.set_title(canvas.literal("\n".join(heading).strip()), size=8.5)
    canvas.label_outer(axes, swept_name(x, runs), swept_name(y, runs))
    counts = canvas.seeds_of_each(runs, keys)
    remarks = [axis_name(judged.name), f"mean of {seed_counts(counts)}", *canvas.troubles(runs)]
    if written:
        remarks[1] += "; dots: seeds"
    if written and max(counts, default=0) >= fewest_seeds(interval):
        remarks.append(f"[{100 * interval.get('confidence', 0.95):g}% interval]")
    if main["edges"].count():
        remarks.append("red band: the estimated window")
    if stated:
        remarks.append("in brackets: the paper")
    mesh = axes[0].collections[-1]
    canvas.draw_colour_bar(axes, mesh, "\n".join(remarks), canvas.chance_levels(main, judged.name))
    return canvas.finish(axes, runs, [x, y, *apart], ax is None)


def onset_width_map(runs: pd.DataFrame, ax: Target = None) -> Figure:
    """Draw OOD accuracy over the window's onset and width, from `load_runs`, and return the figure."""
    return heat_map(runs, "schedule.start", "schedule.width", ax)
