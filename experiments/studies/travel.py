"""Does the window travel? `find-window` on each arm of the preset `travel`."""

from pathlib import Path

import pandas as pd
import yaml
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.intervals import share_interval
from cwcc.analysis.style import PALETTE
from experiments.studies.searches import ANSWER, search
from experiments.studies.study import Lab, Study

PRESET = Path(__file__).parents[2] / "conf" / "experiment" / "travel.yaml"
FIRST_SEED = 2000


def collect(lab: Lab) -> pd.DataFrame:
    preset = yaml.safe_load(PRESET.read_text("utf-8"))
    shared = [
        f"seed=range({FIRST_SEED},{FIRST_SEED + preset['seeds']})",
        f"eval_every={preset['eval_every']}",
    ]
    arms = [[f"{key}={value}" for key, value in arm.items()] for arm in preset["arms"].values()]
    return pd.concat(search(lab, *words, *shared).assign(setting=" ".join(words)) for words in arms)


def tables(probes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = []
    for setting, rounds in probes.groupby("setting", sort=False):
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
    table = pd.DataFrame(rows)
    return {"answers": table[["setting", *ANSWER]], "accuracy": table.drop(columns=ANSWER)}


def draw(probes: pd.DataFrame) -> Figure:
    searches = list(probes.groupby("setting", sort=False))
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
