"""Which settings split runs into panels, and which baselines stand beside each panel."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cwcc.analysis.settings import KINDS, TREATMENTS, background, codes, essential, groups, varying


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
