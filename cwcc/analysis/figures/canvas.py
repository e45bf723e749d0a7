"""What every figure shares: its panels, its legend, the chance line, and text that stays text."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from cwcc.analysis.labels import count, other_differences
from cwcc.analysis.outcomes import ended, left_out
from cwcc.analysis.settings import codes
from cwcc.analysis.style import PALETTE
from cwcc.errors import InputError

GREY = "#6E6E6E"
_MOST_PANELS = 64
# The entries that end a legend.
_AFTER_THE_SERIES = ("paper", "chance", "critical", "possible", "mean of", "decay on", "grokked")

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


def literal(text: str, letters: int = 44) -> str:
    """Return a user's text in lines of at most so many `letters`, escaped so that it is never mathematics."""
    lines = [textwrap.fill(line, letters, max_lines=20) for line in text.split("\n")]
    return "\n".join(lines).replace("$", r"\$")


def make_axes(ax: Any, panels: int, size: tuple[float, float], columns: int = 0) -> list[Axes]:
    """Return the caller's axes `ax`, or make a figure with so many `panels` of `size` inches."""
    given = [] if ax is None else list(np.ravel(ax))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError(f"ax must be matplotlib's axes or a list of them, not {ax!r}")
    most = _MOST_PANELS if ax is None else len(given)
    if panels > most:
        raise InputError(
            f"the figure needs {panels} axes, and can have {most}; filter the runs, or change ax"
        )
    if given:
        return given[:panels]
    columns = columns or (panels if panels < 4 else math.ceil(panels**0.5))
    rows = math.ceil(panels / columns)
    inches = size[0] * columns + 1.9, size[1] * rows + 0.7  # with room for a legend and a note
    if _offscreen.get():
        figure = FigureCanvasAgg(Figure(inches)).figure
    else:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=inches)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def set_ticks(ax: Axes, texts: Sequence[str], offset: float = 0) -> None:
    """Label the places 0, 1, 2 and so on of the x axis, plus `offset`, at a slant if they would touch."""
    ticks = pd.Series(texts).iloc[:: 1 + len(texts) // 25]
    letters = sum(max(map(len, text.split("\n"))) + 2 for text in ticks)
    slant = {"rotation": 40, "ha": "right"} if letters > 0.14 * ax.bbox.width else {"rotation": 0}
    ax.set_xticks(ticks.index + offset, ticks.map(literal), **slant)


def draw_matrix(ax: Axes, shares: Any, words: Sequence[str]) -> None:
    """Draw a square matrix of `shares` from 0 to 1, whose rows and columns are `words`."""
    ax.imshow(shares, vmin=0, vmax=1)
    set_ticks(ax, words)
    ax.set_yticks(ax.get_xticks(), [label.get_text() for label in ax.get_xticklabels()])
    ax.tick_params(length=0, labelsize=8, grid_alpha=0)


def colours(names: Sequence[str]) -> dict[str, Any]:
    """Return a colour for each of `names`. Many come from a colour map."""
    return dict(
        zip(names, sns.color_palette(PALETTE if len(names) <= 6 else "viridis", len(names)), strict=True)
    )


def draw_accuracy_axis(ax: Axes, runs: pd.DataFrame, metric: str) -> None:
    """If `metric` is an accuracy, scale the y axis from 0 to 1 and draw the highest level of chance."""
    if metric.endswith("acc"):
        ax.set_ylim(-0.04, 1.04)
    if metric == "ood_acc" and "chance" in runs:
        ax.axhline(runs["chance"].max(), color=GREY, linestyle=":", linewidth=1.1, label="chance")


def seeds_text(runs: pd.DataFrame, keys: Sequence[str]) -> str:
    """Return lines on how many seeds each mean has, and how many runs diverged or are unfinished."""
    runs = runs.groupby([codes(runs, keys), "seed"]).head(1)
    counts = ended(runs).groupby(codes(runs, keys)).size().tolist() or [0]
    fewest = f"{min(counts)} to " if min(counts) < max(counts) else ""
    troubles = [f"{count(number, 'run')} {cause}" for cause, number in left_out(runs).items() if number]
    return "\n".join([f"mean of {fewest}{count(max(counts), 'seed')}", *troubles])


def finish(
    axes: Sequence[Axes], runs: pd.DataFrame, named: Iterable[str], own: bool, title: str = ""
) -> Figure:
    """Add a legend with a `title`, and how `runs` differ besides the settings `named`. Return the figure.

    Both go beside the last axes, unless the figure is our `own`.
    """
    figure, note = axes[0].figure.figure, other_differences(runs, named)
    legend: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        legend |= dict(zip(map(literal, labels), handles, strict=True))
    labels = sorted(legend, key=lambda label: label.startswith(_AFTER_THE_SERIES))
    entries = {
        "handles": list(map(legend.get, labels)),
        "labels": labels,
        "title": title,
        "alignment": "left",
    }
    if not labels:  # matplotlib takes no handles, but not with no labels
        del entries["labels"]
    if title and own and len(axes) > 1:
        figure.legend(loc="outside right upper", **entries)
    elif title:
        axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), **entries)
    if note and own:
        figure.supxlabel(
            literal(note, int(14 * figure.get_figwidth())), x=0.01, ha="left", size=8, color=GREY
        )
    elif note:
        axes[-1].annotate(
            literal(note, 80), (0.5, 0), xycoords=axes[-1].xaxis.label, ha="center", va="top", size=7
        )
    return figure


def need_runs(runs: pd.DataFrame, what: str = "runs") -> None:
    """Raise `InputError` if the frame is empty. `what` names what is missing."""
    if runs.empty:
        raise InputError(f"the frame has no {what} to draw")
