"""Which figure each preset gets."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.scan import scan
from cwcc.analysis.figures.sweeps import sweep_figure
from cwcc.analysis.labels import describe
from cwcc.analysis.settings import groups, named_groups
from cwcc.errors import InputError
from cwcc.paper import figures
from cwcc.paper.diagnostics_figure import figure_9
from cwcc.paper.figures import ONSET, STRENGTH
from cwcc.paper.values import stated_in


def _side_by_side(runs: pd.DataFrame) -> Figure:
    """Every setting on one axis, for a preset whose arms each vary something else."""
    settings = [
        rows[["seed", "status", "chance", "ood_acc"]].assign(arm=describe(arm | name))
        for arm, members in groups(runs, ["arm"])
        for name, rows in named_groups(members)
    ]
    figure = scan(pd.concat(settings), "arm")
    figure.set_size_inches(9.5, 5.5)  # room for the slanted labels
    return figure


def scan_jump(runs: pd.DataFrame, paper: bool) -> Figure:
    """Draw token accuracy by arm, from the `scan_jump` preset (E9). The paper has no figure of it."""
    return scan(runs, "arm", metric="ood_token_acc", stated=stated_in("scan_jump", paper))


# Each takes a frame and `paper=`. `cwcc reproduce` names a figure's file after its function.
FIGURES: dict[str, Callable[..., Figure]] = {
    "phase_diagram": figures.figure_1,
    "window_scan": figures.figure_2,
    "budget": figures.figure_3,
    "onset_coarse": figures.figure_4,
    "onset_fine": figures.figure_4,
    "gamma_scan": figures.figure_5,
    "basin": figures.figure_6,
    "depth": figures.figure_7,
    "optimizers": figures.figure_8,
    "condensation": figure_9,
    "grokking": figures.figure_10,
    "scan_jump": scan_jump,
    "triggered": lambda runs, paper: scan(runs, "arm"),
    "interventions": lambda runs, paper: _side_by_side(runs),
    "cliff": lambda runs, paper: scan(runs, ONSET, hue=STRENGTH),
    "travel": lambda runs, paper: scan(runs.assign(arm=runs["schedule.kind"]), ONSET, hue="model.dim"),
}
FROM_CURVES = ("condensation", "grokking")


def preset_figure(runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], *, paper: bool = False) -> Figure:
    """Draw the figure of the preset that `runs` belong to, or else the one that any sweep gets.

    `curves` returns the runs' metrics, and is called only if needed. `paper` adds the paper's values.
    """
    experiment = runs["experiment"].iloc[0] if "experiment" in runs else None
    if experiment in FIGURES:
        with suppress(InputError):  # overrides can take away what a figure is about
            return FIGURES[experiment](curves() if experiment in FROM_CURVES else runs, paper=paper)
    return sweep_figure(runs, curves)
