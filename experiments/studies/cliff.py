"""What makes the cliff: the gap between a window from step 0 and the same window opened later."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis import load_model
from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.selection import Found
from cwcc.analysis.style import PALETTE
from cwcc.config.request import Request
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Window
from cwcc.sweep.sweep import Member
from experiments.studies.lab import Lab
from experiments.studies.study import Study, accuracy, typical_difference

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


def _matrix_norms(finished: Sequence[Found]) -> pd.DataFrame:
    """This is the norm of the matrices alone. The stored one is mostly that of undecayed embeddings."""
    norms = []
    for each in finished:
        weights = load_model(each.store.root, each.run.run_id).state_dict()
        norms.append(
            math.hypot(*(float(x.norm()) for name, x in weights.items() if DecaySpec().reaches(name)))
        )
    return pd.DataFrame({"matrix_norm": norms})


def _arm(lab: Lab, request: Request, arm: str | None) -> pd.DataFrame:
    sweep = request.sweeps[0]
    sweep = replace(sweep, members=tuple(member for member in sweep.members if member.arm == arm))
    # A run that ends where its window closes is a prefix of the whole run, which then forks from it for free.
    cut = tuple(
        Member(arm, replace(member.spec, steps=window.start + window.width))
        for member in sweep.members
        if isinstance(window := member.spec.schedule, Window)
    )
    at_close = {}
    if cut:
        closing = lab.results(request, replace(sweep, experiment="cliff_closing", members=cut), _matrix_norms)
        at_close = {"closing_train_acc": closing["train_acc"], "closing_norm": closing["matrix_norm"]}
    columns = ["run_id", "arm", "seed", *_SETTINGS, "status", "train_acc", "ood_acc"]
    return lab.results(request, sweep).filter(columns).assign(**at_close)


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Train the preset `cliff` one arm at a time, and yield a table with a row for each run."""
    request = lab.request("+experiment=cliff", "seed=range(2000,2009)")
    arms = dict.fromkeys(member.arm for member in request.sweeps[0].members)
    yield pd.concat(_arm(lab, request, arm) for arm in arms)


def _by_onset(runs: pd.DataFrame, column: str = "ood_acc") -> pd.DataFrame:
    return runs.pivot(index="seed", columns="schedule.start", values=column)


def cliffs(runs: pd.DataFrame) -> pd.Series:
    """Return for each seed the OOD accuracy after the latest onset, less that after the earliest."""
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
    """Return the page's tables: the grid of modes and doses, and the single changes."""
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
    """Draw OOD accuracy by strength and onset, with a panel for each optimizer and mode."""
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
