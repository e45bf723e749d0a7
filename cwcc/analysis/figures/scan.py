"""A final metric along one setting: every seed, their mean, and its interval.

Runs that lack the setting, such as the baselines of an onset scan, stand in a margin of their own.
"""

import re
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.bands import draw_band
from cwcc.analysis.figures.canvas import GREY, INK, Target, add_key
from cwcc.analysis.figures.panels import baseline_keys, distinguishing, facets, is_treatment, prepared
from cwcc.analysis.intervals import IntervalOptions
from cwcc.analysis.labels import axis_name, describe_each, seed_counts, swept_name, value_text
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import statuses
from cwcc.analysis.settings import in_order, varying
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import by_seed
from cwcc.analysis.style import MARKERS, PALETTE, styled
from cwcc.analysis.summary import fewest_seeds, shown_interval

_MOST_SERIES = 6
_MEAN: dict[str, Any] = {"linestyle": "", "markersize": 6.5, "mec": "white", "mew": 0.7, "zorder": 4}


def _centred(count: int) -> np.ndarray:
    """Return so many places from -0.5 to 0.5, or the middle for one."""
    return np.linspace(-0.5, 0.5, count) if count > 1 else np.zeros(count)


def _lay_out(ax: Axes, levels: pd.Series, slots: list[str]) -> dict[Any, float]:
    """Label the x axis, and return the place of each of a setting's `levels` and of the margin's `slots`.

    Numbers stand to scale, unless that would crowd some. The closest two are one unit apart.
    """
    places, most_ticks = np.arange(len(levels)), 25
    if pd.api.types.is_any_real_numeric_dtype(levels) and len(levels) > 1:
        gaps = np.diff(levels)
        if gaps.min() >= 0.4 * gaps.mean():
            places, most_ticks = np.array(levels - levels.min()) / gaps.min(), 9
    stride = max(1, places[-1] / 6)
    margin = (np.arange(-len(slots), 0) - 0.15) * stride
    if slots:
        ax.axvline(-0.58 * stride, color="#BBBBBB", linewidth=0.8)
    ax.set_xlim(min(margin, default=0) - 0.55 * stride, places[-1] + 0.55 * stride)
    texts = pd.Series([value_text(level, levels.name) for level in levels], places)
    ticks = canvas.thinned(pd.Series(slots, margin), 99) | canvas.thinned(texts, most_ticks)
    canvas.set_ticks(ax, ticks, ax.bbox.width / ax.figure.dpi)
    return dict(zip([*slots, *levels], [*margin, *places], strict=True))


def _placed(ax: Axes, main: pd.DataFrame, side: pd.DataFrame, x: str, names: list[str]) -> pd.DataFrame:
    """Return one panel's runs with their `place`. The settings `names` name the baselines `side`."""
    side = in_order(side, names)
    slots = [re.sub(" (?=decay|interv)", "\n", name) or "other" for name in describe_each(side, names, "\n")]
    places = _lay_out(ax, in_order(main, [x])[x].drop_duplicates(), list(dict.fromkeys(slots)))
    return pd.concat([main, side]).assign(place=[places[level] for level in (*main[x], *slots)])


def _scored(runs: pd.DataFrame, metric: Metric, width: float) -> pd.DataFrame:
    """Return a series' runs with their `score`, and `dot`, which spreads each point's seeds over `width`."""
    points = []
    for place, rows in runs.sort_values("seed").groupby("place"):
        spread = width * min(0.5, 0.09 * len(rows)) * _centred(len(rows))
        points.append(rows.assign(score=rows["seed"].map(by_seed(rows, metric)), dot=place + spread))
    return pd.concat(points)


def _draw_points(
    ax: Axes, seeds: pd.DataFrame, metric: Metric, options: IntervalOptions, **look: Any
) -> None:
    """Draw each mean, its interval and its seeds. A diverged seed is a cross at the axis' worse end."""
    colour = look["color"]
    done, diverged = (seeds[statuses(seeds) == status] for status in ("done", "diverged"))
    ends = partial(shown_interval, metric=metric, options=options)
    bars = {
        "err_style": "bars",
        "errorbar": ends,
        "err_kws": {"ecolor": to_rgba(colour, 0.2), "elinewidth": 2.4},
    }
    sns.lineplot(seeds, x="place", y="score", ax=ax, legend=False, **bars, **look, **_MEAN)
    sns.scatterplot(
        done, x="dot", y="score", ax=ax, legend=False, color=colour, s=12, alpha=0.8, linewidth=0.3, zorder=5
    )
    edge = np.full(len(diverged), 0.5 - 0.48 * metric.sign)
    ax.plot(diverged["dot"], edge, color=colour, transform=ax.get_xaxis_transform(), **canvas.CROSS)


def _draw_line(ax: Axes, seeds: pd.DataFrame, colour: Any) -> None:
    """Join the means of the seeds that every point has, so that other seeds never look like an effect."""
    scores = seeds.pivot_table("score", "seed", "place")
    shared = scores.dropna()
    ax.plot(shared.mean(), color=colour, zorder=3)
    if 0 < len(shared) < len(scores):
        add_key(ax, "mean of the seeds that\nevery point has")


def _draw_stated(ax: Axes, seeds: pd.DataFrame, stated: Stated, metric: str, colour: Any) -> None:
    """Draw a stated value as a star and a range as a hatched band, so that neither looks like an interval."""
    for place, rows in seeds.groupby("place"):
        value = stated(rows.iloc[0], metric)
        if value and np.isnan(value.value):
            band: dict[str, Any] = {"fill": False, "hatch": "////", "lw": 0, "alpha": 0.5, "ec": colour}
            ax.bar(place, value.high - value.low, 1, value.low, label="paper: range of means", **band)
        elif value:
            star: dict[str, Any] = {"ms": 11, "mfc": "white", "mew": 1, "zorder": 5, "color": colour}
            ax.plot(rows["dot"].max() + 0.12, value.value, "*", label="paper: mean", **star)


def _draw_tally(ax: Axes, seeds: pd.DataFrame, colour: Any) -> None:
    for place, rows in seeds.dropna(subset="score").groupby("place"):
        text = f"{sum(rows['outcome'] == 'reasoning')}/{len(rows)}"
        ax.text(place, 1.01, text, color=colour, ha="center", size=8.5, transform=ax.get_xaxis_transform())
    add_key(ax, "above: seeds that reason", linestyle="")


def _explain(ax: Axes, counts: list[int], ours: str, colour: Any, options: IntervalOptions) -> None:
    """Say in the legend what the markers stand for. `counts` has each point's number of seeds."""
    most = max(counts, default=0)
    if most:
        add_key(
            ax,
            ours + ("1 seed" if most == 1 else f"mean of {seed_counts(counts)}"),
            colour,
            marker="o",
            **_MEAN,
        )
    if most > 1:
        add_key(ax, f"{ours}one seed", colour, marker="o", markersize=2.8, alpha=0.7, linestyle="")
    if most >= fewest_seeds(options):
        label = f"{ours}{100 * options.get('confidence', 0.95):g}% interval"
        add_key(ax, label, colour, marker="|", markersize=11, mew=2.4, alpha=0.25, linestyle="")


@styled()
def scan(
    runs: pd.DataFrame,
    x: str,
    ax: Target = None,
    *,
    hue: str | None = None,
    metric: str | Metric | None = None,
    stated: Stated | None = None,
    tally: bool = False,
    **interval: Unpack[IntervalOptions],
) -> Figure:
    """Draw the final `metric` of `runs` against the column `x`, and return the figure.

    The setting `hue` gets the colours, and any other that varies gets colours or panels. `stated` looks up a
    paper's values to overlay. `tally` counts the seeds that reason, and draws no line through the means.
    """
    judged = metric_of(metric, runs)
    runs, keys = prepared(runs, judged, interval, x)
    main, side = runs[runs[x].notna()], runs[runs[x].isna()]
    coloured = varying(main, [hue] if hue else [])
    apart = distinguishing(main, keys, [x, *coloured])
    if not coloured and isinstance(ax, Axes):
        coloured, apart = apart, []
    elif not coloured and apart and main[apart[0]].nunique() <= _MOST_SERIES:
        coloured, apart = apart[:1], apart[1:]

    # A baseline belongs to a series if it can have that setting, such as an initial scale. Others are grey.
    shared = [] if any(map(is_treatment, coloured)) else coloured
    main = main.assign(series=describe_each(main, coloured))
    side = side.assign(series=describe_each(side, shared))
    names = in_order(main, coloured)["series"].unique()
    palette = canvas.colours(len(names))
    looks = {name: {"color": palette[i], "marker": MARKERS[i % 6]} for i, name in enumerate(names)}
    joined = pd.api.types.is_any_real_numeric_dtype(main[x]) and not tally

    panels = list(facets(main, side, keys, apart))
    axes = canvas.make_axes(ax, len(panels), (5.8, 3.0) if len(panels) == 1 else (4.6, 2.6), apart=apart)
    for name in filter(None, names):
        add_key(axes[0], name, **looks[name], **_MEAN)
    counts = canvas.seeds_of_each(runs, keys)
    _explain(axes[0], counts, "ours: " if stated else "", INK if coloured else palette[0], interval)
    for each, (settings, rows, beside) in zip(axes, panels, strict=True):
        present = in_order(rows, coloured)["series"].unique()
        width = (0.4 if joined and coloured else 0.8) / len(present)  # lines stay close to their true place
        shifts = pd.Series(_centred(len(present)) * width * (len(present) - 1), present)
        placed = _placed(each, rows, beside, x, [*baseline_keys(beside, rows, keys, shared), x])
        axis = placed.groupby(x)["place"].first()
        for index, (name, edges) in enumerate(rows.groupby("series")["edges"].first().dropna().items()):
            strip = {"ymin": 0.025 * index, "ymax": 0.025 * (index + 1)} if coloured else {}
            draw_band(
                each, edges, axis.index, axis, looks[name]["color"] if coloured else PALETTE[2], **strip
            )
        placed["place"] += placed["series"].map(shifts).fillna(0)
        for name, series in placed.groupby("series"):
            look = looks.get(name, {"color": GREY, "marker": "o"})
            seeds = _scored(series, judged, width)
            _draw_points(each, seeds, judged, interval, **look)
            if joined:
                _draw_line(each, seeds.dropna(subset=x), look["color"])
            if stated:
                _draw_stated(each, seeds, stated, judged.name, look["color"] if coloured else PALETTE[1])
            if tally:
                _draw_tally(each, seeds, look["color"])
        canvas.draw_accuracy_axis(each, rows, judged.name)
        each.set(xlabel="", ylabel="")
        if settings:
            each.set_title(canvas.panel_title(settings, 45), pad=18 if tally else None)
    canvas.label_outer(axes, swept_name(x, runs), axis_name(judged.name))
    canvas.draw_legend(axes, runs, ax is None)
    return canvas.finish(axes, runs, [x, *coloured, *apart], ax is None)
