"""Does the window travel? `find-window` on each arm of the preset `travel`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.intervals import share_interval
from cwcc.analysis.style import PALETTE
from cwcc.config.arguments import parse_arguments
from cwcc.config.arms import size
from cwcc.config.layout import open_catalog
from cwcc.config.presets import read_preset
from cwcc.search.edges import Probe
from cwcc.search.question import read_question
from experiments.studies.lab import Lab, read_table
from experiments.studies.searches import ANSWER, search
from experiments.studies.study import LOGS, Study

FIRST_SEED = 2000
# These studies share one allowance. This one is run last, and drops the arms that the allowance cannot reach.
_SHARING = ("cliff", "dense-scan", "triggered", "travel")
MOST_STEPS, MOST_CPU_HOURS = 20e6, 7.0


def _allowance_is_spent(root: Path) -> bool:
    logs = [read_table(path) for name in _SHARING if (path := root / LOGS / f"{name}.csv").exists()]
    steps, seconds = (sum(log[column].sum() for log in logs) for column in ("steps_trained", "cpu_seconds"))
    return steps >= MOST_STEPS or seconds >= 3600 * MOST_CPU_HOURS


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Search each arm at its task's full length, and yield a table with a row for each onset probed."""
    preset = read_preset("travel", open_catalog(parse_arguments([])))
    (eval_every,) = preset.shared["eval_every"]
    shared = [
        f"seed=range({FIRST_SEED},{FIRST_SEED + size(preset.shared['seed'])})",
        f"eval_every={eval_every}",
    ]
    parts: list[pd.DataFrame] = []
    for arm in preset.arms.values():
        words = [f"{key}={value}" for key, (value,) in arm.items()]
        question = read_question(lab.words(*words, *shared))
        begun = lab.holds(question.spec(Probe(None, question.seeds[0]), question.steps).run_id)
        dropped = bool(parts) and not begun and _allowance_is_spent(lab.root)
        rows = pd.DataFrame({"verdict": ["dropped for its cost"]}) if dropped else search(lab, question)
        parts.append(rows.assign(setting=" ".join(words)))
    yield pd.concat(parts)


def tables(probes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each search's answer, and its mean accuracies."""
    rows = []
    for setting, rounds in probes.groupby("setting", sort=False):
        if rounds["seeds"].isna().all():
            rows.append({"setting": f"`{setting}`", "verdict": rounds["verdict"].iloc[0]})
            continue
        undecayed, windows = rounds.iloc[0], rounds.iloc[1:]
        best = windows.loc[windows["ood_acc"].idxmax()]
        scores = {
            "OOD accuracy: no decay": f"{undecayed['ood_acc']:.2f}",
            "onset 0": f"{windows['ood_acc'].iloc[0]:.2f}",
            "best onset": f"{best['ood_acc']:.2f} at {best['onset']:,.0f}",
        }
        rows.append(
            {"setting": f"`{setting}`"} | undecayed[ANSWER].astype(object).fillna("").to_dict() | scores
        )
    table = pd.DataFrame(rows).fillna("")
    return {"answers": table[["setting", *ANSWER]], "accuracy": table.drop(columns=ANSWER)}


def draw(probes: pd.DataFrame) -> Figure:
    """Draw the share of seeds that reason at each onset probed, with a panel for each search."""
    searches = list(
        probes.dropna(subset="seeds").astype({"reasoned": int, "seeds": int}).groupby("setting", sort=False)
    )
    axes = make_axes(None, len(searches), (4.2, 2.6), margin=1.2)
    for ax, (setting, rounds) in zip(axes, searches, strict=True):
        counts = zip(rounds["reasoned"], rounds["seeds"], strict=True)
        shares = pd.DataFrame(share_interval(*count, method="exact") for count in counts)
        undecayed, windows, places = shares.iloc[0], shares.iloc[1:], range(len(shares) - 1)
        ax.vlines(places, windows["low"], windows["high"], PALETTE[0], alpha=0.25, lw=3, label="95% interval")
        ax.plot(places, windows["estimate"], "o-", label="window")
        ax.axhline(undecayed["estimate"], color=GREY, linestyle="--", linewidth=1, label="no decay")
        ax.set_xticks(places, [f"{onset:,.0f}" for onset in rounds["onset"].iloc[1:]], rotation=90)
        ax.set(title=setting, ylim=(-0.04, 1.04))
    figure_of(axes[0]).legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")
    label_outer(axes, "Onsets probed (not to scale)", "Share of seeds that reason")
    return figure_of(axes[0])


STUDY = Study("docs/findings/travel.md", "experiments/results/travel.csv", collect, tables, draw)
