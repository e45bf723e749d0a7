"""Final OOD accuracy against what the weights looked like early in training."""

from itertools import cycle

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, INK, Target
from cwcc.analysis.labels import axis_name, count, describe_each, interval_text, score_text
from cwcc.analysis.outcomes import finished
from cwcc.analysis.settings import Names, essential, groups, identify, in_order, names, varying
from cwcc.analysis.statistics import final_with_early, spearman
from cwcc.analysis.style import MARKERS, styled
from cwcc.errors import choice, flag
from cwcc.paper.values import CONDENSATION_BAND, SPEARMAN, stated


def _draw_paper(ax: Axes, runs: pd.DataFrame, palette: dict) -> None:
    """Draw the band of condensation that the paper gives, and its mean for each strength."""
    ax.axvspan(*CONDENSATION_BAND, color=GREY, alpha=0.12, linewidth=0, zorder=0, label="paper's band")
    for run in runs.drop_duplicates("series").to_dict("records"):
        x, y = (stated("condensation", run, metric) for metric in ("early_condensation", "ood_acc"))
        if x and y:
            ax.plot(x.value, y.value, "*", color=palette[run["series"]], ms=10, mec=INK, label="paper (mean)")


@styled()
def figure_9(
    curves: pd.DataFrame,
    ax: Target = None,
    *,
    paper: bool = False,
    diagnostics: Names | None = None,
    confidence: float = 0.95,
) -> Figure:
    """E3: final OOD accuracy against each diagnostic at a fifth of training, a point for each run.

    The frame comes from `load_metrics` or `with_early_diagnostics`. One `ax` gets the first diagnostic. The
    correlation pools schedules, as the paper's does; any other setting that varies gets panels of its own.
    """
    canvas.need_runs(curves, "metrics")
    runs, keys = identify(final_with_early(curves))
    wanted = names(diagnostics or ["condensation", "bridge"])[: 1 if isinstance(ax, Axes) else None]
    for name in wanted:
        choice("diagnostics", name, [column[6:] for column in runs.filter(regex="^early_")])
    pooled = [key for key in keys if key.startswith("schedule.") or key == "arm"]
    apart = essential(runs, [key for key in keys if key not in pooled])
    coloured = varying(runs, essential(runs, pooled))
    runs["series"] = [name or "one run" for name in describe_each(runs, coloured)]
    series = in_order(runs, coloured)["series"].unique()
    palette = dict(zip(series, canvas.colours(len(series), 3), strict=True))
    panels = [(settings, rows, name) for settings, rows in groups(runs, apart) for name in wanted]
    axes = canvas.make_axes(ax, len(panels), (3.4, 3.0), columns=len(wanted), margin=1.7, apart=apart)
    for each, (settings, rows, name) in zip(axes, panels, strict=True):
        column, done = f"early_{name}", finished(rows)
        for (label, colour), marker in zip(palette.items(), cycle(MARKERS), strict=False):
            points = done[done["series"] == label]
            sns.scatterplot(
                points, x=column, y="ood_acc", ax=each, color=colour, marker=marker, label=label, legend=False
            )
        result = spearman(rows, column, across=pooled, confidence=confidence).iloc[0]
        title = f"Spearman ρ = {score_text(result['rho'])} {interval_text(result['low'], result['high'])}"
        title += f"\n{count(result['runs'], 'run')}, {count(result['seeds'], 'seed')}"
        if flag("paper", paper) and name in SPEARMAN:
            title += f"; paper: {SPEARMAN[name]}"
        if paper and name == "condensation":
            _draw_paper(each, done, palette)
        each.set_title(f"{canvas.panel_title(settings)}\n{title}".strip(), size=9)
        canvas.draw_accuracy_axis(each, rows, "ood_acc")
        steps = done["early_step"].dropna().unique()
        when = f"step {steps[0]:,.0f}" if len(steps) == 1 else "a fifth of training"
        each.set(xlabel=f"{axis_name(name)} at {when}", ylabel="Final OOD accuracy")
    canvas.draw_legend(axes, runs, ax is None)
    return canvas.finish(axes, runs, [*coloured, *apart], ax is None)
