"""Accuracy by anchor pair: which held-out compositions a run got right."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.labels import describe
from cwcc.analysis.outcomes import finished
from cwcc.analysis.settings import essential, groups, identify, require
from cwcc.analysis.style import styled


@styled()
def pair_accuracy(accuracies: pd.DataFrame, ax: canvas.Target = None) -> Figure:
    """Draw the final accuracy on each anchor pair from the frame of `load_groups`, and return the figure.

    A dot marks the held-out pairs. Each finished run has a panel, because each seed holds out its own pairs.
    """
    require(accuracies, "run_id", "split", "group", "accuracy")
    accuracies = finished(accuracies[accuracies["group"].astype(str).str.count(" ") == 1])
    canvas.need_runs(accuracies, "finished run of the anchor task")
    runs, keys = identify(accuracies)
    apart = [*essential(runs, keys), "seed"]
    parts = list(groups(runs, apart))
    axes = canvas.make_axes(ax, len(parts), (2.8, 2.8))
    for each, (settings, run) in zip(axes, parts, strict=True):
        rows = accuracies[accuracies["run_id"].isin(run["run_id"])]
        pairs = rows["group"].str.split(expand=True)
        anchors = pd.Index(sorted(set(pairs.stack()), key=lambda name: (len(name), name)))
        grid = rows.pivot_table("accuracy", pairs[0], pairs[1]).reindex(index=anchors, columns=anchors)
        canvas.draw_matrix(each, grid, anchors)
        held = pairs[rows["split"] == "ood"].map(anchors.get_loc)
        each.plot(held[1], held[0], "wo", mec="black", mew=0.6, markersize=40 / len(anchors))
        each.set(title=canvas.literal(describe(settings), 32), xlabel="Second anchor", ylabel="First anchor")
    each.figure.colorbar(each.images[-1], ax=axes, label="Final accuracy (dots: held-out pairs)")
    return canvas.finish(axes, runs, apart, ax is None)
