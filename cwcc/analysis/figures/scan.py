"""A final metric along one setting: every seed, their mean, and its interval.

Runs that lack the setting, such as the baselines of an onset scan, stand in a margin of their own.
"""

import re
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.axis import lay_out, set_ticks
from cwcc.analysis.figures.canvas import GREY, INK, Legend, Target, mark
from cwcc.analysis.intervals import ENOUGH_SEEDS, IntervalOptions
from cwcc.analysis.labels import axis_name, describe, seed_counts, swept_name
from cwcc.analysis.outcomes import left_out
from cwcc.analysis.settings import groups, identify, matching, require, varying, without_plain_arms
from cwcc.analysis.stated import Stated, Value
from cwcc.analysis.statistics import by_seed, mean_interval, one_row_a_run
from cwcc.analysis.style import MARKERS, PALETTE, styled

_MOST_SERIES = 6


class _Panel(NamedTuple):
    ax: Axes
    inches: float  # about how wide it will be
    metric: str
    stated: Stated | None
    stated_colour: str | None  # None gives each series' own
    tally: bool
    interval: IntervalOptions
    legend: Legend  # this and `counts` gather what was drawn
    counts: list[int]

    def series(
        self, points: list[tuple[float, pd.DataFrame]], room: float, joined: bool, **look: Any
    ) -> None:
        """Each point is a place and its runs. Its seeds spread over `room`, in the order of their numbers."""
        ax, colour = self.ax, look["color"]
        dots, means = list[tuple[float, float]](), []
        scores = [by_seed(runs, self.metric) for _, runs in points]
        for (place, runs), values in zip(points, scores, strict=True):
            spread = room * min(0.5, 0.09 * len(values))
            dots += zip(place + spread * _centred(len(values)), values, strict=True)
            ends = mean_interval(values, self.metric, **self.interval)[1:3]
            means.append(
                (place, values.mean(), *(ends if len(values) >= _least(self.interval) else [np.nan] * 2))
            )
            if len(values):
                self.counts.append(len(values))
            if diverged := left_out(runs)["diverged"]:
                places, foot = place + room * 0.5 * _centred(diverged), [0.018] * diverged
                ax.plot(places, foot, "x", color=colour, mew=1.3, transform=ax.get_xaxis_transform())
            if self.tally:
                text = f"{(runs['outcome'] == 'reasoning').sum()}/{len(values) + diverged}"
                ax.text(
                    place, 1.01, text, color=colour, ha="center", size=8.5, transform=ax.get_xaxis_transform()
                )
                self.legend["above: seeds that reason"] = mark()
            if self.stated and (value := self.stated(runs.iloc[0], self.metric)):
                self._overlay(place, spread / 2 + 0.2 * room, value, self.stated_colour or colour)
        x, mean, low, high = np.array(means).T
        if not dots:
            return
        ax.vlines(x, low, high, color=colour, alpha=0.2, linewidth=2.4, zorder=2)
        seeds_x, seeds_y = np.array(dots).T
        sns.scatterplot(x=seeds_x, y=seeds_y, ax=ax, color=colour, s=12, alpha=0.8, linewidth=0.3, zorder=5)
        if joined:
            self._join(x, scores, colour)
        ax.plot(x, mean, linestyle="none", markersize=6.5, mec="white", mew=0.7, zorder=4, **look)

    def _join(self, places: np.ndarray, scores: list[pd.Series], colour: Any) -> None:
        """The line uses the seeds that all its points have, so that other seeds never look like an effect."""
        shared = pd.concat([values for values in scores if len(values)], axis=1, join="inner").index
        self.ax.plot(places, [values.reindex(shared).mean() for values in scores], color=colour, zorder=4)
        if 0 < len(shared) < max(map(len, scores)):
            self.legend["mean of the seeds that\nevery point has"] = mark(color=INK, linestyle="-")

    def _overlay(self, place: float, shift: float, value: Value, colour: Any) -> None:
        """A stated value is a star and a range a flat hatched band, so neither looks like an interval."""
        if np.isnan(value.value):
            band: dict[str, Any] = {"fill": False, "hatch": "////", "lw": 0, "alpha": 0.5}
            self.ax.add_patch(
                Rectangle((place - 0.5, value.low), 1, value.high - value.low, color=colour, **band)
            )
            self.legend["paper: range of means"] = Patch(color=self.stated_colour or INK, **band)
        else:
            star: dict[str, Any] = {"marker": "*", "markersize": 11, "mfc": "white", "mew": 1.0}
            self.ax.plot(place + shift, value.value, color=colour, zorder=5, **star)
            self.legend["paper: mean"] = mark(color=self.stated_colour or INK, **star)


def _least(interval: IntervalOptions) -> int:
    """The fewest seeds that get an interval. A caller who gives interval options wants to see one."""
    return 2 if interval else ENOUGH_SEEDS


def _centred(count: int) -> np.ndarray:
    return np.linspace(-0.5, 0.5, count) if count > 1 else np.zeros(count)


class _Slot(NamedTuple):
    name: str
    runs: pd.DataFrame
    coloured: bool  # whether its runs belong to the series, as a baseline at each initial scale does


def _baselines(
    side: pd.DataFrame, main: pd.DataFrame, x: str, keys: list[str], series: list[dict[str, Any]]
) -> list[_Slot]:
    hue = [] if any(map(canvas.is_treatment, series[0])) else list(series[0])
    in_a_series = [row for settings in series for row in matching(side, settings).index]
    belongs = side.index.isin(in_a_series) & bool(hue)
    return [
        _Slot(
            re.sub(" (?=decay|intervention)", "\n", describe(settings | {x: np.nan}, "\n")) or "other",
            runs,
            coloured,
        )
        for coloured in (False, True)
        for settings, runs in canvas.baseline_groups(side[belongs == coloured], main, keys, hue * coloured)
    ]


def _draw(panel: _Panel, main: pd.DataFrame, slots: list[_Slot], x: str, looks: list, joined: bool) -> None:
    ax, room, axis = panel.ax, 0.8 / len(looks), lay_out(main[x], x)
    joined = joined and axis.numeric
    end = max(axis.places.values())
    stride = max(1.0, end / 6)
    margin = [(place - len(slots)) * stride - 0.15 * stride for place in range(len(slots))]
    dodge = 0.5 if joined else 1.0  # joined series stay close to their true place
    shifts = _centred(len(looks)) * (0.8 - room)
    for shift, (settings, look) in zip(shifts, looks, strict=True):
        rows = matching(main, settings)
        if points := [(axis.places[at[x]] + shift * dodge, runs) for at, runs in groups(rows, [x])]:
            panel.series(points, room * dodge, joined, **look)
    for place, (_, slot, coloured) in zip(margin, slots, strict=True):
        if not coloured:
            panel.series(
                [(place, slot)], 0.8 * stride, False, color=GREY if looks[0][0] else PALETTE[0], marker="o"
            )
            continue
        for shift, (settings, look) in zip(shifts, looks, strict=True):
            if len(own := matching(slot, settings)):
                panel.series([(place + shift * stride, own)], room * stride, False, **look)
    if slots:
        ax.axvline(-0.58 * stride, color="#BBBBBB", linewidth=0.8)
    ax.set_xlim(min([0, *margin]) - 0.55 * stride, end + 0.55 * stride)
    set_ticks(ax, dict(zip(margin, (slot.name for slot in slots), strict=True)) | axis.ticks, panel.inches)


def scan(
    runs: pd.DataFrame,
    x: str,
    ax: Target = None,
    *,
    hue: str | None = None,
    metric: str = "ood_acc",
    stated: Stated | None = None,
    joined: bool = True,
    tally: bool = False,
    **interval: Unpack[IntervalOptions],
) -> Figure:
    """Draw the final `metric` of `runs` against the column `x`, and return the figure.

    The setting `hue` gets the colours, and any other that varies gets colours or panels. `stated` looks up a
    paper's values to overlay. `joined` draws a line through the means of the seeds that all its points have,
    and `tally` counts the seeds that reason. A mean gets an interval from six seeds on, or from two if any
    `interval` option is given.
    """
    require(runs, x, metric)
    runs, keys = identify(runs if "arm" in (x, hue) else without_plain_arms(runs))
    one_row_a_run(runs, keys)
    main, side = runs[runs[x].notna()], runs[runs[x].isna()]
    canvas.need_runs(main, f"runs with a {x}")
    coloured = varying(main, [hue] if hue else [])
    apart = canvas.distinguishing(main, keys, given=[x, *coloured])
    if not coloured and apart and (isinstance(ax, Axes) or main[apart[0]].nunique() <= _MOST_SERIES):
        coloured, apart = (apart, []) if isinstance(ax, Axes) else (apart[:1], apart[1:])
    series = [settings for settings, _ in groups(main, coloured)]
    palette = canvas.colours(len(series))
    looks = [(each, {"color": palette[i], "marker": MARKERS[i % 6]}) for i, each in enumerate(series)]
    panels, counts, extras = canvas.facets(main, side, apart), list[int](), Legend()
    stated_colour = None if coloured else PALETTE[1]
    with styled():
        size = (5.8, 3.0) if len(panels) == 1 else (4.6, 2.6)
        axes = canvas.make_axes(ax, len(panels), size, apart=apart)
        for each, (settings, rows, beside) in zip(axes, panels, strict=True):
            inches = size[0] - 0.4 if ax is None else each.bbox.width / canvas.figure_of(each).dpi
            panel = _Panel(each, inches, metric, stated, stated_colour, tally, interval, extras, counts)
            _draw(panel, rows, _baselines(beside, rows, x, keys, series), x, looks, joined)
            canvas.draw_accuracy_axis(each, rows, metric, extras)
            if settings:
                each.set_title(canvas.panel_title(settings, 45), pad=18 if tally else None)
        canvas.label_outer(axes, swept_name(x, runs), axis_name(metric))
        entries: Legend = {describe(each): mark(markersize=6, **look) for each, look in looks if each}
        colour, ours = INK if coloured else palette[0], "ours: " if stated else ""
        if max(counts, default=0) == 1:
            entries[f"{ours}1 seed"] = mark(marker="o", markersize=6, color=colour)
        elif counts:
            entries[f"{ours}mean of {seed_counts(counts)}"] = mark(marker="o", markersize=6, color=colour)
            entries[f"{ours}one seed"] = mark(marker="o", markersize=2.8, alpha=0.7, color=colour)
        if max(counts, default=0) >= _least(interval):
            level = f"{ours}{100 * interval.get('confidence', 0.95):g}% interval"
            entries[level] = mark(marker="|", markersize=11, mew=2.4, alpha=0.25, color=colour)
        canvas.note_left_out(runs, extras)
        canvas.draw_legend(axes, entries | dict(sorted(extras.items())), ax is None)
    return canvas.figure_of(axes[0])
