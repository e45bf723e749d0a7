"""What every figure shares: its panels, its legend, the chance line, and text that stays text."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from cwcc.analysis.labels import count, describe, other_differences
from cwcc.analysis.outcomes import left_out, statuses
from cwcc.analysis.settings import codes
from cwcc.analysis.style import COLORMAP, PALETTE
from cwcc.errors import InputError

INK, GREY = "#222222", "#6E6E6E"
MOST_PANELS = 64
CROSS: dict[str, Any] = {"marker": "x", "mew": 1.3, "linestyle": ""}  # a run that diverged

Target = Axes | Sequence[Axes] | None  # where to draw; None makes a new figure

_offscreen = ContextVar("offscreen", default=False)


@contextmanager
def offscreen() -> Iterator[None]:
    """Figures made inside bypass pyplot, so they need no display and are freed like any object."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def literal(text: str, letters: int = 48) -> str:
    """Return a user's text in lines of at most so many `letters`, escaped so that it is never mathematics."""
    return "\n".join(textwrap.fill(line, letters, max_lines=20) for line in text.split("\n")).replace(
        "$", r"\$"
    )


def panel_title(settings: Mapping[str, Any], letters: int = 30) -> str:
    """Return the settings in words: on one line if that takes at most so many `letters`."""
    return literal(describe(settings, ", " if len(describe(settings)) <= letters else "\n"))


def new_figure(inches: tuple[float, float]) -> Figure:
    """Return an empty figure. It belongs to pyplot, so that notebooks show it, unless made `offscreen`."""
    if _offscreen.get():
        return FigureCanvasAgg(Figure(inches)).figure
    import matplotlib.pyplot as plt

    return plt.figure(figsize=inches)


def make_axes(
    ax: Target,
    panels: int,
    size: tuple[float, float],
    *,
    columns: int = 3,
    margin: float = 1.9,
    apart: Iterable[str] = (),
) -> list[Axes]:
    """Return the caller's axes `ax`, or make a figure with so many `panels` of `size` inches.

    `margin` is the width left for the legend. `apart` names the settings that call for several panels.
    """
    given = [] if ax is None else list(np.ravel(np.array(ax, object)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError(f"ax must be matplotlib's axes or a list of them, not {ax!r}")
    most = MOST_PANELS if ax is None else len(given)
    if panels > most:
        cause = f", for {', '.join(apart)}" if apart else ""
        raise InputError(f"the figure needs {panels} axes{cause}, and can have {most}; filter the frame")
    if given:
        return given[:panels]
    if panels > 3:
        columns = 2 if panels == 4 else max(columns, math.ceil(panels**0.5))
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    figure = new_figure((size[0] * columns + margin, size[1] * rows + 0.6))
    return [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that holds `ax`, even if `ax` lies in a subfigure."""
    return ax.figure.figure


def label_outer(axes: Sequence[Axes], x: str, y: str) -> None:
    """Name the axes at the edges of a grid of panels."""
    place = axes[0].get_subplotspec()
    columns = place.get_geometry()[1] if place else 1
    for ax in axes[-columns:]:
        ax.set_xlabel(literal(x))
    for ax in axes[::columns]:
        ax.set_ylabel(literal(y))


def thinned(texts: pd.Series, most: int) -> dict[Any, str]:
    """Return at `most` so many evenly spread ticks, by place. The index of `texts` has the places."""
    return texts.iloc[:: 1 + len(texts) // most].map(literal).to_dict()


def set_ticks(ax: Axes, ticks: Mapping[float, str], inches: float) -> None:
    """Label an x axis that is so many `inches` long, at a slant if neighbours would touch."""
    widths = [max(map(len, text.split("\n"))) for text in ticks.values()]
    if max(map(sum, pairwise(widths)), default=0) * len(ticks) > 25 * inches:
        texts = [text.replace("\n", ", ") for text in ticks.values()]
        ax.set_xticks(list(ticks), texts, rotation=40, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(list(ticks), ticks.values(), rotation=0)


def draw_matrix(ax: Axes, shares: Any, words: Sequence[str]) -> None:
    """Draw a square matrix of `shares` from 0 to 1, whose rows and columns are `words`."""
    ax.imshow(shares, vmin=0, vmax=1)
    ticks = thinned(pd.Series(words), 17)
    ax.set_yticks(list(ticks), ticks.values())
    ax.set_xticks(list(ticks), ticks.values(), rotation=90 if len("".join(ticks.values())) > 16 else 0)
    ax.tick_params(length=0, labelsize=8, grid_alpha=0)
    ax.spines[:].set_visible(False)


def colours(number: int, most_unordered: int = 6) -> list[Any]:
    """Return so many colours. More than `most_unordered` come from a colour map."""
    return list(PALETTE[:number] if number <= most_unordered else sns.color_palette(COLORMAP, number))


def add_key(ax: Axes, label: str, color: Any = INK, **look: Any) -> None:
    """Give the legend an entry with a sample of a line or a marker."""
    ax.plot([], [], label=label, color=color, **look)


def chance_levels(runs: pd.DataFrame, metric: str) -> list[float]:
    """Return the chance level of `metric` on each task. Of its seeds' test sets, the highest counts."""
    if "chance" not in runs or metric not in ("ood_acc", "train_acc"):
        return []
    task = [key for key in runs.filter(like="task.") if key not in ("task.seed", "task.digest")]
    return list(runs["chance"].groupby(codes(runs, task)).max().dropna().unique())


def draw_accuracy_axis(ax: Axes, runs: pd.DataFrame, metric: str) -> None:
    """If `metric` is an accuracy, scale the y axis from 0 to 1 and draw the chance level."""
    if metric.endswith("acc"):
        ax.set_ylim(-0.04, 1.04)
    for level in chance_levels(runs, metric):
        ax.axhline(level, color=GREY, linestyle=":", linewidth=1.1, zorder=1, label="chance")


def draw_colour_bar(axes: Sequence[Axes], image: Any, label: str, chance: Sequence[float] = ()) -> None:
    """Draw the scale of `image` beside `axes`, with the `chance` levels marked on it."""
    bar = figure_of(axes[0]).colorbar(image, ax=axes, aspect=27, pad=0.03)
    bar.set_label(label, size=8.5)
    bar.ax.spines[:].set_visible(False)
    ticks = {tick / 4: f"{tick / 4:g}" for tick in range(5)}
    for level in chance:
        bar.ax.axhline(level, color="white", linestyle=":", linewidth=1.2)
        ticks = {tick: text for tick, text in ticks.items() if abs(tick - level) > 0.08} | {level: "chance"}
        bar.set_ticks(list(ticks), labels=list(ticks.values()))


def ended(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that count in a mean: those that finished or diverged."""
    return runs[statuses(runs).isin(["done", "diverged"])]


def seeds_of_each(runs: pd.DataFrame, keys: Sequence[str]) -> list[int]:
    """Return how many seeds have ended in each setting that has any. `keys` tell the settings apart."""
    return ended(runs).groupby(codes(runs, keys))["seed"].nunique().tolist()


def troubles(runs: pd.DataFrame) -> list[str]:
    """Return the numbers of diverged and of unfinished runs in words, where there are any."""
    each_once = runs.drop_duplicates("run_id") if "run_id" in runs else runs
    return [f"{count(number, 'run')} {cause}" for cause, number in left_out(each_once).items() if number]


def draw_legend(axes: Sequence[Axes], runs: pd.DataFrame, own_figure: bool) -> None:
    """Draw one legend for all that is labelled in `axes`. It goes on the figure only if we made that."""
    for text in troubles(runs):
        add_key(axes[-1], text, **CROSS if text.endswith("diverged") else {"linestyle": ""})
    legend: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            legend.setdefault(literal(label), handle)
    columns = 1 + len(legend) // 22
    if own_figure and len(axes) > 1:
        figure_of(axes[0]).legend(legend.values(), legend, loc="outside right upper", ncols=columns)
    else:
        axes[-1].legend(legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)


def finish(axes: Sequence[Axes], runs: pd.DataFrame, named: Iterable[str], own_figure: bool) -> Figure:
    """Write under the axes how `runs` differ besides the settings `named` in them, and return the figure."""
    figure, text = figure_of(axes[0]), other_differences(runs, named)
    if text and own_figure:
        width, height = figure.get_size_inches()
        text = literal(text, round(15 * width))
        figure.set_figheight(height + 0.15 * len(text.splitlines()))
        figure.supxlabel(text, x=0.01, ha="left", size=8, color=GREY)
    elif text:
        below = axes[-1].xaxis.label
        axes[-1].annotate(literal(text, 80), (0.5, -0.3), xycoords=below, ha="center", va="top", size=7.5)
    return figure


def need_runs(runs: pd.DataFrame, what: str = "runs") -> None:
    """Raise `InputError` if the frame is empty. `what` names what is missing."""
    if runs.empty:
        raise InputError(f"the frame has no {what} to draw")
