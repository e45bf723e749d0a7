"""Decay that opens itself, against the best fixed window and constant decay, one setting at a time."""

import pandas as pd

from cwcc.paper.claims.text import figure
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain

SETTINGS = {
    "the paper's": "model.gamma=0.8 model.depth=2 optimizer=adamw",
    "γ = 0.5": "model.gamma=0.5 model.depth=2 optimizer=adamw",
    "γ = 1.1": "model.gamma=1.1 model.depth=2 optimizer=adamw",
    "SGD": "model.gamma=0.8 model.depth=2 optimizer=sgd",
    "4 layers": "model.gamma=0.8 model.depth=4 optimizer=adamw",
}


def collect(lab: Lab) -> pd.DataFrame:
    """Train the preset `triggered` in each of `SETTINGS`."""
    return pd.concat(
        lab.results(lab.sweep(f"+experiment=triggered seed=range(2000,2006) {words}")).assign(setting=name)
        for name, words in SETTINGS.items()
    )


def _means(setting: str, runs: pd.DataFrame) -> dict[str, str]:
    arms = runs.groupby("arm", sort=False)
    onsets, budgets = arms.get_group("triggered")["onset"], arms["budget"].mean()
    return {
        "setting": setting,
        **{f"`{arm}`": figure(mean) for arm, mean in arms["ood_acc"].mean().items()},
        "opens at": f"{onsets.min():,.0f} to {onsets.max():,.0f}",
        "`until_norm` spends": f"{budgets['until_norm'] / budgets['middle']:.0%}",
    }


def _leads(setting: str, runs: pd.DataFrame) -> dict[str, str]:
    arms = dict(list(runs.groupby("arm")))
    best = max(["early", "middle", "late"], key=lambda arm: arms[arm]["ood_acc"].mean())
    rivals = {"the best fixed window": best, "constant decay": "constant", "no decay": "none"}
    leads = {f"against {name}": gain(arms["triggered"], arms[arm]) for name, arm in rivals.items()}
    return {"setting": setting} | leads


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each arm's mean, and the trigger's lead over its rivals."""
    settings = runs.groupby("setting", sort=False)
    return {
        "means": pd.DataFrame(_means(*each) for each in settings),
        "gaps": pd.DataFrame(_leads(*each) for each in settings),
    }


STUDY = Study("triggered", ["setting", "onset", "budget"], collect, blocks)
