"""The figure for a sweep, chosen from the settings that it swept."""

from collections.abc import Callable
from typing import Unpack

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.bands import ONSETS, with_windows
from cwcc.analysis.figures.canvas import Target
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.heat_map import heat_map
from cwcc.analysis.figures.panels import distinguishing
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.intervals import IntervalOptions
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import main_metric
from cwcc.analysis.references import steps_after
from cwcc.analysis.settings import KINDS, TREATMENTS, identify


def swept_fields(runs: pd.DataFrame) -> list[str]:
    """Return the settings that the runs differ in, with the best one for the x axis first.

    Arms that only lack a scanned setting, as `none` lacks an onset, are its baselines and not a second one.
    """
    runs, keys = identify(runs)
    fields = distinguishing(runs, keys)
    scanned = [key for key in fields if key not in KINDS]
    if not scanned:
        return fields

    def merit(key: str) -> tuple[bool, bool, int]:
        levels = runs[key].nunique()
        return levels > 1 and key in ONSETS, levels > 1 and pd.api.types.is_numeric_dtype(runs[key]), levels

    x = max(scanned, key=merit)
    main = runs[runs[x].notna()]
    rest = distinguishing(main, keys, given=[x])
    return [x, *sorted(rest, key=lambda key: (main[key].hasnans, -main[key].nunique()))]


def _on_one_axis(runs: pd.DataFrame) -> pd.DataFrame:
    """Where some arms scan a window of decay and others an intervention, they share the axis of onsets."""
    onsets = runs.reindex(columns=ONSETS)
    if onsets.nunique().min() < 2 or onsets.notna().all(axis=1).any():
        return runs
    return runs.drop(columns=ONSETS).assign(**{ONSETS[0]: onsets.max(axis=1).to_numpy()})


def auto_figure(
    runs: pd.DataFrame,
    ax: Target = None,
    *,
    metric: str | Metric | None = None,
    **interval: Unpack[IntervalOptions],
) -> Figure:
    """Choose a figure from what `runs` swept, draw it in `ax` or a new figure, and return the figure.

    One swept setting gives a curve, two give a heat map, and more give several heat maps. `metric` is by
    default the task's own, or token accuracy if no run got a whole answer right. `confidence`, `method` and
    `bounds` are as for `estimate`. A mean gets an interval from six seeds on, or from two if one is given.
    """
    canvas.need_runs(runs)
    metric = metric_of(metric or main_metric(runs), runs)
    runs = _on_one_axis(with_windows(runs, metric))
    for part, onset in zip(TREATMENTS, ONSETS, strict=True):
        if steps_after(runs, part) is not None:  # under `recovery`, each onset has baselines of its length
            onsets = runs.groupby("steps")[onset]
            if onsets.nunique().max() == 1:
                placed = runs.assign(**{onset: onsets.transform("first").to_numpy()})
                return scan(placed, onset, ax, hue=f"{part}.kind", metric=metric, **interval)
    x, *rest = swept_fields(runs) or ["schedule.kind"]
    if rest:
        return heat_map(runs, x, rest[0], ax, metric=metric, **interval)
    return scan(runs, x, ax, metric=metric, **interval)


def sweep_figure(
    runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], metric: str | Metric | None = None
) -> Figure:
    """Draw `auto_figure`, or the training curves that `curves` returns if only seeds were swept."""
    if not swept_fields(runs) and len(curves()):
        return training_curves(curves(), metric=metric)
    return auto_figure(runs, metric=metric)
