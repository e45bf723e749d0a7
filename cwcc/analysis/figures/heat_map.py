"""A final metric over two settings. Each cell has the mean, and under it a dot for each seed."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.axis import set_ticks
from cwcc.analysis.figures.canvas import INK, Target, literal
from cwcc.analysis.labels import axis_name, count, describe, seed_counts, swept_name, value_text
from cwcc.analysis.outcomes import finished, left_out
from cwcc.analysis.settings import groups, identify, in_order, require
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import bounds_of, by_seed, one_row_a_run
from cwcc.analysis.style import COLORMAP, styled

_MOST_WRITTEN = 13  # cells along a side; past that, only colours fit


def _annotate(
    ax: Axes, column: int, row: int, runs: pd.DataFrame, shares: np.ndarray, lines: list[str]
) -> None:
    """`shares` are the seeds' places on the colour scale, from 0 to 1."""
    colour = "white" if len(shares) and shares.mean() < 0.6 else INK
    if diverged := left_out(runs)["diverged"]:
        lines = [*lines, f"{diverged} diverged"]
    size = 8.5 if len(lines) == 1 and not diverged else 6.5
    ax.text(column + 0.5, row + 0.58, "\n".join(lines), color=colour, ha="center", va="center", size=size)
    if len(shares):
        ax.plot([column + 0.12, column + 0.88], [row + 0.18] * 2, color=colour, linewidth=0.5, alpha=0.55)
        ax.plot(column + 0.12 + 0.76 * shares, [row + 0.18] * len(shares), "o", color=colour, ms=2.4, mew=0)


def _ticks(levels: list, column: str) -> dict[float, str]:
    shown = range(0, len(levels), 1 + len(levels) // 20)
    return {index + 0.5: value_text(levels[index], column) for index in shown}


def _baseline_lines(side: pd.DataFrame, main: pd.DataFrame, keys: list[str], metric: str) -> list[str]:
    lines = []
    for settings, runs in canvas.baseline_groups(side, main, keys):
        values, diverged = by_seed(runs, metric), left_out(runs)["diverged"]
        result = f"{values.mean():.2f} ({count(len(values), 'seed')})" if len(values) else "no result"
        lines.append(
            f"{describe(settings) or 'other'}: {result}{f', {diverged} diverged' if diverged else ''}"
        )
    return lines if len(lines) <= 6 else [*lines[:5], f"and {len(lines) - 5} more: see the table"]


def heat_map(
    runs: pd.DataFrame,
    x: str,
    y: str,
    ax: Target = None,
    *,
    metric: str = "ood_acc",
    stated: Stated | None = None,
) -> Figure:
    """Draw the final `metric` of `runs` over the settings `x` and `y`, and return the figure.

    Any other setting that varies gets panels. Runs that lack `x` or `y` are listed above the map. `stated`
    looks up a paper's values, which are written in brackets.
    """
    require(runs, x, y, metric)
    runs, keys = identify(runs)
    one_row_a_run(runs, keys)
    placed = runs[x].notna() & runs[y].notna()
    main = runs[placed]
    canvas.need_runs(main, f"runs with both {x} and {y}")
    apart = canvas.distinguishing(main, keys, given=[x, y])
    panels = canvas.facets(main, runs[~placed], apart)
    xs, ys = (list(in_order(main, [key])[key].unique()) for key in (x, y))
    low, high = bounds_of(metric)
    if np.isinf(high):
        low, high = finished(main)[metric].agg(["min", "max"]).fillna(0)
    written, counts = max(len(xs), len(ys)) <= _MOST_WRITTEN, []
    with styled():
        size = (
            min(max((0.78 if stated else 0.68) * len(xs), 2.4) + 0.8, 9),
            min(max(0.5 * len(ys), 2) + 0.5, 7),
        )
        axes = canvas.make_axes(ax, len(panels), size, margin=1.0, apart=apart)
        figure = canvas.figure_of(axes[0])
        for each, (settings, rows, beside) in zip(axes, panels, strict=True):
            cells = [(xs.index(at[x]), ys.index(at[y]), cell) for at, cell in groups(rows, [x, y])]
            means, notes = np.full((len(ys), len(xs)), np.nan), []
            for column, row, cell in cells:
                values = by_seed(cell, metric)
                means[row, column] = values.mean()
                counts += [len(values)] if len(values) else []
                lines = [f"{values.mean():.2f}" if abs(high) < 100 else f"{values.mean():.3g}"][: len(values)]
                if stated and (value := stated(cell.iloc[0], metric)):
                    lines.append(f"({value.text()})")
                notes.append((column, row, cell, ((values - low) / (high - low or 1)).to_numpy(), lines))
            figure.set_visible(False)  # or seaborn renders the whole figure once for every panel
            try:
                sns.heatmap(
                    means, ax=each, vmin=low, vmax=high, cmap=COLORMAP, cbar=False, linewidths=written
                )
            finally:
                figure.set_visible(True)
            for note in notes if written else []:
                _annotate(each, *note)
            each.set(facecolor="#EEEEEE", ylim=(0, len(ys)))
            each.grid(False)
            each.set_yticks(list(_ticks(ys, y)), list(map(literal, _ticks(ys, y).values())), rotation=0)
            each.tick_params(axis="x", rotation=0)
            set_ticks(each, _ticks(xs, x), size[0] - 0.6)
            heading = [
                canvas.panel_title(settings, 40),
                *map(literal, _baseline_lines(beside, rows, keys, metric)),
            ]
            each.set_title("\n".join(filter(None, heading)), size=8.5)
        canvas.label_outer(axes, swept_name(x, runs), swept_name(y, runs))
        key_lines = [axis_name(metric), f"mean of {seed_counts(counts)}" + "; dots: seeds" * written]
        remarks = [f"{number} {cause}" for cause, number in left_out(runs).items() if number]
        remarks += ["in brackets: the paper"] * bool(stated)
        bar = figure.colorbar(axes[0].collections[0], ax=axes, aspect=25, pad=0.03)
        bar.set_label("\n".join(filter(None, [*key_lines, "; ".join(remarks)])), size=8.5)
        canvas.finish_colour_bar(bar, main, metric)
    return figure


def onset_width_map(runs: pd.DataFrame, ax: Target = None) -> Figure:
    """Draw OOD accuracy over the window's onset and width, from `load_runs`, and return the figure."""
    return heat_map(runs, "schedule.start", "schedule.width", ax)
