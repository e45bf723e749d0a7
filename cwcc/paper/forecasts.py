"""How good the early predictor is on runs that it has not seen, beside simpler ways to guess."""

from functools import partial

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import Vector, interval, share_interval
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.predictor import Forecaster, base_rate, from_diagnostics, labelled
from cwcc.analysis.settings import Names, codes, names, require
from cwcc.errors import InputError
from cwcc.paper.values import CONDENSATION_BAND


def _by_category(column: str, known: pd.DataFrame, runs: pd.DataFrame) -> Vector:
    """The base rate among the known runs with the same value; for a new value, among all of them."""
    probability = base_rate(known, runs)
    for value, alike in known.groupby(column):
        probability[(runs[column] == value).to_numpy()] = base_rate(alike, known)[0]
    return probability


FORECASTERS: dict[str, Forecaster] = {
    "diagnostics": from_diagnostics,
    "band": partial(_by_category, "in_band"),
    "strength": partial(_by_category, "nominal_strength"),
    "base_rate": base_rate,
}


def held_out_forecasts(
    curves: pd.DataFrame, hold_out: Names = (), thresholds: Thresholds | None = None
) -> pd.DataFrame:
    """Return a row for each finished run of `curves`, with `reasoned` and each forecaster's probability.

    Each probability is learnt from runs that share neither the run's seed nor any setting in `hold_out`.
    `thresholds` decide which runs reasoned.
    """
    runs, keys = labelled(curves, thresholds), list(dict.fromkeys(["seed", *names(hold_out)]))
    require(runs, *keys)
    runs["in_band"] = runs["early_condensation"].between(*CONDENSATION_BAND)
    runs["nominal_strength"] = runs["schedule.strength"].fillna(0.0) if "schedule.strength" in runs else 0.0
    values = np.column_stack([codes(runs, [key]) for key in keys])
    for _, fold in runs.groupby(codes(runs, keys)):
        known = runs[(values != values[fold.index[0]]).all(axis=1)]
        if known.empty:
            raise InputError(f"holding out {' and '.join(keys)} leaves no run to learn from; vary them more")
        for name, forecaster in FORECASTERS.items():
            runs.loc[fold.index, name] = forecaster(known, fold)
    return runs.drop(columns=["in_band", "nominal_strength"])


def forecast_scores(forecasts: pd.DataFrame, confidence: float = 0.95) -> pd.DataFrame:
    """Score each forecaster in the frame of `held_out_forecasts` by its `accuracy` and `brier` score.

    Seeds count equally. `behind` is how far the Brier score is above that of the diagnostics, with Student's
    interval over seeds.
    """
    require(forecasts, "seed", "reasoned", *FORECASTERS)
    truth, guesses = forecasts["reasoned"].astype(bool), forecasts[list(FORECASTERS)]
    brier = guesses.sub(truth, axis=0).pow(2).groupby(forecasts["seed"]).mean()
    right = guesses.gt(0.5).eq(truth, axis=0).groupby(forecasts["seed"]).mean()
    rows = []
    for name in FORECASTERS:
        behind = interval(brier[name] - brier["diagnostics"], confidence=confidence, method="t")
        rows.append(
            {"forecaster": name, "seeds": len(brier), "runs": len(truth), "accuracy": right[name].mean()}
            | {"brier": brier[name].mean(), "behind": behind.estimate, "low": behind.low, "high": behind.high}
        )
    return pd.DataFrame(rows)


def calibration(forecasts: pd.DataFrame, bins: int = 5) -> pd.DataFrame:
    """Return, for each of `bins` ranges of the predicted probability, the `share` of runs that reasoned.

    `forecasts` comes from `held_out_forecasts`. The exact interval takes the runs as independent, which those
    of one seed are not.
    """
    require(forecasts, "reasoned", "diagnostics")
    rows = []
    for index, runs in forecasts.groupby(np.minimum(forecasts["diagnostics"] * bins // 1, bins - 1)):
        share = share_interval(int(runs["reasoned"].sum()), len(runs), method="exact")
        rows.append(
            {"from": index / bins, "to": (index + 1) / bins, "runs": len(runs)}
            | {"predicted": runs["diagnostics"].mean(), "share": share.estimate}
            | {"low": share.low, "high": share.high}
        )
    return pd.DataFrame(rows)
