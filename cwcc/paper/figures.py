"""The paper's figures, by their numbers there. Figure 9 is in `diagnostics_figure`.

Each takes the frame of `load_runs` (Figure 10: of `load_metrics`) and optional axes `ax`, and returns the
matplotlib figure. `paper=True` overlays the values that the paper's text states. Those that draw intervals
take `confidence`, `method` and `bounds`, as `estimate` does.
"""

import math
from typing import Unpack

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import Target
from cwcc.analysis.figures.curves import Marks, draw_curves
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.intervals import IntervalOptions
from cwcc.analysis.labels import value_text
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.settings import essential, identify, require, varying
from cwcc.analysis.statistics import GROKKED, grok_steps
from cwcc.analysis.style import styled
from cwcc.errors import InputError
from cwcc.paper.values import EXPERIMENTS, GROK_STEP, stated_in

ONSET, STRENGTH, GAMMA = "schedule.start", "schedule.strength", "model.gamma"


def figure_1(runs: pd.DataFrame, ax: Target = None, *, paper: bool = False) -> Figure:
    """Draw OOD accuracy over initial scale and constant strength, from the `phase_diagram` preset (E1)."""
    return heat_map(runs, GAMMA, STRENGTH, ax, stated=stated_in("phase_diagram", paper))


def figure_2(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw OOD accuracy by the window's onset, beside the baselines, from `window_scan` (E2a)."""
    return scan(runs, ONSET, ax, stated=stated_in("window_scan", paper), **interval)


def figure_3(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw OOD accuracy by the placement and width of one budget, from the `budget` preset (E2b)."""
    require(runs, "arm")
    place = runs["arm"].astype(str).str.extract(r"^(early|middle|late)_(?:narrow|wide)$")[0]
    x = "Placement" if place.notna().all() and varying(runs, ["schedule.width"]) else "arm"
    shown = runs.assign(Placement=place.to_numpy())
    hue = "schedule.width" if x != "arm" else None
    return scan(shown, x, ax, hue=hue, stated=stated_in("budget", paper), **interval)


def figure_4(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw the window's early edge, from `onset_coarse` (E6), `onset_fine` (E7), or both in two panels."""
    both = ("onset_coarse", "onset_fine")
    if isinstance(ax, Axes) or "experiment" not in runs or not set(both) <= set(runs["experiment"]):
        return scan(runs, ONSET, ax, stated=stated_in("onset_fine", paper), **interval)
    with styled():
        axes = canvas.make_axes(ax, 2, (5.8, 2.6), columns=1)
        for each, name in zip(axes, both, strict=True):
            rows = runs[runs["experiment"] == name]
            scan(rows, ONSET, each, stated=stated_in(name, paper), **interval)
            each.set_title(f"{EXPERIMENTS[name].label}: {EXPERIMENTS[name].title.lower()}")
        axes[0].set_xlabel("")
    return canvas.figure_of(axes[0])


def figure_5(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw OOD accuracy by onset at each initial scale, from the `gamma_scan` preset (E5)."""
    return scan(runs, ONSET, ax, hue=GAMMA, stated=stated_in("gamma_scan", paper), **interval)


def figure_6(
    runs: pd.DataFrame,
    ax: Target = None,
    *,
    paper: bool = False,
    thresholds: Thresholds | None = None,
    **interval: Unpack[IntervalOptions],
) -> Figure:
    """Draw every seed at each initial scale, and count those that reason, from the `basin` preset (E8)."""
    runs = classify(runs, thresholds)
    return scan(runs, GAMMA, ax, stated=stated_in("basin", paper), joined=False, tally=True, **interval)


def figure_7(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw OOD accuracy by onset at four layers, from the `depth` preset (E10)."""
    return scan(runs, ONSET, ax, hue="model.depth", stated=stated_in("depth", paper), **interval)


def figure_8(
    runs: pd.DataFrame, ax: Target = None, *, paper: bool = False, **interval: Unpack[IntervalOptions]
) -> Figure:
    """Draw OOD accuracy by schedule and optimizer, from the `optimizers` preset (E11)."""
    require(runs, "arm")
    shown = runs.assign(Schedule=runs["arm"])
    return scan(
        shown, "Schedule", ax, hue="optimizer.kind", stated=stated_in("optimizers", paper), **interval
    )


def best_strength(curves: pd.DataFrame) -> float:
    """Return the λ at which constant decay groks soonest, or if none does, that of the best accuracy."""
    require(curves, "schedule.kind", "schedule.strength")
    runs = grok_steps(curves).dropna(subset="schedule.strength")
    if runs.empty:
        raise InputError("no run has a schedule.strength")
    if (runs["schedule.kind"] == "constant").any():
        runs = runs[runs["schedule.kind"] == "constant"]
    scores = runs.groupby("schedule.strength").agg({"grok_step": "median", "ood_acc": "mean"})
    return float(scores.sort_values(["grok_step", "ood_acc"], ascending=[True, False]).index[0])


def figure_10(
    curves: pd.DataFrame, ax: Axes | None = None, *, paper: bool = False, strength: float | None = None
) -> Figure:
    """Draw the curves of constant decay and of a window, from the `grokking` preset (E4).

    Both have the given `strength`. By default it is the one that is best for constant decay.
    """
    require(curves, STRENGTH)
    canvas.need_runs(curves, "metrics")
    chosen = best_strength(curves) if strength is None else strength
    rows = curves[[math.isclose(value, chosen) for value in curves[STRENGTH]]]
    if rows.empty:
        present = ", ".join(map(value_text, sorted(curves[STRENGTH].dropna().unique())))
        raise InputError(f"no run has {STRENGTH}={chosen}; the values are {present}")
    rows, keys = identify(rows)
    crowded = len(essential(rows, varying(rows, keys))) > 1 and ax is None
    marks: Marks = {f"grokked ({GROKKED})": (None, GROKKED)}
    marks |= {f"paper: {name} groks": (step, GROKKED) for name, step in GROK_STEP.items() if paper}
    with styled():
        figure = draw_curves(rows, ax, "ood_acc", overlay=not crowded, marks=marks)
        (figure.suptitle if crowded else (ax or figure.axes[0]).set_title)(f"λ = {value_text(chosen)}")
    return figure
