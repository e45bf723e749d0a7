"""The probability that a run will reason, from its weights early in training and no held-out data.

The model is a logistic regression on each diagnostic and its square, since too little decay and too much
both fail. Its form and its penalty are fixed, so validating it needs no second level of held-out runs.
"""

from collections.abc import Callable
from importlib.resources import files

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cwcc.analysis.intervals import Vector
from cwcc.analysis.outcomes import UNFINISHED, Thresholds, classify
from cwcc.analysis.settings import require, setting_columns
from cwcc.analysis.statistics import EARLY_SHARE, final_with_early
from cwcc.errors import InputError

DIAGNOSTICS = ("early_condensation", "early_bridge", "early_weight_norm_sq")
REFERENCE = files("cwcc.analysis") / "predictor_runs.csv"
_FREE_TO_DIFFER = ("schedule.strength", "model.gamma", "task.seed", "eval_every")
# What the runs learnt from had, if their table has no such column.
_IF_NOT_LISTED = {
    "intervention.kind": "none",
    "optimizer.lr_schedule": "constant",
    "optimizer.clip": np.nan,
    "optimizer.weight_decay": 0.0,
}

# From the runs to learn from, which have `reasoned`, and other runs, to the probabilities of the others.
Forecaster = Callable[[pd.DataFrame, pd.DataFrame], Vector]


def early_view(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each run with its early diagnostics, which are NaN until a fifth of its steps."""
    runs = final_with_early(frame).reset_index(drop=True)
    if "run_id" in runs:
        runs = runs.drop_duplicates("run_id", ignore_index=True)
    require(runs, *DIAGNOSTICS)
    if {"step", "steps"} <= set(runs):
        runs.loc[runs["step"] < np.floor(EARLY_SHARE * runs["steps"]), list(DIAGNOSTICS)] = np.nan
    return runs


def usable(runs: pd.DataFrame) -> list[str]:
    """Return the diagnostics that these runs have. One layer, or a custom model, has no bridge."""
    return [name for name in DIAGNOSTICS if runs[name].notna().any()]


def _features(runs: pd.DataFrame, columns: list[str]) -> Vector:
    with np.errstate(divide="ignore"):
        scaled = runs.assign(early_weight_norm_sq=np.log(runs["early_weight_norm_sq"].astype(float)))
    return scaled[columns].to_numpy(float)


def labelled(frame: pd.DataFrame, thresholds: Thresholds | None = None) -> pd.DataFrame:
    """Return the runs that have both early diagnostics and an outcome, with the outcome as `reasoned`."""
    runs = classify(early_view(frame), thresholds)
    known = np.isfinite(_features(runs, usable(runs))).all(axis=1) & bool(usable(runs))
    runs = runs[known & (runs["outcome"] != UNFINISHED)].reset_index(drop=True)
    if runs.empty:
        raise InputError("no run has both early diagnostics and an outcome to learn from")
    return runs.assign(reasoned=runs["outcome"] == "reasoning")


def base_rate(known: pd.DataFrame, runs: pd.DataFrame) -> Vector:
    """Give each of `runs` the share of `known` that reasoned, with half a run added to each side."""
    return np.full(len(runs), (known["reasoned"].sum() + 0.5) / (len(known) + 1))


def from_diagnostics(known: pd.DataFrame, runs: pd.DataFrame) -> Vector:
    """Fit the regression to the runs `known`, and return each of `runs`' probability of reasoning."""
    if known["reasoned"].nunique() < 2:
        return base_rate(known, runs)
    columns = [name for name in usable(known) if name in usable(runs)]
    probability, features = np.full(len(runs), np.nan), _features(runs, columns)
    if columns and (ready := np.isfinite(features).all(axis=1)).any():
        with_squares = FunctionTransformer(lambda x: np.hstack([x, x**2]))
        model = make_pipeline(StandardScaler(), with_squares, LogisticRegression(C=1.0, max_iter=1000))
        model.fit(_features(known, columns), known["reasoned"])
        probability[ready] = model.predict_proba(features[ready])[:, 1]
    return probability


def _notes(known: pd.DataFrame, runs: pd.DataFrame) -> list[str]:
    # Where `known` lacks a column, a kind or a target that differs has already said why.
    known = known.assign(**{name: value for name, value in _IF_NOT_LISTED.items() if name not in known})
    compared = {*known, "model._target_"} - set(_FREE_TO_DIFFER)
    settings = [name for name in setting_columns(runs) if name in compared]
    new = pd.DataFrame(
        {name: ~runs[name].isin(known.get(name, ())) & runs[name].notna() for name in settings}
    )
    return [
        f"no run it learnt from has this {', '.join(new.columns[row])}" if row.any() else ""
        for row in new.reindex(runs.index).to_numpy(bool)
    ]


def predict_reasoning(
    curves: pd.DataFrame, learn_from: pd.DataFrame | None = None, thresholds: Thresholds | None = None
) -> pd.DataFrame:
    """Return a row for each run of `curves`, running or finished, with its `probability` of reasoning.

    It learns from the finished runs among the curves `learn_from`, by default from ours on the anchor task.
    `thresholds` decide which of those reasoned. The column `note` says why a run has no probability, or in
    which settings it is unlike all the runs that were learnt from.
    """
    if learn_from is None:
        with REFERENCE.open() as file:
            learn_from = pd.read_csv(file, dtype={"run_id": str})
    known, runs = labelled(learn_from, thresholds), early_view(curves)
    if known["reasoned"].nunique() < 2:
        raise InputError("learn_from needs some runs that reason and some that do not")
    runs = runs.assign(probability=from_diagnostics(known, runs), note=_notes(known, runs))
    runs.loc[runs["probability"].isna(), "note"] = "it has no diagnostics at a fifth of its steps"
    return runs
