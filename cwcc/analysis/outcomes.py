"""What became of each run. A network that decay has destroyed is `unfitted`, never `memorising`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwcc.analysis.settings import require
from cwcc.errors import InputError, number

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
            if (value is not None or name == "fitted") and number(f"the {name} threshold", value) > 1:
                raise InputError(f"the {name} threshold is an accuracy, from 0 to 1, not {value}")

    def __str__(self) -> str:
        bar = "0.5 (half-way from chance to 1, if chance is 0.25 or more)"
        return (
            f"Reasoning: OOD accuracy above {bar if self.reasoning is None else f'{self.reasoning:g}'}. "
            f"Memorising: otherwise, training accuracy of {self.fitted:g} or more. Unfitted: neither."
        )


def statuses(runs: pd.DataFrame) -> pd.Series:
    """Return each run's status. A frame with no such column is taken to hold finished runs."""
    return runs["status"] if "status" in runs else pd.Series("done", runs.index)


def finished(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that reached their last step. Only their metrics are ever averaged."""
    return runs[statuses(runs) == "done"]


def left_out(runs: pd.DataFrame) -> dict[str, int]:
    """Return how many runs `finished` drops, by cause. Failed runs count as unfinished."""
    status = statuses(runs)
    diverged = int((status == "diverged").sum())
    return {"diverged": diverged, UNFINISHED: int((status != "done").sum()) - diverged}


def main_metric(runs: pd.DataFrame) -> str:
    """Return the column to show: OOD accuracy, or token accuracy if no run got a whole answer right."""
    by_token = "ood_token_acc" in runs and runs["ood_token_acc"].notna().any() and not runs["ood_acc"].any()
    return "ood_token_acc" if by_token else "ood_acc"


def classify(runs: pd.DataFrame, thresholds: Thresholds | None = None) -> pd.DataFrame:
    """Return a copy of `runs` with the column `outcome`, which `thresholds` decide.

    An outcome is `reasoning`, `memorising`, `unfitted`, `diverged`, or `unfinished` for a run with none yet.
    """
    require(runs, "train_acc", "ood_acc")
    thresholds = thresholds or Thresholds()
    bar: float | np.ndarray | None = thresholds.reasoning
    if bar is None:
        chance = runs["chance"].to_numpy(float) if "chance" in runs else np.zeros(len(runs))
        bar = np.where(chance >= 0.25, (1 + chance) / 2, 0.5)
    status = statuses(runs).to_numpy(str)
    cases = {
        "diverged": status == "diverged",
        UNFINISHED: status != "done",
        "reasoning": runs["ood_acc"].to_numpy(float) > bar,
        "memorising": runs["train_acc"].to_numpy(float) >= thresholds.fitted,
    }
    return runs.assign(outcome=np.select(list(cases.values()), list(cases), "unfitted"))
