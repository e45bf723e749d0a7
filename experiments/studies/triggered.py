"""Decay that opens itself, against the best fixed window and constant decay, one setting at a time."""

from collections.abc import Iterator

import pandas as pd

from experiments.studies.lab import Lab
from experiments.studies.study import Study, accuracy, typical_difference

BASE = {"model.gamma": 0.8, "model.depth": 2, "optimizer": "adamw"}
SETTINGS: dict[str, dict[str, object]] = {
    "the paper's": {},
    "γ = 0.5": {"model.gamma": 0.5},
    "γ = 1.1": {"model.gamma": 1.1},
    "SGD": {"optimizer": "sgd"},
    "4 layers": {"model.depth": 4},
}
FIXED = ["early", "middle", "late"]


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Train the preset `triggered` in each of `SETTINGS`, and yield a table with a row for each run."""
    parts = []
    for name, changes in SETTINGS.items():
        words = [f"{key}={value}" for key, value in (BASE | changes).items()]
        runs = lab.runs("+experiment=triggered", "seed=range(2000,2006)", *words)
        kept = runs[["run_id", "arm", "seed", "status", "onset", "budget", "train_acc", "ood_acc"]]
        parts.append(kept.assign(setting=name))
    yield pd.concat(parts)


def _by_arm(runs: pd.DataFrame) -> pd.DataFrame:
    scores = runs.pivot(index="seed", columns="arm", values="ood_acc")
    return scores.assign(best=scores[scores[FIXED].mean().idxmax()])


def _gaps(setting: str, scores: pd.DataFrame) -> dict[str, str]:
    rivals = {"the best fixed window": "best", "constant decay": "constant", "no decay": "none"}
    return {"setting": setting} | {
        f"against {name}": typical_difference(scores["triggered"] - scores[arm])
        for name, arm in rivals.items()
    }


def _means(setting: str, runs: pd.DataFrame) -> dict[str, str]:
    scores, arms = _by_arm(runs), runs.groupby("arm")
    row = {"setting": setting} | {f"`{arm}`": accuracy(scores[arm]) for arm in runs["arm"].unique()}
    onsets = arms.get_group("triggered")["onset"]
    return row | {
        "opens at": f"{onsets.min():,.0f} to {onsets.max():,.0f}",
        "`until_norm` spends": f"{arms['budget'].mean()['until_norm'] / arms['budget'].max()['middle']:.0%}",
    }


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each arm's mean, and the trigger's lead over its rivals."""
    settings = dict(list(runs.groupby("setting", sort=False)))
    scores = {name: _by_arm(rows) for name, rows in settings.items()}
    scores["all five, averaged in each seed"] = pd.concat(scores.values()).groupby("seed").mean()
    return {
        "means": pd.DataFrame([_means(*each) for each in settings.items()]),
        "gaps": pd.DataFrame([_gaps(*each) for each in scores.items()]),
    }


STUDY = Study("docs/findings/triggered.md", "experiments/results/triggered.csv", collect, tables)
