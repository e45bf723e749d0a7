"""Is there a window on two-hop facts? Choose a budget on four seeds, then scan the onset on fresh ones."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis import auto_figure, window_edges, window_sentence
from cwcc.paper.claims.text import figure
from experiments.studies.lab import Lab
from experiments.studies.study import Study, budgets_tried, gain

PRESET, ONSET = "+experiment=facts", "schedule.start"
# The budget with the best mean over both schedules is chosen, which favours neither.
TRIALS = "task=facts eval_every=500 schedule=constant,window schedule.budget=1000,3000,9000 seed=range(4)"
SEEDS = "seed=range(2000,2024)"
# The scan has a cliff. These runs ask whether it is still there at the task's default budget.
WEAKER = f"{PRESET} {SEEDS} schedule=window schedule.budget=3000 {ONSET}=0,25%"


def collect(lab: Lab) -> pd.DataFrame:
    """Train the trials, and then the preset `facts`, which must have the budget that they choose."""
    trials = lab.results(lab.sweep(TRIALS)).assign(arm="trial")
    best = trials.groupby("budget")["ood_acc"].mean().idxmax()
    lab.require_dose(PRESET, trials[trials["budget"] == best], f"schedule.budget={best:g}")
    scan = lab.results(lab.sweep(f"{PRESET} {SEEDS}"))
    return pd.concat([trials, scan, lab.results(lab.sweep(WEAKER)).assign(arm="weaker")])


def _scan(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[~runs["arm"].isin(["trial", "weaker"])]


def _gains(windows: pd.DataFrame, none: pd.DataFrame) -> pd.DataFrame:
    """Return each onset's mean, and its gains over as long a run of `none` and over onset 0."""
    table = []
    for onset, rows in windows.groupby(ONSET):
        table.append(
            {
                "onset": f"{onset:,.0f}",
                "OOD accuracy": figure(rows["ood_acc"].mean()),
                "over no decay": gain(rows, none[none["steps"].isin(rows["steps"])]),
                "over onset 0": gain(rows, windows[windows[ONSET] == 0]) if onset else "",
            }
        )
    return pd.DataFrame(table)


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: the budgets that were tried, each onset's gains, and the window."""
    arms = dict(list(runs.groupby("arm")))
    onsets = _gains(arms["window"], arms["none"])
    onsets["over constant decay"] = [
        gain(rows, arms["constant"]) for _, rows in arms["window"].groupby(ONSET)
    ]
    sentences = map(window_sentence, window_edges(_scan(runs)).to_dict("records"))
    return {
        "budgets": budgets_tried(arms["trial"]),
        "onsets": onsets,
        "weaker": _gains(arms["weaker"], arms["none"]),
        "window": pd.DataFrame({"`window_edges` says": sentences}),
    }


def draw(runs: pd.DataFrame) -> Figure:
    """Draw OOD accuracy by onset, with both controls."""
    return auto_figure(_scan(runs))


STUDY = Study("facts", ["steps", "budget", "schedule.kind", ONSET, "schedule.width"], collect, blocks, draw)
