"""Final OOD accuracy against what the weights looked like early in training."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.labels import axis_name, describe, interval_text
from cwcc.analysis.outcomes import finished
from cwcc.analysis.settings import Names, essential, groups, identify, names, varying
from cwcc.analysis.statistics import final_with_early, spearman
from cwcc.analysis.style import styled
from cwcc.errors import choice, flag
from cwcc.paper.values import CONDENSATION_BAND, SPEARMAN, stated


@styled()
def figure_9(
    curves: pd.DataFrame,
    ax: canvas.Target = None,
    *,
    paper: bool = False,
    diagnostics: Names | None = None,
    confidence: float = 0.95,
) -> Figure:
    """E3: final OOD accuracy against each diagnostic at a fifth of training, a point for each run.

    The frame comes from `load_metrics` or `with_early_diagnostics`. One `ax` gets the first diagnostic. The
    correlation pools schedules, as the paper's does; any other setting that varies gets panels of its own.
    """
    runs, keys = identify(final_with_early(curves))
    wanted = names(diagnostics or ["condensation", "bridge"])[: 1 if isinstance(ax, Axes) else None]
    pooled = [key for key in keys if key.startswith(("schedule.", "arm"))]
    apart, coloured = essential(runs, keys, pooled), varying(runs, essential(runs, pooled))
    palette = canvas.colours([describe(settings) for settings, _ in groups(runs, coloured)])
    parts = [(settings, rows, name) for settings, rows in groups(runs, apart) for name in wanted]
    axes = canvas.make_axes(ax, len(parts), (3.4, 3.0), len(wanted))
    for each, (settings, rows, name) in zip(axes, parts, strict=True):
        x = "early_" + choice("diagnostics", name, ["condensation", "bridge", "weight_norm_sq"])
        for key, points in groups(finished(rows), coloured):
            label = describe(key)
            sns.scatterplot(
                points, x=x, y="ood_acc", ax=each, color=palette[label], label=label, legend=False
            )
            mean = [stated("condensation", points.iloc[0], metric) for metric in (x, "ood_acc")]
            if paper and mean[0] and mean[1]:
                each.plot(
                    mean[0].value, mean[1].value, "*", c=palette[label], ms=10, mec="k", label="paper: mean"
                )
        rho, low, high = spearman(rows, x, across=pooled, confidence=confidence).loc[
            0, ["rho", "low", "high"]
        ]
        title = f"{describe(settings)}\nSpearman ρ = {rho:.2f} {interval_text(low, high)}"
        if flag("paper", paper) and name in SPEARMAN:
            title += f"; paper: {SPEARMAN[name]}"
        if paper and name == "condensation":
            each.axvspan(*CONDENSATION_BAND, color=canvas.GREY, alpha=0.12, lw=0, label="paper's band")
        canvas.draw_accuracy_axis(each, rows, "ood_acc")
        each.set_title(canvas.literal(title.strip(), 50), size=9)
        each.set(xlabel=f"{axis_name(name)} early in training", ylabel="Final OOD accuracy")
    seeds = canvas.seeds_text(runs, keys).replace("mean of", "a point for each of")
    return canvas.finish(axes, runs, [*coloured, *apart], ax is None, seeds)
