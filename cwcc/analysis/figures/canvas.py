"""What every figure shares: its panels, its legend, the chance line, and text that stays text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cwcc.analysis.labels import count, describe
from cwcc.analysis.outcomes import UNFINISHED, left_out
from cwcc.analysis.settings import (
    KINDS,
    NUMERICS,
    TREATMENTS,
    background,
    codes,
    essential,
    groups,
    identify,
    varying,
)
from cwcc.analysis.style import COLORMAP, PALETTE
from cwcc.errors import InputError

INK, GREY = "#222222", "#6E6E6E"
MOST_PANELS = 64
_LONGEST_LABEL = 48

Legend = dict[str, Artist]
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


def literal(text: str) -> str:
    """Return a user's text cut to fit a label, and escaped so that it is never read as mathematics."""
    lines = [
        line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 1]}…" for line in text.split("\n")
    ]
    return "\n".join(lines).replace("$", r"\$")


def panel_title(settings: Mapping[str, Any], letters: int = 30) -> str:
    """Return the settings in words: on one line if that takes at most so many `letters`."""
    text = describe(settings)
    return literal(text if len(text) <= letters else describe(settings, "\n"))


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
    apart: Sequence[str] = (),
) -> list[Axes]:
    """Return the caller's axes `ax`, or make a figure with so many `panels` of `size` inches.

    `margin` is the width left for the legend. `apart` names the settings that call for several panels.
    """
    if ax is not None:
        given = [ax] if isinstance(ax, Axes) else list(ax)
        if len(given) < panels:
            cause = f"the runs also differ in {', '.join(apart)}" if apart else f"it has {panels} panels"
            raise InputError(f"the figure needs {panels} axes: {cause}. Filter the frame, or leave out ax")
        return given[:panels]
    if panels > MOST_PANELS:
        raise InputError(f"the runs need {panels} panels, for {', '.join(apart)}; filter the frame first")
    if panels > 3:
        columns = 2 if panels == 4 else max(columns, math.ceil(math.sqrt(panels)))
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    figure = new_figure((size[0] * columns + margin, size[1] * rows + 0.6))
    return [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that holds `ax`, even if `ax` lies in a subfigure."""
    return ax.figure.figure


def label_outer(axes: Sequence[Axes], x: str, y: str) -> None:
    """Name the axes at the edges of a grid of panels."""
    for index, ax in enumerate(axes):
        place = ax.get_subplotspec()
        alone = len(axes) == 1 or place is None
        columns = 1 if place is None else place.get_geometry()[1]
        ax.set_xlabel(literal(x) if alone or index + columns >= len(axes) else "")
        ax.set_ylabel(literal(y) if alone or index % columns == 0 else "")


def distinguishing(runs: pd.DataFrame, keys: Sequence[str], given: Sequence[str] = ()) -> list[str]:
    """Return the fewest of `keys` that, with `given`, tell the runs apart.

    If a swept budget set the strength, the budget stands in for the strength.
    """
    fields, strength = varying(runs, [key for key in keys if key not in given]), "schedule.strength"
    if strength in fields and "budget" in runs and runs["budget"].nunique() < runs[strength].nunique():
        swapped = ["budget" if name == strength else name for name in fields]
        groups_by_budget = codes(runs, list(dict.fromkeys([*given, *swapped]))).nunique()
        if groups_by_budget == codes(runs, [*given, *fields]).nunique():
            fields = swapped
    return essential(runs, fields, given)


def is_treatment(key: str) -> bool:
    """Return whether a baseline differs from the runs beside it in this column, by its very nature."""
    return key.split(".")[0] in (*TREATMENTS, "arm", "budget")


def facets(main: pd.DataFrame, side: pd.DataFrame, keys: Sequence[str]) -> list[tuple[dict, Any, Any]]:
    """Split `main` by `keys`, and return each panel's settings, its runs, and its baselines from `side`."""
    # `keys` leaves out what the others imply, as an arm may imply its optimizer.
    setup = [name for name in main if str(name).startswith(("model.", "optimizer.", "task.", NUMERICS))]
    setup += [key for key in keys if not is_treatment(key)]
    panels = []
    for settings, rows in groups(main, keys):
        beside = side
        for key in setup:  # a baseline is left out if its value belongs to another panel
            beside = beside[~beside[key].isin(main[key]) | beside[key].isin(rows[key])]
        panels.append((settings, rows, beside))
    return panels


def baseline_groups(
    side: pd.DataFrame, main: pd.DataFrame, keys: Sequence[str], given: Sequence[str] = ()
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each group of the baselines `side`, with the settings that name it beside the runs of `main`.

    A baseline is also named by any setting that none of those runs has, such as an older model.
    """
    kinds = ["arm"] if "arm" in keys else [key for key in KINDS if key in keys]
    kinds = kinds or [key for key in ("optimizer.kind", "task.kind") if key in keys][:1]
    for kind, rows in groups(side, kinds):
        foreign = [
            key
            for key in keys
            if not is_treatment(key)
            and main[key].notna().any()
            and not rows[key].dropna().isin(main[key]).all()
        ]
        apart = essential(rows, varying(rows, keys), given=[*kind, *given])
        for settings, group in groups(rows, list(dict.fromkeys([*apart, *foreign, *background(rows)]))):
            yield kind | settings, group


def colours(number: int, ordered: bool = False) -> list[Any]:
    """Return so many colours. Many, or more than three `ordered` ones, come from a colour map."""
    if number <= (3 if ordered else 6):
        return list(PALETTE[:number])
    colormap = sns.color_palette(COLORMAP, as_cmap=True)
    return [colormap(0.88 * index / (number - 1)) for index in range(number)]


def mark(**style: Any) -> Line2D:
    """Return a sample of a line or marker, for a legend."""
    look: dict[str, Any] = {"linestyle": "none", "color": INK} | style
    return Line2D([], [], **look)


def chance_levels(runs: pd.DataFrame) -> list[float]:
    """Return the runs' chance levels. Each seed can have its own test set, so the highest stands for them."""
    if "chance" not in runs:
        return []
    if len(levels := runs["chance"].dropna().unique()) < 2:
        return list(levels)
    known, keys = identify(runs.dropna(subset="chance"))
    tasks = codes(known, [key for key in keys if key.startswith("task.")])
    return sorted(known["chance"].groupby(tasks).max().unique())


def draw_accuracy_axis(ax: Axes, runs: pd.DataFrame, metric: str, legend: Legend) -> None:
    """If `metric` is an accuracy, scale the y axis from 0 to 1 and draw the chance level."""
    if not metric.endswith("_acc"):
        return
    ax.set_ylim(-0.04, 1.04)
    for level in chance_levels(runs) if metric != "ood_token_acc" else []:
        ax.axhline(level, color=GREY, linestyle=":", linewidth=1.1, zorder=1)
        legend["chance"] = mark(color=GREY, linestyle=":", linewidth=1.1)


def finish_colour_bar(bar: Colorbar, runs: pd.DataFrame, metric: str = "ood_acc") -> None:
    """Style a colour bar, and mark the chance level on it if `metric` is an accuracy."""
    bar.ax.spines[:].set_visible(False)
    bar.ax.grid(False)
    levels = chance_levels(runs) if metric in ("ood_acc", "train_acc") else []
    for level in levels:
        bar.ax.axhline(level, color="white", linestyle=":", linewidth=1.2)
    if levels:
        ticks = [
            tick for tick in (0, 0.25, 0.5, 0.75, 1) if all(abs(tick - level) > 0.08 for level in levels)
        ]
        bar.set_ticks([*ticks, *levels], labels=[*(f"{tick:g}" for tick in ticks), *["chance"] * len(levels)])


def note_left_out(runs: pd.DataFrame, legend: Legend) -> None:
    """Add the numbers of diverged and of unfinished runs to `legend`."""
    missing = left_out(runs.drop_duplicates("run_id") if "run_id" in runs else runs)
    if diverged := missing["diverged"]:
        legend[f"diverged ({count(diverged, 'run')})"] = mark(marker="x", markeredgewidth=1.3)
    if unfinished := missing[UNFINISHED]:
        legend[f"{count(unfinished, 'run')} unfinished"] = mark()


def draw_legend(axes: Sequence[Axes], legend: Legend, own_figure: bool) -> None:
    """Draw `legend` to the right of the axes. It goes on the figure only if we made the figure."""
    handles, labels = list(legend.values()), [literal(label) for label in legend]
    columns = 1 + len(labels) // 22
    if own_figure and len(axes) > 1:
        figure_of(axes[0]).legend(handles, labels, loc="outside right upper", ncols=columns)
    else:
        axes[-1].legend(
            handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, ncols=columns
        )


def need_runs(runs: pd.DataFrame, what: str = "runs") -> None:
    """Raise `InputError` if the frame is empty. `what` names what is missing."""
    if runs.empty:
        raise InputError(f"the frame has no {what} to draw")
