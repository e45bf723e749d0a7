"""What became of each run, and what it scores. A network that decay has destroyed is `unfitted`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwcc.analysis.metric import Metric, metric_of, of_task
from cwcc.analysis.settings import require
from cwcc.errors import InputError, number
from cwcc.store.runs import FINISHED

OUTCOMES = ("reasoning", "memorising", "unfitted", "diverged")
UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Thresholds:
    """A run reasons if its OOD accuracy is above `reasoning`. Else it memorises if training reached `fitted`.

    By default `reasoning` is the 0.5 of the paper's Table 1. Where guessing scores a quarter or more, luck
    could pass that, so the default there is half-way from chance to 1.
    """

    reasoning: float | None = None
    fitted: float = 0.9

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if number(f"the {name} threshold", value or 0) > 1:
                raise InputError(f"the {name} threshold is an accuracy, from 0 to 1, not {value}")

    def __str__(self) -> str:
        bar = "0.5 (half-way from chance to 1, if chance is 0.25 or more)"
        return (
            f"Reasoning: OOD accuracy above {bar if self.reasoning is None else f'{self.reasoning:g}'}. "
            f"Memorising: otherwise, training accuracy of {self.fitted:g} or more. Unfitted: neither."
        )


def statuses(runs: pd.DataFrame) -> pd.Series:
    """Return each run's status. A frame with no such column is taken to hold finished runs."""
    return runs.get("status", pd.Series("done", runs.index))


def finished(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that reached their last step."""
    return runs[statuses(runs) == "done"]


def ended(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that count in a mean: those that finished or diverged."""
    return runs[statuses(runs).isin(FINISHED)]


def left_out(runs: pd.DataFrame) -> dict[str, int]:
    """Return how many runs did not reach their last step, by cause. Failed runs count as unfinished."""
    status = statuses(runs)
    return {"diverged": sum(status == "diverged"), UNFINISHED: sum(~status.isin(FINISHED))}


def worst_score(values: pd.Series | pd.DataFrame, metric: Metric) -> float | pd.Series:
    """Return the metric's worse bound, or without bounds the worst of `values`, column by column."""
    low, high = metric.bounds if metric.bounded else (values.min(), values.max())
    return low if metric.sign > 0 else high


def scores(runs: pd.DataFrame, metric: str | Metric) -> pd.Series:
    """Return each run's score, or NaN if it has not ended.

    To leave out a diverged run would flatter its setting, so it gets the `worst_score` among `runs`.
    """
    metric, status = metric_of(metric), statuses(runs)
    values = runs[metric.name].astype(float)
    values = values.where(np.isfinite(values) & (status == "done"))
    return values.mask(status == "diverged", worst_score(values, metric))


def scored(runs: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return `runs` with their `scores` as the metric, so that any part of them has the same scores."""
    return runs.assign(**{metric.name: scores(runs, metric), "status": "done"})


def main_metric(runs: pd.DataFrame) -> str:
    """Return the column to show: the task's metric, or token accuracy if no run got a whole answer right."""
    by_token = "ood_token_acc" in runs and runs["ood_token_acc"].notna().any() and not runs["ood_acc"].any()
    return "ood_token_acc" if by_token else metric_of(None, runs).name


def classify(runs: pd.DataFrame, thresholds: Thresholds | None = None) -> pd.DataFrame:
    """Return a copy of `runs` with the column `outcome`, which `thresholds` decide.

    An outcome is `reasoning`, `memorising`, `unfitted`, `diverged`, or `unfinished` for a run with none yet.
    """
    require(runs, "train_acc", "ood_acc")
    thresholds = thresholds or Thresholds()
    if not isinstance(thresholds, Thresholds):
        raise InputError(f"thresholds must be as in Thresholds(reasoning=0.8), not {thresholds!r}")
    chance = runs.get("chance", pd.Series(0, runs.index)).to_numpy(float)
    bar: float | np.ndarray | None = thresholds.reasoning
    if bar is None:
        bar = np.where(chance >= 0.25, (1 + chance) / 2, 0.5)
    train = runs["train_acc"].to_numpy(float)
    # No model predicts every token of a text, so such a task is fitted once guessing is beaten.
    fits = np.where(of_task(runs, "fits", True), train >= thresholds.fitted, train > chance)
    status = statuses(runs).to_numpy(str)
    cases = {
        "diverged": status == "diverged",
        UNFINISHED: status != "done",
        "reasoning": runs["ood_acc"].to_numpy(float) > bar,
        "memorising": fits,
    }
    return runs.assign(outcome=np.select(list(cases.values()), list(cases), "unfitted"))


def outcome_counts(runs: pd.DataFrame) -> dict[str, int]:
    """Return how many of the runs of `classify` have each outcome."""
    return {outcome: sum(runs["outcome"] == outcome) for outcome in (*OUTCOMES, UNFINISHED)}


def fitted(runs: pd.DataFrame, metric: Metric, thresholds: Thresholds | None = None) -> pd.Series:
    """Return for each run whether it has learned enough for `metric` to be judged: it memorises or reasons.

    Any run has, if the metric measures the fit itself, or if the frame has no accuracies to tell by.
    """
    if metric.name.startswith("train_") or not {"train_acc", "ood_acc"} <= set(runs):
        return pd.Series(True, runs.index)
    return classify(runs, thresholds)["outcome"].isin(["reasoning", "memorising"])
