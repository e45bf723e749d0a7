"""What a scan and a heat map share: scores, windows, panels, and each panel's baselines."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwcc.analysis.edges import Edges
from cwcc.analysis.figures import canvas
from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.metric import Metric, metric_of
from cwcc.analysis.outcomes import scores
from cwcc.analysis.settings import (
    KINDS,
    TREATMENTS,
    background,
    essential,
    groups,
    identify,
    require,
    varying,
    without_plain_arms,
)
from cwcc.analysis.statistics import mean_interval, one_row_a_run
from cwcc.analysis.verdicts import NEGLIGIBLE
from cwcc.analysis.windows import scan_edges, scans
from cwcc.errors import InputError, choice


def band(edges: Edges, metric: Metric) -> dict[str, Any]:
    """Return the columns that make a figure shade a window, if `window_sentence` gives its edges."""
    if edges.verdict not in ("window", "undecided") or not edges.gain > NEGLIGIBLE * (metric.margin or 0):
        return {}
    label = "critical window" if edges.verdict == "window" else "possible window"
    return {"band": label, "opens": np.nan_to_num(edges.opens), "closes": np.fmin(edges.closes, np.inf)}


def with_bands(runs: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return the runs with the columns of `band` for each scan of onsets, unless they have them."""
    if "band" in runs:
        return runs
    runs = runs.reset_index(drop=True).assign(row=range(len(runs)), band=None)
    for scan in scans(runs.copy(), None, metric):
        for column, value in band(scan_edges(scan, metric), metric).items():
            runs.loc[scan.runs["row"], column] = value
    return runs


def band_places(runs: pd.DataFrame, x: str, levels: Sequence[float]) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield the label and the edges of any window in `runs`, on an axis with `levels` at 0, 1, 2, ..."""
    if x.endswith(".start"):
        for _, run in runs.dropna(subset="band")[:1].iterrows():
            yield run["band"], np.interp([run["opens"], run["closes"]], levels, range(len(levels)))


def prepared(
    runs: pd.DataFrame, metric: Metric, options: dict, *drawn: str
) -> tuple[pd.DataFrame, list[str]]:
    """Check a figure's input, and return `identify` of the runs, with their `score` and their bands."""
    require(runs, *drawn)
    for name in options:
        choice("a further argument", name, ["confidence", "method", "bounds"])
    bounds = np.array(options.get("bounds") or (0, 1))
    if bounds.shape != (2,) or bounds.dtype.kind not in "if":
        raise InputError("bounds must be the lowest and the highest value, as in (0, 1)")
    mean_interval(pd.Series(), metric, **options)  # refuses bad options, even if nothing gets an interval
    canvas.need_runs(runs.dropna(subset=drawn), f"runs with a {' and a '.join(drawn)}")
    runs, keys = identify(with_bands(runs if "arm" in drawn else without_plain_arms(runs), metric))
    one_row_a_run(runs, keys)
    metric = metric_of(metric, bounds=options.get("bounds"))
    return runs.assign(score=scores(runs, metric)), keys


def ends(values: pd.Series, metric: Metric, options: dict) -> tuple[float, float]:
    """Return the interval of the mean of seeds' `values`. With few seeds, it is NaN unless `options` ask."""
    if values.count() < (2 if options else ENOUGH_SEEDS):
        return np.nan, np.nan
    return mean_interval(values.dropna(), metric, **options)[1:3]


def explanation(runs: pd.DataFrame, keys: list[str], options: dict) -> str:
    """Return what a figure's means, dots and intervals are, in a few lines."""
    text = f"{canvas.seeds_text(runs, keys)}\nsmall dots: seeds"
    if options or runs["seed"].nunique() >= ENOUGH_SEEDS:
        text += f"\nintervals: {100 * options.get('confidence', 0.95):g}%"
    return text


def _is_treatment(key: str) -> bool:
    """Return whether a baseline differs from the runs beside it in this column, by its very nature."""
    return key.split(".")[0] in (*TREATMENTS, "decay", "arm")


def facets(
    runs: pd.DataFrame, main: pd.DataFrame, keys: list[str], apart: list[str], coloured: Sequence[str] = ()
) -> Iterator[tuple[dict, pd.DataFrame, pd.DataFrame, list[str]]]:
    """Split `main` by `apart`. Yield each panel's settings, its runs, its baselines and what names those.

    Baselines are the other `runs`, except those with a setting of another panel. They are named by their
    kind, by any setting that the panel lacks, and by what else tells them apart besides a colour.
    """
    for settings, rows in groups(main, apart):
        side = runs.drop(main.index)
        names = ["arm"] if "arm" in keys else varying(runs, KINDS)
        setup = [key for key in keys if not _is_treatment(key) and main[key].count()]
        for key in setup:
            side = side[~side[key].isin(main[key]) | side[key].isin(rows[key])]
        names += [key for key in setup if not side[key].dropna().isin(rows[key]).all()]
        names += essential(side, varying(side, keys), [*names, *set(coloured) & set(setup)])
        yield settings, rows, side, list(dict.fromkeys(names + background(side)))
