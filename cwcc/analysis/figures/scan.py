"""A final metric along one setting: every seed, their mean, and its interval.

Runs that lack the setting, such as the baselines of an onset scan, stand in a margin of their own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, INK, Legend, literal, mark
from cwcc.analysis.intervals import interval
from cwcc.analysis.labels import axis_name, describe, value_text
from cwcc.analysis.outcomes import left_out
from cwcc.analysis.paper import Value, stated
from cwcc.analysis.settings import essential, groups, identify, require, varying
from cwcc.analysis.statistics import bounds_of, by_seed, one_row_a_run
from cwcc.analysis.style import styled

_MARKERS = "osD^vP"
_MOST_SERIES = 6


class Axis(NamedTuple):
    places: dict[Any, float]  # by value, in units of the gap between neighbours
    ticks: dict[float, str]
    joined: bool


def _axis(values: pd.Series, column: str, joined: bool) -> Axis:
    """Numbers are to scale, unless that would crowd some of them: then they are evenly spaced."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    levels = sorted(values.unique()) if numeric else list(values.unique())
    gaps = np.diff(levels) if numeric else np.array([])
    if len(gaps) and gaps.min() >= 0.4 * gaps.mean():
        places = {level: (level - levels[0]) / gaps.min() for level in levels}
        ticked = levels
        if len(levels) > 8:
            rounded = MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(levels[0], levels[-1])
            ticked = [tick for tick in rounded if levels[0] <= tick <= levels[-1]]
        return Axis(places, {(tick - levels[0]) / gaps.min(): value_text(tick) for tick in ticked}, joined)
    places = {level: float(index) for index, level in enumerate(levels)}
    ticks = {places[level]: value_text(level, column) for level in levels[:: 1 + len(levels) // 25]}
    return Axis(places, ticks, joined and numeric)


class _Panel(NamedTuple):
    ax: Axes
    metric: str
    paper: str | None
    tally: bool
    legend: Legend  # this and `counts` gather what was drawn
    counts: list[int]

    def series(
        self, points: list[tuple[float, pd.DataFrame]], room: float, joined: bool, **look: Any
    ) -> None:
        """Each point is a place and its runs. Its seeds spread over `room`, in the order of their numbers."""
        ax, colour = self.ax, look["color"]
        dots, means = [], []
        for place, runs in points:
            values = by_seed(runs, self.metric)
            spread = room * min(0.5, 0.09 * len(values))
            dots += zip(place + spread * _centred(len(values)), values, strict=True)
            result = interval(values, bounds=bounds_of(self.metric))
            means.append(
                (place, *result[:3]) if len(values) > 1 else (place, result.estimate, np.nan, np.nan)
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
            if self.paper and (value := stated(self.paper, runs.iloc[0], self.metric)):
                self._overlay(place + 0.36 * room, value)
        x, mean, low, high = np.array(means).T
        if not dots:
            return
        ax.vlines(x, low, high, color=colour, alpha=0.22, linewidth=3.2, zorder=2)
        seeds_x, seeds_y = np.array(dots).T
        sns.scatterplot(x=seeds_x, y=seeds_y, ax=ax, color=colour, s=11, alpha=0.7, linewidth=0, zorder=3)
        line = "-" if joined else "none"
        ax.plot(x, mean, linestyle=line, markersize=6.5, mec="white", mew=0.7, zorder=4, **look)

    def _overlay(self, place: float, value: Value) -> None:
        if np.isnan(value.value):
            self.ax.plot([place] * 2, [value.low, value.high], marker="_", color=INK, lw=1, mew=1, zorder=5)
            self.legend["paper (range)"] = mark(marker="|", markersize=9, mew=1)
        else:
            self.ax.plot(place, value.value, "*", color=INK, mfc="white", mew=0.8, markersize=8, zorder=5)
            self.legend["paper"] = mark(marker="*", mfc="white", mew=0.8, markersize=8)


def _centred(count: int) -> np.ndarray:
    return np.linspace(-0.5, 0.5, count) if count > 1 else np.zeros(count)


def _baselines(side: pd.DataFrame, keys: list[str], hue: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """The margin's slots, with their names."""
    named = next(
        (key for key in ("arm", "schedule.kind", "optimizer.kind", "task.kind") if key in keys), None
    )
    slots = []
    for name, rows in groups(side, [named] if named else []):
        more = essential(rows, varying(rows, keys), given=[*name, *hue])
        slots += [(describe(name | extra, "\n") or "other", slot) for extra, slot in groups(rows, more)]
    return slots


def _draw(panel: _Panel, main: pd.DataFrame, slots: list, x: str, axis: Axis, looks: list) -> None:
    ax, room = panel.ax, 0.8 / len(looks)
    end = max(axis.places.values())
    stride = max(1.0, end / 6)
    margin = [(place - len(slots)) * stride - 0.15 * stride for place in range(len(slots))]
    dodge = 0.5 if axis.joined else 1.0  # joined series stay close to their true place
    shared = [slot for _, slot in slots]
    for shift, (settings, look) in zip(_centred(len(looks)) * (0.8 - room), looks, strict=True):
        rows = _matching(main, settings)
        if points := [(axis.places[at[x]] + shift * dodge, runs) for at, runs in groups(rows, [x])]:
            panel.series(points, room * dodge, axis.joined, **look)
        if settings and not any(key.startswith("schedule.") or key == "arm" for key in settings):
            for index, (_, slot) in enumerate(slots):
                if len(own := _matching(slot, settings)):
                    panel.series([(margin[index] + shift * stride, own)], room * stride, False, **look)
                    shared[index] = shared[index].drop(own.index)
    for place, slot in zip(margin, shared, strict=True):
        if len(slot):
            panel.series([(place, slot)], 0.8 * stride, False, color=GREY, marker="o")
    if slots:
        ax.axvline(-0.58 * stride, color="#BBBBBB", linewidth=0.8)
    ticks = dict(zip(margin, (name for name, _ in slots), strict=True)) | axis.ticks
    ax.set_xlim(min([0, *margin]) - 0.55 * stride, end + 0.55 * stride)
    longest = max(len(line) for text in ticks.values() for line in text.split("\n"))
    inches = ax.get_position().width * canvas.figure_of(ax).get_figwidth()
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = 0.062 * longest * len(ticks) > inches
    ax.set_xticks(list(ticks), [literal(text) for text in ticks.values()], **(slant if crowded else {}))


def _matching(runs: pd.DataFrame, settings: dict[str, Any]) -> pd.DataFrame:
    for key, value in settings.items():
        runs = runs[runs[key].isna() if pd.isna(value) else runs[key] == value]
    return runs


def scan(
    runs: pd.DataFrame,
    x: str,
    ax: Axes | Sequence[Axes] | None = None,
    *,
    hue: str | None = None,
    metric: str = "ood_acc",
    paper: str | None = None,
    joined: bool = True,
    tally: bool = False,
    legend: bool = True,
) -> Figure:
    """Any other setting that varies gets the colours, or panels. `paper` names the experiment to overlay."""
    require(runs, x, metric)
    runs, keys = identify(runs)
    one_row_a_run(runs, keys)
    main, side = runs[runs[x].notna()], runs[runs[x].isna()]
    canvas.need_runs(main, f"runs with a {x}")
    coloured = varying(main, [hue] if hue else [])
    apart = essential(main, varying(main, keys), given=[x, *coloured])
    if not coloured and apart and (ax is not None or main[apart[0]].nunique() <= _MOST_SERIES):
        coloured, apart = (apart, []) if isinstance(ax, Axes) else (apart[:1], apart[1:])
    series = [settings for settings, _ in groups(main, coloured)]
    palette = canvas.colours(len(series))
    looks = [(each, {"color": palette[i], "marker": _MARKERS[i % 6]}) for i, each in enumerate(series)]
    panels, counts, extras = canvas.facets(main, side, apart), list[int](), Legend()
    with styled():
        size = (5.6, 3.0) if len(panels) == 1 else (4.2, 2.6)
        axes = canvas.make_axes(ax, len(panels), size, apart=apart)
        for each, (settings, rows, beside) in zip(axes, panels, strict=True):
            slots = _baselines(beside, keys, [key for key in coloured if not key.startswith("schedule.")])
            panel = _Panel(each, metric, paper, tally, extras, counts)
            _draw(panel, rows, slots, x, _axis(rows[x], x, joined), looks)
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
            entries["95% interval"] = mark(marker="|", markersize=11, mew=3.2, alpha=0.25, color=colour)
        canvas.note_left_out(runs, extras)
        if legend:
            canvas.draw_legend(axes, entries | extras, ax is None)
    return canvas.figure_of(axes[0])
