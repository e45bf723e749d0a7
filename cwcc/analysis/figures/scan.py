"""A final metric along one setting: every seed, their mean, and its interval.

Runs that lack the setting, such as the baselines of an onset scan, stand in a margin of their own.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.axis import lay_out, set_ticks
from cwcc.analysis.figures.canvas import GREY, INK, Legend, Target, mark
from cwcc.analysis.intervals import interval
from cwcc.analysis.labels import axis_name, describe
from cwcc.analysis.outcomes import left_out
from cwcc.analysis.settings import essential, groups, identify, require, varying
from cwcc.analysis.stated import Stated, Value
from cwcc.analysis.statistics import bounds_of, by_seed, one_row_a_run
from cwcc.analysis.style import styled

_MARKERS = "osD^vP"
_MOST_SERIES = 6


class _Panel(NamedTuple):
    ax: Axes
    inches: float  # about how wide it will be
    metric: str
    stated: Stated | None
    tally: bool
    legend: Legend  # this and `counts` gather what was drawn
    counts: list[int]

    def series(
        self, points: list[tuple[float, pd.DataFrame]], room: float, joined: bool, **look: Any
    ) -> None:
        """Each point is a place and its runs. Its seeds spread over `room`, in the order of their numbers."""
        ax, colour = self.ax, look["color"]
        dots, means = list[tuple[float, float]](), []
        for place, runs in points:
            values = by_seed(runs, self.metric)
            spread = room * min(0.5, 0.09 * len(values))
            dots += zip(place + spread * _centred(len(values)), values, strict=True)
            result = interval(values, bounds=bounds_of(self.metric))
            means.append((place, *result[:3]) if len(values) > 1 else (place, values.mean(), np.nan, np.nan))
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
                self._overlay(place + spread / 2 + min(0.2 * room, 0.08), value, colour)
        x, mean, low, high = np.array(means).T
        if not dots:
            return
        ax.vlines(x, low, high, color=colour, alpha=0.2, linewidth=2.4, zorder=2)
        seeds_x, seeds_y = np.array(dots).T
        sns.scatterplot(x=seeds_x, y=seeds_y, ax=ax, color=colour, s=12, alpha=0.8, linewidth=0.3, zorder=5)
        line = "-" if joined else "none"
        ax.plot(x, mean, linestyle=line, markersize=6.5, mec="white", mew=0.7, zorder=4, **look)

    def _overlay(self, place: float, value: Value, colour: Any) -> None:
        if np.isnan(value.value):
            self.ax.plot(
                [place] * 2, [value.low, value.high], marker="_", color=colour, lw=1, mew=1, zorder=5
            )
            self.legend["paper (range)"] = mark(marker="|", markersize=9, mew=1)
        else:
            self.ax.plot(place, value.value, "*", color=colour, mfc="white", mew=0.9, markersize=9, zorder=5)
            self.legend["paper"] = mark(marker="*", mfc="white", mew=0.8, markersize=8)


def _centred(count: int) -> np.ndarray:
    return np.linspace(-0.5, 0.5, count) if count > 1 else np.zeros(count)


class _Slot(NamedTuple):
    name: str
    runs: pd.DataFrame
    coloured: bool  # whether its runs belong to the series, as a baseline at each initial scale does


def _baselines(side: pd.DataFrame, keys: list[str], series: list[dict[str, Any]]) -> list[_Slot]:
    named = [key for key in ("arm", "schedule.kind", "optimizer.kind", "task.kind") if key in keys][:1]
    slots = []
    for name, rows in groups(side, named):
        hue = list(series[0])
        belong = sum(len(_matching(rows, settings)) for settings in series) == len(rows)
        if not belong or any(map(canvas.of_schedule, hue)):
            hue = []
        for extra, slot in groups(rows, essential(rows, varying(rows, keys), given=[*name, *hue])):
            slots.append(_Slot(describe(name | extra, "\n") or "other", slot, bool(hue)))
    return slots


def _draw(panel: _Panel, main: pd.DataFrame, slots: list[_Slot], x: str, looks: list, joined: bool) -> None:
    ax, room, axis = panel.ax, 0.8 / len(looks), lay_out(main[x], x)
    joined = joined and axis.numeric
    end = max(axis.places.values())
    stride = max(1.0, end / 6)
    margin = [(place - len(slots)) * stride - 0.15 * stride for place in range(len(slots))]
    dodge = 0.5 if joined else 1.0  # joined series stay close to their true place
    shifts = _centred(len(looks)) * (0.8 - room)
    for shift, (settings, look) in zip(shifts, looks, strict=True):
        rows = _matching(main, settings)
        if points := [(axis.places[at[x]] + shift * dodge, runs) for at, runs in groups(rows, [x])]:
            panel.series(points, room * dodge, joined, **look)
    for place, (_, slot, coloured) in zip(margin, slots, strict=True):
        if not coloured:
            panel.series([(place, slot)], 0.8 * stride, False, color=GREY, marker="o")
            continue
        for shift, (settings, look) in zip(shifts, looks, strict=True):
            if len(own := _matching(slot, settings)):
                panel.series([(place + shift * stride, own)], room * stride, False, **look)
    if slots:
        ax.axvline(-0.58 * stride, color="#BBBBBB", linewidth=0.8)
    ax.set_xlim(min([0, *margin]) - 0.55 * stride, end + 0.55 * stride)
    set_ticks(ax, dict(zip(margin, (slot.name for slot in slots), strict=True)) | axis.ticks, panel.inches)


def _matching(runs: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    for key, value in settings.items():
        runs = runs[runs[key].isna() if pd.isna(value) else runs[key] == value]
    return runs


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
) -> Figure:
    """Any other setting that varies gets the colours, or panels. `stated` gives the values to overlay."""
    require(runs, x, metric)
    runs, keys = identify(runs)
    one_row_a_run(runs, keys)
    main, side = runs[runs[x].notna()], runs[runs[x].isna()]
    canvas.need_runs(main, f"runs with a {x}")
    coloured = varying(main, [hue] if hue else [])
    apart = canvas.distinguishing(main, keys, given=[x, *coloured])
    if not coloured and apart and (isinstance(ax, Axes) or main[apart[0]].nunique() <= _MOST_SERIES):
        coloured, apart = (apart, []) if isinstance(ax, Axes) else (apart[:1], apart[1:])
    series = [settings for settings, _ in groups(main, coloured)]
    palette = canvas.colours(len(series))
    looks = [(each, {"color": palette[i], "marker": _MARKERS[i % 6]}) for i, each in enumerate(series)]
    panels, counts, extras = canvas.facets(main, side, apart), list[int](), Legend()
    with styled():
        size = (5.8, 3.0) if len(panels) == 1 else (4.6, 2.6)
        axes = canvas.make_axes(ax, len(panels), size, apart=apart)
        for each, (settings, rows, beside) in zip(axes, panels, strict=True):
            inches = size[0] - 0.4 if ax is None else each.bbox.width / canvas.figure_of(each).dpi
            panel = _Panel(each, inches, metric, stated, tally, extras, counts)
            _draw(panel, rows, _baselines(beside, keys, series), x, looks, joined)
            canvas.draw_accuracy_axis(each, rows, metric, extras)
            if settings:
                each.set_title(canvas.panel_title(settings, 45), pad=18 if tally else None)
        canvas.label_outer(axes, axis_name(x), axis_name(metric))
        entries: Legend = {describe(each): mark(markersize=6, **look) for each, look in looks if each}
        colour = INK if coloured else palette[0]
        if max(counts, default=0) == 1:
            entries["1 seed"] = mark(marker="o", markersize=6, color=colour)
        elif counts:
            entries[f"mean of {canvas.seed_counts(counts)}"] = mark(marker="o", markersize=6, color=colour)
            entries["one seed"] = mark(marker="o", markersize=2.8, alpha=0.7, color=colour)
            entries["95% interval"] = mark(marker="|", markersize=11, mew=2.4, alpha=0.25, color=colour)
        canvas.note_left_out(runs, extras)
        canvas.draw_legend(axes, entries | extras, ax is None)
    return canvas.figure_of(axes[0])
