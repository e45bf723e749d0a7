"""A final metric along one setting: every seed, their mean, and its interval.

Runs that lack the setting, such as the baselines of an onset scan, stand in a margin of their own.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas, panels
from cwcc.analysis.labels import axis_name, describe, describe_each, value_text
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.settings import essential, in_order, varying
from cwcc.analysis.stated import Stated
from cwcc.analysis.style import MARKERS, PALETTE, styled


def _spread(rank: Any, number: Any) -> Any:
    """Return the place of item `rank` of so many, if they share evenly the range from -0.5 to 0.5."""
    return (rank + 0.5) / number - 0.5


def _placed(ax: Axes, main: pd.DataFrame, side: pd.DataFrame, x: str, names: list[str]) -> pd.DataFrame:
    """Label the x axis, and return a panel's runs with their `place` and `dot`. Baselines come first."""
    main, side = in_order(main, [x]), in_order(side, names)
    slots = [name.replace(" decay", "\ndecay") for name in describe_each(side, [*names, x], "\n")]
    places, ticks = pd.factorize(pd.Series(slots + [value_text(value, x) for value in main[x]]))
    canvas.set_ticks(ax, ticks)
    ax.set_xlim(-0.6, len(ticks) - 0.4)
    if slots:
        ax.axvline(len(set(slots)) - 0.5, color="#BBBBBB", linewidth=0.8)
    runs = pd.concat([side, main]).assign(tick=places).sort_values("seed")
    series = pd.Index(main["series"].unique())
    runs["place"] = runs["tick"] + 0.7 * _spread(series.get_indexer(runs["series"]).clip(0), len(series))
    seeds = runs.groupby("place")["seed"]
    return runs.assign(
        dot=runs["place"] + 0.45 / len(series) * _spread(seeds.cumcount(), seeds.transform("size"))
    )


def _draw_line(ax: Axes, runs: pd.DataFrame, colour: Any) -> None:
    """Join the means of the seeds that every point has, so that other seeds never look like an effect."""
    scores = runs.pivot_table("score", "seed", "place")
    label = "mean of the seeds that\nevery point has" if scores.isna().any(axis=None) else None
    ax.plot(scores.dropna().mean(), color=colour, label=label)


def _draw_stated(ax: Axes, runs: pd.DataFrame, stated: Stated, metric: str, colour: Any) -> None:
    """Draw a stated value as a star and a range as a hatched band, so that neither looks like an interval."""
    for place, rows in runs.groupby("place"):
        value = stated(rows.iloc[0], metric)
        if value and np.isnan(value.value):
            hatch: dict[str, Any] = {"fill": False, "hatch": "////", "lw": 0, "alpha": 0.5, "ec": colour}
            ax.bar(place, value.high - value.low, 1, value.low, label="paper: range of means", **hatch)
        elif value:
            beside = rows["dot"].max() + 0.1
            ax.plot(beside, value.value, "*", color=colour, ms=11, mfc="white", zorder=5, label="paper: mean")


@styled()
def scan(
    runs: pd.DataFrame,
    x: str,
    ax: canvas.Target = None,
    *,
    hue: str | None = None,
    metric: str | Metric | None = None,
    stated: Stated | None = None,
    **interval: Any,
) -> Figure:
    """Draw the final `metric` of `runs` against the column `x`, and return the figure.

    The setting `hue` gets the colours, and any other that varies gets colours or panels. `stated` looks up a
    paper's values to overlay.
    """
    judged = metric_of(metric, runs)
    runs, keys = panels.prepared(runs, judged, interval, x)
    coloured = varying(runs.dropna(subset=x), [hue] if hue else [])
    apart = essential(runs.dropna(subset=x), keys, [x, *coloured])
    if not coloured:
        coloured, apart = (apart, []) if isinstance(ax, Axes) else (apart[:1], apart[1:])
    runs["series"] = describe_each(runs, coloured)
    main = runs.dropna(subset=x)
    palette = canvas.colours(in_order(main, coloured)["series"].unique())
    markers = dict(zip(palette, MARKERS * len(palette), strict=False))
    parts = list(panels.facets(runs, main, keys, apart, coloured))
    axes = canvas.make_axes(ax, len(parts), (5.8, 3.1) if len(parts) == 1 else (4.6, 2.8))
    errors = partial(panels.ends, metric=judged, options=interval)
    for each, (settings, rows, side, names) in zip(axes, parts, strict=True):
        placed = _placed(each, rows, side, x, names)
        for index, (name, seeds) in enumerate(in_order(placed, coloured).groupby("series", sort=False)):
            colour, line = palette.get(name, canvas.GREY), seeds.dropna(subset=x)
            look = {"ax": each, "y": "score", "color": colour, "legend": False}
            means = {
                "marker": markers.get(name, "o"),
                "ms": 6.5,
                "ls": "",
                "label": name if len(line) else "",
            }
            sns.lineplot(
                seeds, x="place", errorbar=errors, err_style="bars", err_kws={"lw": 1}, **means, **look
            )
            sns.scatterplot(seeds, x="dot", s=11, alpha=0.6, linewidth=0, **look)
            if pd.api.types.is_numeric_dtype(rows[x]):
                _draw_line(each, line, colour)
            if stated:
                _draw_stated(each, seeds, stated, judged.name, colour if coloured else PALETTE[1])
            for label, edges in panels.band_places(line, x, in_order(rows, [x])[x].unique()):
                strip = (0.03 * index, 0.03 * index + 0.03) if coloured else (0, 1)
                first = placed.dropna(subset=x)["tick"].min()
                each.axvspan(
                    *edges + first, *strip, color=colour, alpha=0.3 if coloured else 0.1, lw=0, label=label
                )
        canvas.draw_accuracy_axis(each, rows, judged.name)
        each.set(title=canvas.literal(describe(settings)), xlabel=axis_name(x), ylabel=axis_name(judged.name))
    return canvas.finish(
        axes, runs, [x, *coloured, *apart], ax is None, panels.explanation(runs, keys, interval)
    )
