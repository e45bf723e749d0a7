"""Which settings split runs into panels, and which baselines stand beside each panel."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.bands import ONSETS, with_windows
from cwcc.analysis.intervals import IntervalOptions
from cwcc.analysis.metric import Metric
from cwcc.analysis.settings import (
    KINDS,
    TREATMENTS,
    background,
    codes,
    essential,
    groups,
    identify,
    require,
    varying,
    without_plain_arms,
)
from cwcc.analysis.statistics import one_row_a_run
from cwcc.analysis.summary import shown_interval


def prepared(
    runs: pd.DataFrame, metric: Metric, options: IntervalOptions, *drawn: str
) -> tuple[pd.DataFrame, list[str]]:
    """Check a figure's input, and return `identify` of the runs, with their windows if onsets are `drawn`."""
    require(runs, metric.name, *drawn)
    shown_interval([], metric, options)  # refuses bad options, even if nothing gets an interval
    canvas.need_runs(runs.dropna(subset=drawn), f"runs with a {' and a '.join(drawn)}")
    runs, keys = identify(runs if "arm" in drawn else without_plain_arms(runs))
    one_row_a_run(runs, keys)
    return with_windows(runs, metric) if drawn[0] in ONSETS else runs.assign(edges=None), keys


def distinguishing(runs: pd.DataFrame, keys: Sequence[str], given: Sequence[str] = ()) -> list[str]:
    """Return the fewest of `keys` that, with `given`, tell the runs apart.

    If a swept budget set the strength, the budget stands in for the strength.
    """
    fields, strength = varying(runs, keys), "schedule.strength"
    if strength in fields and "budget" in runs and runs["budget"].nunique() < runs[strength].nunique():
        swapped = ["budget" if name == strength else name for name in fields]
        if codes(runs, swapped).equals(codes(runs, fields)):
            fields = swapped
    return essential(runs, fields, given)


def is_treatment(key: str) -> bool:
    """Return whether a baseline differs from the runs beside it in this column, by its very nature."""
    return key.split(".")[0] in (*TREATMENTS, "arm", "budget")


def facets(
    main: pd.DataFrame, side: pd.DataFrame, keys: Sequence[str], apart: Sequence[str]
) -> Iterator[tuple[dict, pd.DataFrame, pd.DataFrame]]:
    """Split `main` by `apart`, and yield each panel's settings, its runs, and its baselines from `side`.

    A baseline is left out if its value of any of `keys` belongs to another panel.
    """
    setup = [key for key in keys if not is_treatment(key) and (key in apart or not key.startswith("decay."))]
    for settings, rows in groups(main, apart):
        beside = side
        for key in setup:
            beside = beside[~beside[key].isin(main[key]) | beside[key].isin(rows[key])]
        yield settings, rows, beside


def baseline_keys(
    side: pd.DataFrame, main: pd.DataFrame, keys: Sequence[str], given: Sequence[str] = ()
) -> list[str]:
    """Return the settings that name the baselines `side` beside the runs of `main`.

    They are their kind, any setting that none of those runs has, and what else tells them apart.
    """
    named = ["arm"] if "arm" in keys else [key for key in KINDS if key in keys]
    for key in keys:
        if not is_treatment(key) and main[key].count() and not side[key].dropna().isin(main[key]).all():
            named.append(key)
    named += essential(side, varying(side, keys), [*named, *given])
    return list(dict.fromkeys(named + background(side)))
