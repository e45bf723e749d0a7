"""The paper's figures and tables, under their numbers there, from the sweeps that were judged."""

import textwrap
import warnings
from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.style import PALETTE, styled
from cwcc.paper import tables
from cwcc.paper.claims.sweeps import PaperSweep
from cwcc.paper.presets import preset_figure

# By experiment. The paper has no figure of E9.
FIGURES = {
    "phase_diagram": "figure_1",
    "window_scan": "figure_2",
    "budget": "figure_3",
    "onset_coarse": "figure_4",
    "onset_fine": "figure_4",
    "gamma_scan": "figure_5",
    "basin": "figure_6",
    "depth": "figure_7",
    "optimizers": "figure_8",
    "condensation": "figure_9",
    "grokking": "figure_10",
    "scan_jump": "scan_jump",
}
TABLES = {"basin": "table_1", "optimizers": "table_2", "condensation": "table_3"}


def draw(runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], overridden: str) -> Figure:
    """Draw the paper's figure of `runs`. `curves` returns their metrics, and is called only if needed.

    The figure carries the paper's values, unless `overridden` says how the runs depart from the paper.
    """
    with offscreen(), warnings.catch_warnings(action="ignore"):
        figure = preset_figure(runs, curves, paper=not overridden)
        if overridden:
            with styled():
                text = textwrap.fill(f"Not the paper's settings: {overridden}", 100)
                figure.text(0.01, 0, text, va="top", size=8, color=PALETTE[1], parse_math=False)
    return figure


def draw_sweeps(shown: Sequence[PaperSweep]) -> Figure:
    """Draw the one figure that shows all the sweeps in `shown`."""
    members = [member for sweep in shown for member in sweep.members]
    overridden = " ".join(dict.fromkeys(word for sweep in shown for word in sweep.overridden.split()))
    return draw(runs_frame(members), lambda: metrics_frame(members), overridden)


def tabulate(sweep: PaperSweep) -> pd.DataFrame:
    """Return the paper's table of a sweep whose experiment is in `TABLES`."""
    frame = metrics_frame if sweep.experiment == "condensation" else runs_frame
    table = getattr(tables, TABLES[sweep.experiment])(frame(sweep.members), paper=not sweep.overridden)
    return table.assign(overridden=sweep.overridden) if sweep.overridden else table
