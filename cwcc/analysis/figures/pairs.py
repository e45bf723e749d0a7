"""Accuracy by anchor pair: which held-out compositions a run got right."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import Target, literal
from cwcc.analysis.labels import printable
from cwcc.analysis.outcomes import statuses
from cwcc.analysis.settings import essential, groups, identify, require
from cwcc.analysis.style import COLORMAP, styled
from cwcc.errors import InputError


def has_pairs(accuracies: pd.DataFrame) -> bool:
    """Return whether the groups in a frame of `load_groups` are pairs of anchors."""
    return bool(len(accuracies)) and all(len(label.split()) == 2 for label in accuracies["group"].unique())


def pair_accuracy(accuracies: pd.DataFrame, ax: Target = None) -> Figure:
    """Draw the final accuracy on each anchor pair from the frame of `load_groups`, and return the figure.

    A dot marks the held-out pairs. Each run has its own panel, because each seed holds out its own pairs.
    """
    require(accuracies, "run_id", "split", "group", "accuracy")
    if not has_pairs(accuracies):
        raise InputError(
            "the frame has no accuracy by anchor pair: that takes a finished run of the anchor task"
        )
    runs, keys = identify(accuracies)
    apart = [*essential(runs, keys), "seed"]
    panels = list(groups(runs, apart))
    with styled():
        size = (3.6, 3.4) if len(panels) == 1 else (2.2, 2.25)
        axes = canvas.make_axes(ax, len(panels), size, margin=1.1, apart=apart)
        for each, (settings, run) in zip(axes, panels, strict=True):
            rows = accuracies[accuracies["run_id"] == run["run_id"].iloc[0]]
            pairs = [label.split() for label in rows["group"]]
            anchors = sorted({name for pair in pairs for name in pair}, key=lambda name: (len(name), name))
            first, second = np.array([[anchors.index(name) for name in pair] for pair in pairs]).T
            grid = np.full((len(anchors), len(anchors)), np.nan)
            diverged = statuses(run).iloc[0] == "diverged"
            grid[first, second] = np.nan if diverged else rows["accuracy"]
            image = each.imshow(grid, vmin=0, vmax=1, cmap=COLORMAP)
            held = (rows["split"] == "ood").to_numpy()
            dot = 14 * size[0] / len(anchors)
            each.plot(second[held], first[held], "o", color="white", mec="black", mew=0.6, markersize=dot)
            shown = range(0, len(anchors), 1 + len(anchors) // 11)
            for axis in (each.xaxis, each.yaxis):
                axis.set_ticks(shown, [literal(printable(anchors[index])) for index in shown], size=7.5)
            each.tick_params(length=0)
            each.grid(False)
            each.spines[:].set_visible(False)
            each.set_title(canvas.panel_title(settings) + ", diverged" * diverged, size=8.5)
        canvas.label_outer(axes, "Second anchor", "First anchor")
        bar = canvas.figure_of(axes[0]).colorbar(image, ax=axes, aspect=30, pad=0.03)
        bar.set_label("Final accuracy (dots: held-out pairs)", size=9)
        canvas.finish_colour_bar(bar, runs)
    return canvas.figure_of(axes[0])
