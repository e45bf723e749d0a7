"""Does the window travel? A scan of onsets on each arm of the preset `travel`."""

from dataclasses import replace

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis.edges import find_edges
from cwcc.analysis.outcomes import scores
from cwcc.paper.claims.text import with_interval
from cwcc.spec.schedules import Window
from cwcc.sweep.sweep import Member
from experiments.studies.lab import Lab
from experiments.studies.study import Study

ONSET, ONSETS = "schedule.start", "0%,0.5%,2%,7.5%,15%,30%,45%,60%,75%"


def _with_equal_recovery(member: Member) -> Member:
    window = member.spec.schedule
    if not isinstance(window, Window):
        return member
    return Member(member.arm, replace(member.spec, steps=window.start + 2 * window.width))


def collect(lab: Lab) -> pd.DataFrame:
    """Train the scans. Each run ends as long after its window closes as that window is wide."""
    sweep = lab.sweep(f"+experiment=travel seed=range(2000,2009) {ONSET}={ONSETS}")
    return lab.results(replace(sweep, members=tuple(map(_with_equal_recovery, sweep.members))))


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's table: what each arm's scan says about a window."""
    answers = []
    for arm, rows in runs.assign(score=scores(runs, "ood_acc")).groupby("arm", sort=False):
        undecayed = rows[rows[ONSET].isna()].set_index("seed")["score"]
        windows = rows.dropna(subset=ONSET).pivot(index="seed", columns=ONSET, values="score")
        edges = find_edges(windows.columns, windows.sub(undecayed, axis=0), "ood_acc")
        answers.append(
            {
                "arm": f"`{arm}`",
                "verdict": f"`{edges.verdict}`",
                "gain": with_interval(edges.gain, edges.gain_low, edges.gain_high),
                "opens": with_interval(edges.opens, edges.opens_low, edges.opens_high),
                "closes": with_interval(edges.closes, edges.closes_low, edges.closes_high),
            }
        )
    return {"answers": pd.DataFrame(answers)}


def draw(runs: pd.DataFrame) -> Figure:
    """Draw a dot for each run's OOD accuracy, on a bar for the mean, with a panel for each arm."""
    rows = runs.sort_values(ONSET, na_position="first", kind="stable")
    rows["onset"] = rows[ONSET].map("{:,.0f}".format).replace("nan", "none")
    grid = sns.FacetGrid(rows, col="arm", col_wrap=2, height=2.6, aspect=2.3)
    grid.map_dataframe(sns.barplot, x="onset", y="ood_acc", errorbar=None, alpha=0.25)
    grid.map_dataframe(sns.stripplot, x="onset", y="ood_acc", jitter=False, size=4, alpha=0.6)
    return grid.set_titles("{col_name}").set_axis_labels("Onset (not to scale)", "OOD accuracy").figure


STUDY = Study("travel", [ONSET], collect, blocks, draw)
