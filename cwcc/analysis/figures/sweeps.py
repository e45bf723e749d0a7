"""The figure for a sweep: the paper's where it is a preset, and otherwise one chosen from what it swept."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.diagnostics import figure_9
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.settings import identify, require
from cwcc.errors import InputError
from cwcc.paper import figures as numbered
from cwcc.paper.figures import ONSET, Target

# experiment: its figure, and whether that is drawn from curves
PRESETS: dict[str, tuple[Callable[..., Figure], bool]] = {
    "phase_diagram": (numbered.figure_1, False),
    "window_scan": (numbered.figure_2, False),
    "budget": (numbered.figure_3, False),
    "onset_coarse": (numbered.figure_4, False),
    "onset_fine": (numbered.figure_4, False),
    "gamma_scan": (numbered.figure_5, False),
    "basin": (numbered.figure_6, False),
    "depth": (numbered.figure_7, False),
    "optimizers": (numbered.figure_8, False),
    "condensation": (figure_9, True),
    "grokking": (numbered.figure_10, True),
}
_KINDS = ("arm", "schedule.kind")


def swept_fields(runs: pd.DataFrame) -> list[str]:
    """What the runs differ in, with the best field for the x axis first.

    Arms that only lack a scanned field, as `none` lacks an onset, are its baselines and not a second field.
    """
    runs, keys = identify(runs)
    fields = canvas.distinguishing(runs, keys)
    scanned = [key for key in fields if key not in _KINDS]
    if not scanned:
        return fields

    def merit(key: str) -> tuple[bool, bool, int]:
        several = runs[key].nunique() > 1
        return (
            several and key == ONSET,
            several and pd.api.types.is_numeric_dtype(runs[key]),
            runs[key].nunique(),
        )

    x = max(scanned, key=merit)
    main = runs[runs[x].notna()]
    rest = canvas.distinguishing(main, keys, given=[x])
    return [x, *sorted(rest, key=lambda key: (main[key].hasnans, -main[key].nunique()))]


def auto_figure(runs: pd.DataFrame, ax: Target = None, *, metric: str | None = None) -> Figure:
    """One swept field gives a curve, two a heat map, and more a heat map for each value of the rest.

    `metric` is OOD accuracy, or token accuracy where no run got a whole answer right.
    """
    require(runs, "ood_acc")
    canvas.need_runs(runs)
    if metric is None:
        by_token = (
            "ood_token_acc" in runs and runs["ood_token_acc"].notna().any() and not runs["ood_acc"].any()
        )
        metric = "ood_token_acc" if by_token else "ood_acc"
    x, *rest = swept_fields(runs) or ["schedule.kind"]
    return heat_map(runs, x, rest[0], ax, metric=metric) if rest else scan(runs, x, ax, metric=metric)


def sweep_figure(runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], *, paper: bool = False) -> Figure:
    """`curves` is called only if they are needed. With nothing swept but seeds, they are the figure."""
    experiment = runs["experiment"].iloc[0] if "experiment" in runs else None
    with suppress(InputError):  # overrides can take away what a figure is about
        if experiment in PRESETS:
            draw, from_curves = PRESETS[experiment]
            return draw(curves() if from_curves else runs, paper=paper)
        if experiment == "scan_jump":
            return scan(runs, "arm", metric="ood_token_acc", paper=experiment if paper else None)
        if experiment == "triggered":
            return scan(runs, "arm")
        if experiment == "cliff":
            return scan(runs, ONSET, hue="schedule.strength")
        if experiment == "travel":
            return scan(runs.assign(arm=runs["schedule.kind"]), ONSET, hue="model.dim")
        if not swept_fields(runs):
            return training_curves(curves())
    return auto_figure(runs)
