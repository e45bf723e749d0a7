"""What makes the cliff: the gap between a window from step 0 and the same window opened later."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis import load_model, load_runs
from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.style import PALETTE
from cwcc.config.request import read_request
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Window
from cwcc.sweep.sweep import Member, Sweep
from experiments.studies.study import Lab, Study, accuracy, typical_difference

GRID = {
    "adam_coupled": "AdamW, coupled",
    "adam_decoupled": "AdamW, decoupled",
    "sgd_coupled": "SGD, coupled",
    "sgd_decoupled": "SGD, decoupled",
}
VARIED = {
    "warmup": "optimizer.warmup",
    "eps": "optimizer.eps",
    "only": "decay.targets",
    "all_but": "decay.targets",
}
_SETTINGS = [
    "optimizer.kind",
    "decay.mode",
    "schedule.strength",
    "schedule.start",
    *dict.fromkeys(VARIED.values()),
]


def _matrix_norm(directory: Path, run_id: str) -> float:
    """Of the weight matrices alone: the stored norm is mostly that of the embeddings, which never decay."""
    weights = load_model(directory, run_id).state_dict()
    return math.hypot(*(float(value.norm()) for name, value in weights.items() if DecaySpec().reaches(name)))


def collect(lab: Lab) -> pd.DataFrame:
    request = read_request(lab.words("+experiment=cliff", "seed=range(2000,2009)"))
    (sweep,) = request.sweeps
    # A run that ends where a window closes is a prefix of the whole run, so it leaves those weights for free.
    cut = {
        spec.run_id: Member(member.arm, replace(spec, steps=window.start + window.width))
        for member in sweep.members
        if isinstance(window := (spec := member.spec).schedule, Window)
    }
    whole, closing = lab.train(request, Sweep("cliff_closing", sweep.command, tuple(cut.values())))
    fits = load_runs(closing).set_index("run_id")["train_acc"]
    runs = load_runs(whole)[["run_id", "arm", "seed", *_SETTINGS, "status", "train_acc", "ood_acc"]]
    at_close = runs["run_id"].astype(str).map({run_id: member.spec.run_id for run_id, member in cut.items()})
    norms = at_close.map(lambda run_id: _matrix_norm(lab.output_dir, run_id), na_action="ignore")
    return runs.assign(closing_train_acc=at_close.map(fits), closing_norm=norms)


def _by_onset(runs: pd.DataFrame, column: str = "ood_acc") -> pd.DataFrame:
    return runs.pivot(index="seed", columns="schedule.start", values=column)


def cliffs(runs: pd.DataFrame) -> pd.Series:
    """For each seed, the accuracy after the latest onset less that after the earliest."""
    scores = _by_onset(runs)
    return scores.iloc[:, -1] - scores.iloc[:, 0]


def _scores(runs: pd.DataFrame) -> dict[str, str]:
    means = {f"onset {onset:,.0f}": accuracy(scores) for onset, scores in _by_onset(runs).items()}
    return means | {"cliff": typical_difference(cliffs(runs))}


def _grid_row(arm: str, strength: float, runs: pd.DataFrame) -> dict[str, str]:
    norms, fits = (_by_onset(runs, name).mean() for name in ("closing_norm", "closing_train_acc"))
    closing = {
        "norm": f"{norms.iloc[0]:.1f}, {norms.iloc[-1]:.1f}",
        "fit": f"{fits.iloc[0]:.2f}, {fits.iloc[-1]:.2f}",
    }
    return {"decay": GRID[arm], "λ": f"{strength:g}"} | _scores(runs) | closing


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    grid = [
        _grid_row(arm, strength, rows)
        for arm in GRID
        for strength, rows in runs[runs["arm"] == arm].groupby("schedule.strength")
    ]
    paper = runs[(runs["arm"] == "adam_coupled") & (runs["schedule.strength"] == Window().strength)]
    varied = [{"change": "none"} | _scores(paper)] + [
        {"change": f"`{key}={value if isinstance(value, str) else format(value, 'g')}`"}
        | _scores(rows)
        | {"change in the cliff": typical_difference(cliffs(rows) - cliffs(paper))}
        for arm, key in VARIED.items()
        for value, rows in runs[runs["arm"] == arm].groupby(key, sort=False)
    ]
    return {"grid": pd.DataFrame(grid), "varied": pd.DataFrame(varied).fillna("")}


def draw(runs: pd.DataFrame) -> Figure:
    axes = make_axes(None, len(GRID), (3.9, 2.5), margin=0)
    for ax, (arm, title) in zip(axes, GRID.items(), strict=True):
        rows = runs[runs["arm"] == arm].sort_values(["schedule.strength", "schedule.start"])
        rows = rows.assign(
            strength=rows["schedule.strength"].map("{:g}".format),
            onset=rows["schedule.start"].map("{:,.0f}".format),
        )
        look = {
            "data": rows,
            "x": "strength",
            "y": "ood_acc",
            "hue": "onset",
            "palette": PALETTE[:3],
            "ax": ax,
        }
        sns.barplot(**look, errorbar=None, alpha=0.35, legend=ax is axes[0])
        sns.stripplot(**look, dodge=True, jitter=False, size=3, legend=False)
        undecayed = runs[(runs["arm"] == "none") & (runs["optimizer.kind"] == rows["optimizer.kind"].iloc[0])]
        ax.axhline(undecayed["ood_acc"].mean(), color=GREY, linestyle="--", linewidth=1, label="no decay")
        ax.set(title=title, ylim=(0, 1.04))
    handles, labels = axes[0].get_legend_handles_labels()
    axes[0].legend().remove()
    figure_of(axes[0]).legend(handles, labels, title="onset", loc="outside right upper")
    label_outer(axes, "Strength λ", "OOD accuracy")
    return figure_of(axes[0])


STUDY = Study("docs/findings/cliff.md", "experiments/results/cliff.csv", collect, tables, draw)
