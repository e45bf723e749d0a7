"""What makes the cliff: the gap between a window from step 0 and the same window opened later."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis import load_model
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import Found
from cwcc.paper.claims.text import figure
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Window
from cwcc.sweep.sweep import Member
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain

GRID = {
    "adam_coupled": "AdamW, coupled",
    "adam_decoupled": "AdamW, decoupled",
    "sgd_coupled": "SGD, coupled",
    "sgd_decoupled": "SGD, decoupled",
}
VARIED = ["optimizer.warmup", "optimizer.eps", "decay.targets"]
ONSET, STRENGTH = "schedule.start", "schedule.strength"


def _matrix_norm(found: Found) -> float:
    """Return the norm of the matrices alone. The stored one is mostly that of undecayed embeddings."""
    weights = load_model(found.store.root, found.run.run_id).state_dict()
    return math.hypot(*(x.norm() for name, x in weights.items() if DecaySpec().reaches(name)))


def _measure(finished: Sequence[Found]) -> pd.DataFrame:
    return runs_frame(finished).assign(matrix_norm=list(map(_matrix_norm, finished)))


def collect(lab: Lab) -> pd.DataFrame:
    """Train the preset `cliff`. A run that ends where its window closes is a prefix, and so costs nothing."""
    sweep = lab.sweep("+experiment=cliff seed=range(2000,2009)")
    closing = []
    for member in sweep.members:
        window = member.spec.schedule
        if member.arm in GRID and isinstance(window, Window):
            closing.append(
                Member(f"{member.arm}_closing", replace(member.spec, steps=window.start + window.width))
            )
    return lab.results(replace(sweep, members=(*sweep.members, *closing)), _measure)


def _scores(runs: pd.DataFrame) -> dict[str, str]:
    onsets = runs.groupby(ONSET)
    (_, first), *_, (_, last) = onsets
    means = {f"onset {onset:,.0f}": figure(mean) for onset, mean in onsets["ood_acc"].mean().items()}
    return means | {"cliff": gain(last, first)}


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: the grid of modes and doses, and the single changes."""
    grid = []
    closing = runs.groupby(["arm", STRENGTH, ONSET])[["matrix_norm", "train_acc"]].mean()
    for (arm, strength), rows in runs[runs["arm"].isin(GRID)].groupby(["arm", STRENGTH]):
        norms, fits = closing.loc[f"{arm}_closing", strength].to_numpy().T
        ends = {"norm": f"{norms[0]:.1f}, {norms[-1]:.1f}", "fit": f"{fits[0]:.2f}, {fits[-1]:.2f}"}
        grid.append({"decay": GRID[arm], "λ": f"{strength:g}"} | _scores(rows) | ends)
    varied = []
    changed = runs[runs["arm"].isin(["warmup", "eps", "only", "all_but"])]
    for key in VARIED:
        for value, rows in changed[changed[key] != runs[key].iloc[0]].groupby(key, sort=False):
            varied.append({"change": f"`{key}={value}`"} | _scores(rows))
    return {"grid": pd.DataFrame(grid), "varied": pd.DataFrame(varied)}


def draw(runs: pd.DataFrame) -> Figure:
    """Draw each run's OOD accuracy by strength and onset, with a panel for each optimizer and mode."""
    rows = runs[runs["arm"].isin(GRID)].sort_values(["arm", STRENGTH, ONSET])
    rows = rows.assign(
        panel=rows["arm"].map(GRID),
        strength=rows[STRENGTH].map("{:g}".format),
        onset=rows[ONSET].map("{:,.0f}".format),
    )
    look = {"x": "strength", "y": "ood_acc", "hue": "onset", "palette": sns.color_palette(n_colors=3)}
    grid = sns.FacetGrid(rows, col="panel", col_wrap=2, sharex=False, height=2.6, aspect=1.5)
    grid.map_dataframe(sns.barplot, **look, errorbar=None, alpha=0.35)
    grid.map_dataframe(sns.stripplot, **look, dodge=True, jitter=False, size=3)
    grid.set_titles("{col_name}").set_axis_labels("Strength λ", "OOD accuracy").add_legend(title="onset")
    return grid.figure


STUDY = Study("cliff", [ONSET, STRENGTH, *VARIED, "matrix_norm"], collect, blocks, draw)
