"""Final OOD accuracy against what the weights looked like early in training."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import GREY, INK, Legend, Target, mark
from cwcc.analysis.labels import axis_name, count, describe
from cwcc.analysis.outcomes import finished
from cwcc.analysis.settings import Names, essential, groups, identify, names, require, varying
from cwcc.analysis.statistics import final_with_early, spearman
from cwcc.analysis.style import MARKERS, styled
from cwcc.paper.values import CONDENSATION_BAND, SPEARMAN, stated


def _correlation(runs: pd.DataFrame, column: str, pooled: list[str], confidence: float) -> str:
    result = spearman(runs, column, across=pooled, confidence=confidence).iloc[0]
    size = f"{count(result['runs'], 'run')}, {count(result['seeds'], 'seed')}"
    if pd.isna(result["rho"]):
        return f"no correlation to measure ({size})"
    return f"Spearman ρ = {result['rho']:.2f} [{result['low']:.2f}, {result['high']:.2f}]\n{size}"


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
    require(runs, *(f"early_{name}" for name in wanted))
    pooled = [key for key in keys if key.startswith("schedule.") or key == "arm"]
    apart = essential(runs, [key for key in keys if key not in pooled])
    coloured = varying(runs, essential(runs, pooled))
    series = [describe(settings) for settings, _ in groups(runs, coloured)]
    palette = canvas.colours(len(series), ordered=True)
    looks = {name: {"color": palette[i], "marker": MARKERS[i % 6]} for i, name in enumerate(series)}
    legend: Legend = {name or "one run": mark(**look) for name, look in looks.items()}
    panels = [(settings, rows, name) for settings, rows in groups(runs, apart) for name in wanted]
    with styled():
        axes = canvas.make_axes(ax, len(panels), (3.4, 3.0), columns=len(wanted), margin=1.7, apart=apart)
        for each, (settings, rows, name) in zip(axes, panels, strict=True):
            column = f"early_{name}"
            for key, points in groups(finished(rows), coloured):
                look = looks[describe(key)]
                sns.scatterplot(points, x=column, y="ood_acc", ax=each, s=26, linewidth=0.4, zorder=3, **look)
                values = [stated("condensation", points.iloc[0], metric) for metric in (column, "ood_acc")]
                if paper and values[0] and values[1]:
                    star: dict[str, Any] = {"marker": "*", "markersize": 10, "mew": 0.7, "mec": INK}
                    each.plot(values[0].value, values[1].value, color=look["color"], zorder=4, **star)
                    legend["paper (mean)"] = mark(mfc="white", **star)
            if paper and name == "condensation":
                each.axvspan(*CONDENSATION_BAND, color=GREY, alpha=0.12, linewidth=0, zorder=0)
                legend["paper's band"] = Patch(color=GREY, alpha=0.12, linewidth=0)
            title = _correlation(rows, column, pooled, confidence)
            title += f"; paper: {SPEARMAN[name]}" if paper and name in SPEARMAN else ""
            each.set_title("\n".join(filter(None, [canvas.panel_title(settings), title])), size=9)
            canvas.draw_accuracy_axis(each, rows, "ood_acc", legend)
            steps = finished(rows)["early_step"].dropna().unique()
            when = f"step {steps[0]:,.0f}" if len(steps) == 1 else "a fifth of training"
            each.set(xlabel=f"{axis_name(name)} at {when}", ylabel="Final OOD accuracy" * (name == wanted[0]))
        canvas.note_left_out(runs, legend)
        canvas.draw_legend(axes, legend, ax is None)
    return canvas.figure_of(axes[0])
