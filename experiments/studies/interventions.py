"""Is it decay? Choose each arm's dose on four seeds, then judge the preset `interventions` on fresh ones."""

from collections.abc import Iterator

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.analysis.outcomes import scores
from cwcc.analysis.verdicts import compare
from cwcc.paper.claims.text import figure
from cwcc.search.auto import Comparisons
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain, reasons

PRESET, FRESH_SEEDS = "+experiment=interventions", "seed=auto seed_start=4000"
_MODERN = "optimizer.warmup=5% optimizer.lr_schedule=cosine"
_MUON = f"{_MODERN} optimizer=muon decay.mode=decoupled"
# Each arm's trials, in the default window. The last word has the doses.
TRIALS = {
    "lr": "intervention=lr intervention.strength=0.1,3,10",
    "freeze": "intervention=freeze intervention.targets=qk,ov,mlp",
    "weight_noise": "intervention=weight_noise intervention.strength=0.01,0.03,0.1",
    "label_noise": "intervention=label_noise intervention.strength=0.03,0.1,0.3",
    "norm_cap": "intervention=norm_cap intervention.strength=0.1,0.25,0.5",
    "decoupled": f"{_MODERN} decay.mode=decoupled schedule.strength=0.5,2,8",
    "cautious": f"{_MODERN} decay.mode=cautious schedule.strength=0.5,2,8",
    "muon": f"{_MUON} schedule.strength=0.5,2,8",
}
_REFERENCES = {"decoupled": "modern_none", "cautious": "modern_none", "muon": "muon_none"}


def _dose_means(trials: pd.DataFrame) -> pd.Series:
    return scores(trials, "ood_acc").groupby(trials["dose"], sort=False).mean()


def _trials(lab: Lab, arm: str) -> pd.DataFrame:
    runs = lab.results(lab.sweep(f"{TRIALS[arm]} seed=range(4)"))
    key = TRIALS[arm].split()[-1].partition("=")[0]
    runs = runs.assign(arm=arm, dose=runs[key])
    best = _dose_means(runs).idxmax()
    if arm != "muon":
        lab.require_dose(PRESET, runs[runs["dose"] == best], f"{key}={best} for {arm}")
    return runs


def collect(lab: Lab) -> pd.DataFrame:
    """Train the trials, and then the runs that `seed=auto` needs. Muon has one look of its own."""
    trials = {arm: _trials(lab, arm) for arm in TRIALS}
    dose = _dose_means(trials["muon"]).idxmax()
    words = f"{_MUON} schedule=none,window schedule.start=0%,25% schedule.strength={dose} looks=[12]"
    muon = lab.answer(Comparisons(lab.request(f"{words} {FRESH_SEEDS}")))
    muon["arm"] = muon["schedule.kind"].map({"none": "muon_none", "window": "muon"})
    judged = lab.answer(Comparisons(lab.request(f"{PRESET} looks=[12,24] {FRESH_SEEDS}")))
    return pd.concat([*trials.values(), judged, muon])


def _settings(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    keys = ["arm", "intervention.targets", "schedule.start"]
    for (arm, frozen, onset), rows in runs[runs["dose"].isna()].groupby(keys, sort=False, dropna=False):
        if arm == "decay_while_frozen":
            yield f"decay, {frozen} frozen", rows
        else:
            yield f"{arm} from step {onset:,.0f}" if arm in _REFERENCES else arm, rows


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: the doses that were tried, and the answers."""
    doses = []
    for arm, trials in runs.dropna(subset="dose").groupby("arm", sort=False):
        means = _dose_means(trials)
        tried = ", ".join(f"{dose}: {figure(mean)}" for dose, mean in means.items())
        doses.append({"arm": arm, "doses": tried, "chosen": means.idxmax()})
    settings, answers = dict(_settings(runs)), []
    for name, rows in settings.items():
        row = {
            "setting": f"`{name}`",
            "seeds that reason": f"{reasons(rows).sum()} of {len(rows)}",
            "training accuracy": figure(rows["train_acc"].mean()),
            "OOD accuracy": figure(scores(rows, "ood_acc").mean()),
        }
        if not name.endswith("none"):
            arm = rows["arm"].iloc[0]
            reference = settings[_REFERENCES.get(arm, "none")]
            shares = 2 if arm == "muon" else 2 * 18  # its looks times their questions
            row["gain"] = gain(rows, reference)
            row["all at once"] = compare(rows, reference, confidence=1 - 0.05 / shares).verdict
        answers.append(row)
    return {"doses": pd.DataFrame(doses), "answers": pd.DataFrame(answers)}


def draw(runs: pd.DataFrame) -> Figure:
    """Draw a dot for each judged run's OOD accuracy, on a bar for its setting's mean."""
    rows = pd.concat(rows.assign(setting=name) for name, rows in _settings(runs))
    grid = sns.catplot(rows, x="ood_acc", y="setting", kind="bar", errorbar=None, alpha=0.25, height=6.5)
    sns.stripplot(rows, x="ood_acc", y="setting", jitter=False, size=4, alpha=0.6, ax=grid.ax)
    return grid.set(xlabel="OOD accuracy", ylabel="").figure


STUDY = Study("interventions", ["dose", "intervention.targets", "schedule.start"], collect, blocks, draw)
