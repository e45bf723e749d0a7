"""Is it decay? Choose each arm's dose on four seeds, then judge the preset `interventions` on fresh ones."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from cwcc.errors import InputError
from cwcc.paper.claims.text import figure
from cwcc.search.rounds import settings_frame
from experiments.studies.lab import Lab
from experiments.studies.study import Study

PRESET, FRESH_SEEDS = "+experiment=interventions", "seed_start=4000"
MOST_CPU_SECONDS = 8 * 3600  # all the looks together have fewer than 20 million steps
_MODERN = ("schedule=window", "optimizer.warmup=5%", "optimizer.lr_schedule=cosine")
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


def _try_doses(lab: Lab) -> Iterator[pd.DataFrame]:
    for arm, (overrides, key, values) in DOSES.items():
        runs = lab.runs(*overrides, f"{key}={','.join(map(str, values))}", "seed=range(4)")
        scores = runs["ood_acc"].where(runs["status"] == "done", runs["chance"])
        means = scores.groupby(runs[key], sort=False).mean()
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
    """Yield the table of doses, and then that table with the answers so far, after each look."""
    doses = pd.concat(_try_doses(lab), ignore_index=True)
    yield doses
    chosen = doses[doses["chosen"]].set_index("arm")["dose"].to_dict()
    _require_in_preset(lab, chosen)

    # Muon runs on the slow engine, so it has one look. It goes first, so that the cap cannot leave it out.
    onsets = "schedule=none,window", "schedule.start=0%,25%", f"schedule.strength={chosen['muon']}"
    ((muon, muon_runs),) = lab.settle(*_MUON, *onsets, "looks=[12]", FRESH_SEEDS)
    known = [doses, muon.assign(arm="muon")]
    yield pd.concat(known)
    for answers, runs in lab.settle(PRESET, "looks=[12,24]", FRESH_SEEDS):
        yield pd.concat([*known, answers])
        if sum(table["cpu_seconds"].sum() for table in (doses, muon_runs, runs)) > MOST_CPU_SECONDS:
            return


def _answer(row: pd.Series) -> dict[str, str]:
    frozen = row.get("intervention.targets") if row["arm"] == "decay_while_frozen" else ""
    return {
        "arm": f"`{row['arm']}` {frozen}".strip(),
        "onset of decay": "" if pd.isna(row["schedule.start"]) else f"{row['schedule.start']:,.0f}",
        "gain in OOD accuracy": "{} [{}, {}]".format(*map(figure, row[["difference", "low", "high"]])),
        "seeds": f"{row['seeds']:.0f}",
        "answer": row["answer"],
    }


def tables(table: pd.DataFrame) -> dict[str, pd.DataFrame | str]:
    """Return the page's tables: the doses that were tried, and the answers."""
    tried = table[table["dose"].notna()]
    texts = [
        ("**{}: {}**" if row.chosen else "{}: {}").format(row.dose, figure(row.ood_acc))
        for row in tried.itertuples()
    ]
    doses = tried.assign(doses=texts).groupby("arm", sort=False)["doses"].agg(", ".join).reset_index()
    answers = [_answer(row) for _, row in table[table["dose"].isna()].iterrows()]
    return {"doses": doses, "answers": pd.DataFrame(answers) if answers else "No look has finished yet."}


STUDY = Study("docs/findings/interventions.md", "experiments/results/interventions.csv", collect, tables)
