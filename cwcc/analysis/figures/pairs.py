"""Accuracy by anchor pair: which held-out compositions a run got right."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import Target
from cwcc.analysis.labels import printable
from cwcc.analysis.outcomes import statuses
from cwcc.analysis.settings import essential, groups, identify, require
from cwcc.analysis.style import styled
from cwcc.errors import InputError


@styled()
def pair_accuracy(accuracies: pd.DataFrame, ax: Target = None) -> Figure:
    """Draw the final accuracy on each anchor pair from the frame of `load_groups`, and return the figure.

    A dot marks the held-out pairs. Each run has its own panel, because each seed holds out its own pairs.
    """
    require(accuracies, "run_id", "split", "group", "accuracy")
    if {len(label.split()) for label in accuracies["group"]} != {2}:
        raise InputError("the frame has no accuracy by anchor pair: that takes a finished run of task=anchor")
    runs, keys = identify(accuracies)
    apart = [*essential(runs, keys), "seed"]
    panels = list(groups(runs, apart))
    inches = 3.5 if len(panels) == 1 else 2.2
    axes = canvas.make_axes(ax, len(panels), (inches, inches), margin=1.1, apart=apart)
    for each, (settings, run) in zip(axes, panels, strict=True):
        rows = accuracies[accuracies["run_id"] == run["run_id"].iloc[0]]
        pairs = rows["group"].str.split(expand=True)
        anchors = pd.Index(sorted(set(pairs.stack()), key=lambda name: (len(name), name)))
        grid = rows.pivot_table("accuracy", pairs[0], pairs[1]).reindex(index=anchors, columns=anchors)
        title = canvas.panel_title(settings)
        if statuses(run).iloc[0] == "diverged":
            grid, title = grid * float("nan"), f"{title}, diverged"
        canvas.draw_matrix(each, grid, list(map(printable, anchors)))
        held = pairs[rows["split"] == "ood"].map(anchors.get_loc)
        each.plot(held[1], held[0], "wo", mec="black", mew=0.6, markersize=14 * inches / len(anchors))
        each.set_title(title, size=8.5)
    canvas.label_outer(axes, "Second anchor", "First anchor")
    label = "Final accuracy (dots: held-out pairs)"
    canvas.draw_colour_bar(axes, axes[0].images[-1], label, canvas.chance_levels(runs, "ood_acc"))
    return canvas.finish(axes, runs, apart, ax is None)
