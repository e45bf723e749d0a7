"""The figure for a sweep, chosen from the settings that it swept."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.panels import with_bands
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import main_metric
from cwcc.analysis.references import steps_after
from cwcc.analysis.settings import KINDS, TREATMENTS, essential, identify

_STRENGTH = "schedule.strength"


def swept_fields(runs: pd.DataFrame) -> list[str]:
    """Return the settings that the runs differ in. The first is an onset, or else has the most values.

    Arms that only lack a scanned setting, as `none` lacks an onset, are its baselines and not a second one.
    """
    runs, keys = identify(runs)
    levels, fields = runs[keys].nunique(), essential(runs, keys)
    scanned = [key for key in fields if key not in KINDS]
    if not scanned:
        return fields
    x = max(scanned, key=lambda key: (levels[key] > 1 and key.endswith(".start"), levels[key]))
    main = runs.dropna(subset=x)
    rest = sorted(essential(main, keys, [x]), key=lambda key: (main[key].hasnans, -levels[key]))
    if _STRENGTH in rest and "budget" in main and main["budget"].nunique() < main[_STRENGTH].nunique():
        rest[rest.index(_STRENGTH)] = "budget"  # it was swept, and each onset or width has its own λ
    return [x, *rest]


def auto_figure(
    runs: pd.DataFrame, ax: canvas.Target = None, *, metric: str | Metric | None = None, **interval: Any
) -> Figure:
    """Choose a figure from what `runs` swept, draw it in `ax` or a new figure, and return the figure.

    One swept setting gives a curve, two give a heat map, and more give several heat maps. `metric` is by
    default the task's own, or token accuracy if no run got a whole answer right. `confidence`, `method` and
    `bounds` are as for `estimate`. A mean gets an interval from six seeds on, or from two if one is given.
    """
    canvas.need_runs(runs)
    metric = metric_of(metric or main_metric(runs), runs)
    for part in TREATMENTS:
        onset = f"{part}.start"
        if steps_after(runs, part) is not None and runs.groupby("steps")[onset].nunique().max() == 1:
            runs = with_bands(runs, metric)  # under `recovery`, each onset has baselines of its own length
            runs = runs.assign(**{onset: runs.groupby("steps")[onset].transform("first")})
            return scan(runs, onset, ax, hue=f"{part}.kind", metric=metric, **interval)
    x, *rest = swept_fields(runs) or ["schedule.kind"]
    if rest:
        return heat_map(runs, x, rest[0], ax, metric=metric, **interval)
    return scan(runs, x, ax, metric=metric, **interval)


def sweep_figure(
    runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], metric: Metric | None = None
) -> Figure:
    """Draw `auto_figure`, or the training curves that `curves` returns if only seeds were swept."""
    if not swept_fields(runs) and len(curves()):
        return training_curves(curves(), metric=metric)
    return auto_figure(runs, metric=metric)
