"""Is it decay? Choose each arm's dose on four seeds, then judge the preset `interventions` on fresh ones."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import figure_of, make_axes
from cwcc.analysis.style import PALETTE
from cwcc.errors import InputError
from cwcc.paper.claims.text import figure
from cwcc.search.rounds import settings_frame
from experiments.studies.lab import Lab
from experiments.studies.study import Study, accuracy

PRESET, FRESH_SEEDS = "+experiment=interventions", "seed_start=4000"
REASONING = 0.5  # the paper's threshold of OOD accuracy
MOST_CPU_SECONDS = 8 * 3600  # all the looks together have fewer than 20 million steps
_MODERN = ("schedule=window", "optimizer.warmup=5%", "optimizer.lr_schedule=cosine")
_OF_A_RUN = ["arm", "intervention.targets", "schedule.start", "seed", "train_acc", "ood_acc"]
_MUON = ("optimizer=muon", *_MODERN[1:], "decay.mode=decoupled")


class Doses(NamedTuple):
    """The values of `key` that are tried for an arm, in a window at 25% of the run."""

    overrides: tuple[str, ...]
    key: str
    values: tuple[float | str, ...]


DOSES = {
    "lr": Doses(("intervention=lr",), "intervention.strength", (0.1, 3, 10)),
    "freeze": Doses(("intervention=freeze",), "intervention.targets", ("qk", "ov", "mlp")),
    "weight_noise": Doses(("intervention=weight_noise",), "intervention.strength", (0.01, 0.03, 0.1)),
    "label_noise": Doses(("intervention=label_noise",), "intervention.strength", (0.03, 0.1, 0.3)),
    "norm_cap": Doses(("intervention=norm_cap",), "intervention.strength", (0.1, 0.25, 0.5)),
    "decoupled": Doses((*_MODERN, "decay.mode=decoupled"), "schedule.strength", (0.5, 2, 8)),
    "cautious": Doses((*_MODERN, "decay.mode=cautious"), "schedule.strength", (0.5, 2, 8)),
    "muon": Doses(("schedule=window", *_MUON), "schedule.strength", (0.5, 2, 8)),
}


def _scores(runs: pd.DataFrame) -> pd.Series:
    """A diverged run scores what guessing does, as it does for `seed=auto`."""
    return runs["ood_acc"].where(runs["status"] == "done", runs["chance"])


def _each_run(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.assign(ood_acc=_scores(runs)).filter(_OF_A_RUN)


def _try_doses(lab: Lab) -> Iterator[pd.DataFrame]:
    for arm, (overrides, key, values) in DOSES.items():
        runs = lab.runs(*overrides, f"{key}={','.join(map(str, values))}", "seed=range(4)")
        means = _scores(runs).groupby(runs[key], sort=False).mean()
        table = means.rename("ood_acc").rename_axis("dose").reset_index()
        yield table.assign(
            arm=arm,
            chosen=table["dose"] == means.idxmax(),
            cpu_seconds=runs["cpu_seconds"].sum() / len(means),
        )


def _require_in_preset(lab: Lab, chosen: Mapping[str, object]) -> None:
    settings = settings_frame(lab.request(PRESET).sweeps[0]).groupby("arm").first()
    stale = [
        arm for arm in chosen if arm in settings.index and settings.at[arm, DOSES[arm].key] != chosen[arm]
    ]
    if stale:
        doses = ", ".join(f"{arm}: {DOSES[arm].key} {chosen[arm]}" for arm in stale)
        raise InputError(
            f"put the chosen doses in conf/experiment/interventions.yaml and commit them ({doses})"
        )


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Yield the table of doses, and after each look that table with the answers and the judged runs."""
    doses = pd.concat(_try_doses(lab), ignore_index=True)
    yield doses
    chosen = doses[doses["chosen"]].set_index("arm")["dose"].to_dict()
    _require_in_preset(lab, chosen)

    # Muon runs on the slow engine, so it has one look. It goes first, so that the cap cannot leave it out.
    onsets = "schedule=none,window", "schedule.start=0%,25%", f"schedule.strength={chosen['muon']}"
    ((muon, muon_runs),) = lab.settle(*_MUON, *onsets, "looks=[12]", FRESH_SEEDS)
    known = [doses, muon.assign(arm="muon"), _each_run(muon_runs).assign(arm="muon")]
    yield pd.concat(known)
    for answers, runs in lab.settle(PRESET, "looks=[12,24]", FRESH_SEEDS):
        yield pd.concat([*known, answers, _each_run(runs)])
        if sum(table["cpu_seconds"].sum() for table in (doses, muon_runs, runs)) > MOST_CPU_SECONDS:
            return


def _judged(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """These are the judged runs and the answers, each with its setting's name. Muon's come last."""
    rows = table.reindex(columns=table.columns.union([*_OF_A_RUN, "answer"]))[table["dose"].isna()]
    rows = rows.sort_values("arm", key=lambda arms: arms == "muon", kind="stable")
    names = []
    for arm, frozen, onset in rows[_OF_A_RUN[:3]].to_numpy():
        if arm == "decay_while_frozen":
            names.append(f"decay, {frozen} frozen")
        elif arm in ("decoupled", "cautious", "muon"):
            names.append(f"{arm}, no decay" if pd.isna(onset) else f"{arm} from step {onset:,.0f}")
        else:
            names.append(arm)
    rows = rows.assign(setting=names)
    return rows[rows["seed"].notna()], rows[rows["answer"].notna()].set_index("setting")


def _row(setting: str, runs: pd.DataFrame, answers: pd.DataFrame) -> dict[str, str]:
    row = {
        "setting": f"`{setting}`",
        "seeds that reason": f"{(runs['ood_acc'] > REASONING).sum()} of {len(runs)}",
        "training accuracy": accuracy(runs["train_acc"]),
        "OOD accuracy": accuracy(runs["ood_acc"]),
    }
    if setting not in answers.index:
        return row | {"median gain": "", "answer": "a reference"}
    gain = [figure(answers.at[setting, name]) for name in ("difference", "low", "high")]
    return row | {"median gain": "{} [{}, {}]".format(*gain), "answer": answers.at[setting, "answer"]}


def tables(table: pd.DataFrame) -> dict[str, pd.DataFrame | str]:
    """Return the page's tables: the doses that were tried, and the answers."""
    tried = table[table["dose"].notna()]
    texts = [
        ("**{}: {}**" if row.chosen else "{}: {}").format(row.dose, figure(row.ood_acc))
        for row in tried.itertuples()
    ]
    doses = tried.assign(doses=texts).groupby("arm", sort=False)["doses"].agg(", ".join).reset_index()
    runs, answers = _judged(table)
    rows = [_row(str(name), each, answers) for name, each in runs.groupby("setting", sort=False)]
    return {"doses": doses, "answers": pd.DataFrame(rows) if rows else "No look has finished yet."}


def draw(table: pd.DataFrame) -> Figure:
    """Draw a dot for each judged run's OOD accuracy, on a bar for its setting's mean."""
    runs, _ = _judged(table)
    (ax,) = make_axes(None, 1, (7, 1 + 0.25 * runs["setting"].nunique()), margin=0)
    look = {"data": runs, "x": "ood_acc", "y": "setting", "color": PALETTE[0], "ax": ax}
    sns.barplot(**look, errorbar=None, alpha=0.25)
    sns.stripplot(**look, jitter=False, size=4, alpha=0.6)
    ax.set(xlabel="OOD accuracy", ylabel="", xlim=(0, 1.02))
    return figure_of(ax)


STUDY = Study(
    "docs/findings/interventions.md", "experiments/results/interventions.csv", collect, tables, draw
)
