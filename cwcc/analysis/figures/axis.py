"""Where a setting's values stand along an x axis, and how they are labelled."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.textpath import TextToPath
from matplotlib.ticker import MaxNLocator

from cwcc.analysis.figures.canvas import literal
from cwcc.analysis.labels import value_text


class Axis(NamedTuple):
    """Where each value of a setting stands along an axis, and the ticks that label the axis."""

    places: dict[Any, float]  # by value, in units of the gap between neighbours
    ticks: dict[float, str]
    numeric: bool


def lay_out(values: pd.Series, column: str) -> Axis:
    """Place a setting's `values` along an axis: to scale, or evenly if that would crowd some of them."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    levels = sorted(values.unique()) if numeric else list(values.unique())
    gaps = np.diff(levels) if numeric else np.array([])
    if len(gaps) and gaps.min() >= 0.4 * gaps.mean():
        places = {level: (level - levels[0]) / gaps.min() for level in levels}
        ticked = levels
        if len(levels) > 8:
            rounded = MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(levels[0], levels[-1])
            ticked = [tick for tick in rounded if levels[0] <= tick <= levels[-1]]
        return Axis(places, {(tick - levels[0]) / gaps.min(): value_text(tick) for tick in ticked}, numeric)
    places = {level: float(index) for index, level in enumerate(levels)}
    shown = levels[:: 1 + len(levels) // 25]
    return Axis(places, {places[level]: value_text(level, column) for level in shown}, numeric)


def set_ticks(ax: Axes, ticks: dict[float, str], inches: float) -> None:
    """Label an x axis that is so many `inches` long, at a slant if need be. Set its limits first."""
    ax.set_xticks(list(ticks), [literal(text) for text in ticks.values()])
    measure = TextToPath().get_text_width_height_descent
    widths = [
        max(measure(line, label.get_fontproperties(), False)[0] for line in label.get_text().split("\n"))
        for label in ax.get_xticklabels()
    ]
    points = 72 * inches / np.ptp(ax.get_xlim())  # to a unit of the axis
    neighbours = pairwise(zip(ticks, widths, strict=True))
    if any((right - left) * points < (wide + wider) / 2 + 3 for (left, wide), (right, wider) in neighbours):
        texts = [literal(text.replace("\n", ", ")) for text in ticks.values()]
        ax.set_xticklabels(texts, rotation=40, ha="right", rotation_mode="anchor")
