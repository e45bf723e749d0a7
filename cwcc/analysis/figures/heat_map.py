"""A final metric over two settings. Each cell has the mean, its interval, and a dot for each seed."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas, panels
from cwcc.analysis.labels import axis_name, describe, interval_text, listed, score_text, value_text
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.settings import essential, groups, in_order
from cwcc.analysis.stated import Stated
from cwcc.analysis.style import PALETTE, styled

_MOST_WRITTEN = 13  # cells along a side; past that, only colours fit


def _result(runs: pd.DataFrame, metric: Metric, options: dict, stated: Stated | None) -> list[str]:
    """Return one setting's mean as text, and its interval and the paper's value if it has them."""
    lines = [score_text(runs["score"].mean())]
    low, high = panels.ends(runs["score"], metric, options)
    if low <= high:
        lines.append(interval_text(low, high))
    if stated and (value := stated(runs.iloc[0], metric.name)):
        lines.append(f"paper {value.text()}")
    return lines


@styled()
def heat_map(
    runs: pd.DataFrame,
    x: str,
    y: str,
    ax: canvas.Target = None,
    *,
    metric: str | Metric | None = None,
    stated: Stated | None = None,
    **interval: Any,
) -> Figure:
    """Draw the final `metric` of `runs` over the settings `x` and `y`, and return the figure.

    Any other setting that varies gets panels. Runs that lack `x` or `y` are listed above the map.
    """
    judged = metric_of(metric, runs)
    runs, keys = panels.prepared(runs, judged, interval, x, y)
    main = runs.dropna(subset=[x, y])
    apart = essential(main, keys, [x, y])
    parts = list(panels.facets(runs, main, keys, apart))
    xs, ys = (list(in_order(main, [key])[key].unique()) for key in (x, y))
    low, high = judged.bounds if judged.bounds[1] < np.inf else main["score"].agg(["min", "max"]).fillna(0)
    axes = canvas.make_axes(ax, len(parts), (min(0.95 * len(xs) + 1, 12), min(0.55 * len(ys) + 1, 8)))
    for each, (settings, rows, side, names) in zip(axes, parts, strict=True):
        means = rows.pivot_table("score", y, x).reindex(index=ys, columns=xs).to_numpy(float)
        each.figure.set_visible(False)  # or seaborn renders the whole figure once for every panel
        sns.heatmap(means, ax=each, vmin=low, vmax=high, cmap="viridis", cbar=False, linewidths=1)
        each.figure.set_visible(True)
        for at, cell in groups(rows, [x, y]) if max(means.shape) <= _MOST_WRITTEN else []:
            column, row = xs.index(at[x]), ys.index(at[y])
            shares = (cell["score"] - low) / (high - low or 1)
            colour = "white" if shares.mean() < 0.6 else "black"
            text = "\n".join(_result(cell, judged, interval, stated))
            each.text(column + 0.5, row + 0.58, text, color=colour, ha="center", va="center", size=7.5)
            each.scatter(column + 0.1 + 0.8 * shares, [row + 0.14] * len(cell), 6, color=colour, linewidth=0)
        for at, line in groups(rows, [y]):
            for label, edges in panels.band_places(line, x, xs):
                each.plot(edges + 0.5, [ys.index(at[y]) + 0.93] * 2, color=PALETTE[1], lw=3, label=label)
        each.set_yticks(np.arange(len(ys)) + 0.5, [canvas.literal(value_text(v, y)) for v in ys], rotation=0)
        canvas.set_ticks(each, [value_text(value, x) for value in xs], 0.5)
        heading = [describe(settings)] + [
            f"{describe(name)}: {' '.join(_result(baseline, judged, interval, stated))}"
            for name, baseline in groups(side, names)
        ]
        each.set_title(canvas.literal(listed(heading, 6, "\n").strip()) if any(heading) else "", size=8.5)
        each.set(ylim=(0, len(ys)), xlabel=axis_name(x), ylabel=axis_name(y))
        each.grid(False)
    label = f"{axis_name(judged.name)}\n{panels.explanation(runs, keys, interval)}"
    each.figure.colorbar(each.collections[0], ax=axes, aspect=25, pad=0.03).set_label(label, size=8.5)
    return canvas.finish(axes, runs, [x, y, *apart], ax is None, " " if main["band"].count() else "")


def onset_width_map(runs: pd.DataFrame, ax: canvas.Target = None) -> Figure:
    """Draw OOD accuracy over the window's onset and width, from `load_runs`, and return the figure."""
    return heat_map(runs, "schedule.start", "schedule.width", ax)
