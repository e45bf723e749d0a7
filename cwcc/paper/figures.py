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
from cwcc.analysis.figures.canvas import GREY, INK, Target
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.labels import value_text
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.settings import essential, identify, require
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
    for each, name in zip(canvas.make_axes(ax, 2, (5.8, 2.8), columns=1), both, strict=True):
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
    return scan(
        classify(runs, thresholds), GAMMA, ax, stated=stated_in("basin", paper), tally=True, **interval
    )


def figure_7(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by onset at four layers, from the `depth` preset (E10)."""
    return scan(runs, ONSET, ax, hue="model.depth", stated=stated_in("depth", paper), **interval)


def figure_8(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Any) -> Figure:
    """Draw OOD accuracy by schedule and optimizer, from the `optimizers` preset (E11)."""
    require(runs, "arm")
    shown = runs.assign(Schedule=runs["arm"])
    return scan(
        shown, "Schedule", ax, hue="optimizer.kind", stated=stated_in("optimizers", paper), **interval
    )


def best_strength(curves: pd.DataFrame) -> float:
    """Return the λ at which constant decay groks soonest, or if none does, that of the best accuracy."""
    runs = grok_steps(curves)
    constant = runs[runs["schedule.kind"] == "constant"]
    scores = (
        (constant if len(constant) else runs)
        .groupby(STRENGTH)
        .agg({"grok_step": "median", "ood_acc": "mean"})
    )
    return scores.sort_values(["grok_step", "ood_acc"], ascending=[True, False]).index[0]


@styled()
def figure_10(
    curves: pd.DataFrame, ax: Axes | None = None, *, paper: bool = False, strength: float | None = None
) -> Figure:
    """Draw the curves of constant decay and of a window, from the `grokking` preset (E4).

    Both have the given `strength`. By default it is the one that is best for constant decay.
    """
    require(curves, STRENGTH)
    canvas.need_runs(curves.dropna(subset=STRENGTH), "runs with decay")
    chosen = best_strength(curves) if strength is None else number("strength", strength)
    rows = curves[np.isclose(curves[STRENGTH], chosen, atol=0)]
    canvas.need_runs(rows, f"runs of strength {chosen:g}, only of {sorted(set(curves[STRENGTH].dropna()))},")
    crowded = len(essential(*identify(rows))) > 1
    axes = [] if crowded and ax is None else canvas.make_axes(ax, 1, (5.6, 3.0))
    figure = training_curves(rows, axes[0] if axes else None)
    for each in axes or figure.axes:
        each.axhline(GROKKED, color=GREY, linewidth=0.8, linestyle="-.", label=f"grokked ({GROKKED})")
        for (name, step), marker in zip(
            GROK_STEP.items() if flag("paper", paper) else [], "P*", strict=False
        ):
            each.plot(step, GROKKED, marker, color=INK, mfc="white", ms=8, label=f"paper: {name} groks")
    figure.legends.clear()
    canvas.draw_legend(axes or figure.axes, rows, ax is None)
    (axes[0].set_title if axes else figure.suptitle)(f"λ = {value_text(chosen)}")
    return figure
