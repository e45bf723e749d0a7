"""Does timing matter under a warm-up, a cosine rate and decoupled decay? Four onsets at two equal doses."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.scan import scan
from cwcc.errors import InputError
from cwcc.paper.claims.text import figure
from cwcc.search.rounds import run_ids
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain, levels

PRESET, ONSET = "+experiment=modern", "schedule.start"
TRIALS = f"{PRESET} schedule=constant,window {ONSET}=25% schedule.budget=400,800,1200,1600 seed=range(4)"
HALF_WAY = 0.58  # from no decay's OOD accuracy to 1, which leaves most room for a difference either way


def collect(lab: Lab) -> pd.DataFrame:
    """Train the trials, and then the preset `modern`, which must have the low budget that they choose."""
    trials = lab.results(lab.sweep(TRIALS)).assign(arm="trial")
    means = trials.groupby(trials["budget"].round())["ood_acc"].transform("mean")
    chosen = trials.loc[(means - HALF_WAY).abs().idxmin()]
    if chosen["run_id"] not in run_ids(lab.sweep(f"{PRESET} seed=0")):
        raise InputError(
            f"the trials chose schedule.budget={chosen['budget']:g}; commit that in the preset first"
        )
    return pd.concat([trials, lab.results(lab.sweep(f"{PRESET} seed=range(2000,2024)"))])


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each schedule against no decay and constant decay, and the trials."""
    arms = dict(list(runs.assign(budget=runs["budget"].round()).groupby("arm")))
    answers = [{"budget": "0", "decay": "none"} | levels(arms["none"])]
    for budget, constant in arms["constant"].groupby("budget"):
        windows = arms["window"][arms["window"]["budget"] == budget].groupby(ONSET)
        settings = {"constant": constant} | {f"from {onset:,.0f}": rows for onset, rows in windows}
        for name, rows in settings.items():
            row = {"budget": figure(budget), "decay": name, "λ": f"{rows['schedule.strength'].iloc[0]:.3g}"}
            row |= levels(rows) | {"over no decay": gain(rows, arms["none"])}
            answers.append(row | {"over constant decay": "" if rows is constant else gain(rows, constant)})
    trials = arms["trial"].pivot_table("ood_acc", "budget", "schedule.kind")
    return {
        "answers": pd.DataFrame(answers),
        "budgets": trials.map(figure).rename(figure).reset_index(),
    }


def draw(runs: pd.DataFrame) -> Figure:
    """Draw OOD accuracy by onset at each budget, with both controls."""
    return scan(runs[runs["arm"] != "trial"], ONSET, hue="budget")


STUDY = Study(
    "modern", ["steps", "budget", "schedule.kind", ONSET, "schedule.strength"], collect, blocks, draw
)
