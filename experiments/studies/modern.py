"""Does timing matter under a warm-up, a cosine rate and decoupled decay? Four onsets at two equal doses."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.scan import scan
from cwcc.paper.claims.text import figure
from experiments.studies.lab import Lab
from experiments.studies.study import Study, budgets_tried, gain, levels

PRESET, ONSET = "+experiment=modern", "schedule.start"
TRIALS = f"{PRESET} schedule=constant,window {ONSET}=25% schedule.budget=400,800,1200,1600 seed=range(4)"
HALF_WAY = 0.58  # from no decay's OOD accuracy to 1, which leaves most room for a difference either way


def collect(lab: Lab) -> pd.DataFrame:
    """Train the trials, and then the preset `modern`, which must have the low budget that they choose."""
    trials = lab.results(lab.sweep(TRIALS)).assign(arm="trial")
    best = (trials.groupby("budget")["ood_acc"].mean() - HALF_WAY).abs().idxmin()
    lab.require_dose(PRESET, trials[trials["budget"] == best], f"schedule.budget={best:g}")
    return pd.concat([trials, lab.results(lab.sweep(f"{PRESET} seed=range(2000,2024)"))])


def _row(budget: float, decay: str, runs: pd.DataFrame) -> dict[str, str]:
    strength, fit = runs["schedule.strength"].fillna(0).iloc[0], runs["train_acc"].mean()
    setting = {"budget": f"{budget:,.0f}", "decay": decay, "λ": f"{strength:.3g}"}
    return setting | {"training accuracy": figure(fit)} | levels(runs)


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each window against constant decay and the first window, and the trials."""
    arms = dict(list(runs.groupby("arm")))
    answers = [_row(0, "none", arms["none"])]
    for budget, constant in arms["constant"].groupby("budget"):
        answers.append(_row(budget, "constant", constant))
        windows = dict(list(arms["window"][arms["window"]["budget"] == budget].groupby(ONSET)))
        for onset, rows in windows.items():
            row = _row(budget, f"from {onset:,.0f}", rows) | {"over constant decay": gain(rows, constant)}
            answers.append(row | {"over onset 0": gain(rows, windows[0]) if onset else ""})
    return {"answers": pd.DataFrame(answers), "budgets": budgets_tried(arms["trial"])}


def draw(runs: pd.DataFrame) -> Figure:
    """Draw OOD accuracy by onset at each budget, with both controls."""
    rows = runs[runs["arm"] != "trial"].round({"schedule.strength": 2})
    return scan(rows, ONSET, hue="budget")


STUDY = Study(
    "modern", ["steps", "budget", "schedule.kind", ONSET, "schedule.strength"], collect, blocks, draw
)
