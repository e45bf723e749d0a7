"""The paper's figures, by their numbers there. Figure 9 is in `diagnostics_figure`.

Each takes the frame of `load_runs` (Figure 10: of `load_metrics`) and optional axes `ax`, and returns the
matplotlib figure. `paper=True` overlays the values that the paper's text states. Figures 1 to 8 also
take `confidence`, `method` and `bounds`, as `estimate` does.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import Target
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.settings import codes, identify, require
from cwcc.analysis.statistics import GROKKED, grok_steps
from cwcc.analysis.style import styled
from cwcc.errors import flag, number
from cwcc.paper.values import EXPERIMENTS, GROK_STEP, stated_in

ONSET, STRENGTH, GAMMA = "schedule.start", "schedule.strength", "model.gamma"


def figure_1(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy over initial scale and constant strength, from the `phase_diagram` preset (E1)."""
    return heat_map(runs, GAMMA, STRENGTH, ax, stated=stated_in("phase_diagram", paper), **interval)


def figure_2(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by the window's onset, beside the baselines, from `window_scan` (E2a)."""
    return scan(runs, ONSET, ax, stated=stated_in("window_scan", paper), **interval)


def figure_3(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by the placement and width of one budget, from the `budget` preset (E2b)."""
    require(runs, "arm")
    shown = runs.assign(Placement=runs["arm"].replace("_(narrow|wide)$", "", regex=True))
    return scan(shown, "Placement", ax, hue="schedule.width", stated=stated_in("budget", paper), **interval)


@styled()
def figure_4(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw the window's early edge, from `onset_coarse` (E6), `onset_fine` (E7), or both in two panels."""
    both = ["onset_coarse", "onset_fine"]
    if isinstance(ax, Axes) or not set(both) <= set(runs.get("experiment", [])):
        return scan(runs, ONSET, ax, stated=stated_in("onset_fine", paper), **interval)
    for each, name in zip(canvas.make_axes(ax, 2, (5.8, 2.8), 1), both, strict=True):
        figure = scan(
            runs[runs["experiment"] == name], ONSET, each, stated=stated_in(name, paper), **interval
        )
        each.set_title(f"{EXPERIMENTS[name].label}: {EXPERIMENTS[name].title.lower()}")
    return figure


def figure_5(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by onset at each initial scale, from the `gamma_scan` preset (E5)."""
    return scan(runs, ONSET, ax, hue=GAMMA, stated=stated_in("gamma_scan", paper), **interval)


def figure_6(
    runs: pd.DataFrame,
    ax: Target = None,
    *,
    paper: bool = False,
    thresholds: Thresholds | None = None,
    **interval: Any,
) -> Figure:
    """Draw every seed at each initial scale, and count those that reason, from the `basin` preset (E8)."""
    runs, keys = identify(classify(runs, thresholds).sort_values(GAMMA))
    reasons = (runs["outcome"] == "reasoning").groupby(codes(runs, keys))
    tallies = map(
        "{} ({}/{} reason)".format, runs[GAMMA], reasons.transform("sum"), reasons.transform("size")
    )
    lookup = stated_in("basin", paper)
    stated = lookup and (lambda run, metric: lookup({**run, GAMMA: run["gamma"]}, metric))
    return scan(
        runs.assign(gamma=runs[GAMMA], **{GAMMA: list(tallies)}), GAMMA, ax, stated=stated, **interval
    )


def figure_7(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by onset at four layers, from the `depth` preset (E10)."""
    return scan(runs, ONSET, ax, hue="model.depth", stated=stated_in("depth", paper), **interval)


def figure_8(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by schedule and optimizer, from the `optimizers` preset (E11)."""
    return scan(runs, "arm", ax, hue="optimizer.kind", stated=stated_in("optimizers", paper), **interval)


@styled()
def figure_10(
    curves: pd.DataFrame, ax: Axes | None = None, *, paper: bool = False, strength: float | None = None
) -> Figure:
    """Draw the curves of constant decay and of a window, from the `grokking` preset (E4).

    Both have the given `strength`. By default it is the one that is best for constant decay.
    """
    require(curves, STRENGTH)
    if strength is None:
        runs = grok_steps(curves[curves["schedule.kind"] == "constant"])
        canvas.need_runs(runs, "constant decay by which to choose a strength")
        scores = runs.groupby(STRENGTH).agg({"grok_step": "median", "ood_acc": "mean"})
        strength = scores.sort_values(["grok_step", "ood_acc"], ascending=[True, False]).index[0]
    rows = curves[np.isclose(curves[STRENGTH], number("strength", strength), atol=0)]
    canvas.need_runs(rows, f"runs of strength {strength:g}")
    (ax,) = canvas.make_axes(ax, 1, (5.6, 3.0))
    ax.axhline(GROKKED, color=canvas.GREY, linewidth=0.8, linestyle="-.", label=f"grokked ({GROKKED})")
    if flag("paper", paper):
        for (name, step), marker in zip(GROK_STEP.items(), "P*", strict=True):
            ax.plot(step, GROKKED, f"k{marker}", mfc="white", ms=8, zorder=5, label=f"paper: {name} groks")
    ax.set_title(f"λ = {strength:g}", loc="left")
    return training_curves(rows, ax)
