"""Tries each reading that the paper leaves open against the paper's Table 3, and nothing else.

    python -m experiments.calibrate_readings [READING ...]

Finished runs are appended to results/readings_runs.csv and not trained again. A reading becomes the default
only if its 95% intervals show it closer in accuracy, and do not show it further in condensation.
"""

import csv
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Constant
from cwcc.tasks.anchor import Anchor
from experiments.pages import markdown, write_blocks

RESULTS = Path(__file__).parent / "results"
RUNS = RESULTS / "readings_runs.csv"
PAGE = Path(__file__).parents[1] / "docs" / "readings.md"
COLUMNS = ("reading", "seed", "strength", "condensation", "ood_acc")
SEEDS = range(12)

# Table 3, by constant λ: condensation at step 3,000, and OOD accuracy at the last step.
PAPER = pd.DataFrame(
    {"ood_acc": [0.137, 0.681, 0.925, 0.281, 0.105], "condensation": [42.4, 38.2, 32.5, 25.6, 21.6]},
    index=[0.0, 3e-4, 1e-3, 3e-3, 1e-2],
)
EARLY, LAST = 3_000, 15_000

BASE = ModelSpec(causal=False, attention_bias=False, tied_head=False)
READINGS = {
    "base": RunSpec(model=BASE),
    "attention_bias": RunSpec(model=replace(BASE, attention_bias=True)),
    "tied_head": RunSpec(model=replace(BASE, tied_head=True)),
    "one_task_seed": RunSpec(model=BASE),
    "decay_all": RunSpec(model=BASE, decay=DecaySpec(targets="all")),
}


def spec_of(reading: str, seed: int, strength: float) -> RunSpec:
    """The run behind one row of the table. Rows that train alike get equal specs."""
    task = Anchor(seed=0 if reading == "one_task_seed" else seed)
    spec = replace(READINGS[reading], seed=seed, task=task, schedule=Constant(strength))
    return spec if strength else replace(spec, decay=DecaySpec())


def measure(spec: RunSpec) -> tuple[float, float]:
    """Train one run, and return its early condensation and its final OOD accuracy."""
    trainer = Trainer(spec)
    trainer.advance(EARLY)
    condensation = trainer.metrics()["condensation"]
    trainer.advance(LAST)
    return condensation, trainer.metrics()["ood_acc"]


def train(readings: list[str]) -> None:
    """Train the runs that the table lacks, on every core, and append each as it finishes."""
    if not RUNS.exists():
        RUNS.write_text(",".join(COLUMNS) + "\n")
    table = pd.read_csv(RUNS)
    rows = {row[:3]: row[3:] for row in table.itertuples(index=False, name=None)}
    known = {spec_of(*run): values for run, values in rows.items()}
    missing = {run: spec_of(*run) for run in product(readings, SEEDS, PAPER.index) if run not in rows}
    new = [spec for spec in dict.fromkeys(missing.values()) if spec not in known]
    results = Parallel(n_jobs=-1, return_as="generator")(map(delayed(measure), new))
    for spec, values in chain(known.items(), zip(new, results, strict=True)):
        with RUNS.open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [*run, *values] for run in missing if missing[run] == spec
            )


def misfit(runs: pd.DataFrame) -> pd.Series:
    """The root mean square distance from the paper, over the five λ, of the means over seeds."""
    gaps = runs.groupby("strength")[list(PAPER)].mean() - PAPER
    return np.sqrt((gaps**2).mean())


def gain(runs: pd.DataFrame, base: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """How much closer `runs` is to the paper than `base`, ± a 95% jackknife interval over paired seeds."""
    seeds = runs["seed"].unique()
    base = base[base["seed"].isin(seeds)]
    without = pd.DataFrame([misfit(base[base["seed"] != s]) - misfit(runs[runs["seed"] != s]) for s in seeds])
    error = without.std(ddof=0) * np.sqrt(len(seeds) - 1)
    return misfit(base) - misfit(runs), error * stats.t.ppf(0.975, len(seeds) - 1)


def compare(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each reading: its means, its gains over `base`, and whether the rule adopts it."""
    whole = runs.groupby(["reading", "seed"]).filter(lambda group: len(group) == len(PAPER))
    by_reading = dict(list(whole.groupby("reading")))
    rows = []
    for reading in (name for name in READINGS if name in by_reading):
        mine = by_reading[reading]
        closer, margin = gain(mine, by_reading["base"])
        means = mine.groupby("strength")[list(PAPER)].mean().unstack()
        complete = mine["seed"].nunique() == len(SEEDS)
        adopted = complete and closer.ood_acc > margin.ood_acc and closer.condensation >= -margin.condensation
        rows.append(
            {"reading": reading, "seeds": mine["seed"].nunique()}
            | {f"{name}_{strength:g}": value for (name, strength), value in means.items()}
            | closer.add_suffix("_gain").to_dict()
            | margin.add_suffix("_margin").to_dict()
            | {"adopted": bool(adopted)}
        )
    return pd.DataFrame(rows)


def for_page(table: pd.DataFrame) -> str:
    """Return what `compare` gave as Markdown, below the paper's own values."""
    rows = [{"reading": "the paper"} | _listed(PAPER["ood_acc"], PAPER["condensation"])]
    for _, row in table.iterrows():
        means = ([row[f"{name}_{strength:g}"] for strength in PAPER.index] for name in PAPER)
        shown = {"reading": f"`{row.reading}`", "seeds": str(row.seeds)} | _listed(*means)
        if row.reading != "base":
            shown["gain in accuracy"] = f"{row.ood_acc_gain:+.2f} ± {row.ood_acc_margin:.2f}"
            shown["gain in condensation"] = f"{row.condensation_gain:+.2f} ± {row.condensation_margin:.2f}"
            shown["adopted"] = "not finished" if row.seeds < len(SEEDS) else "yes" if row.adopted else "no"
        rows.append(shown)
    rows += [
        {"reading": f"`{name}`", "adopted": "not begun"}
        for name in READINGS
        if name not in set(table.reading)
    ]
    return markdown(pd.DataFrame(rows).fillna(""))


def _listed(accuracy: Iterable[float], condensation: Iterable[float]) -> dict[str, str]:
    return {
        "OOD accuracy by λ": " ".join(f"{value:.2f}" for value in accuracy),
        "condensation by λ": " ".join(f"{value:.1f}" for value in condensation),
    }


if __name__ == "__main__":
    train(sys.argv[1:] or list(READINGS))
    table = compare(pd.read_csv(RUNS))
    table.round(3).to_csv(RESULTS / "readings.csv", index=False)
    write_blocks(PAGE, {"calibration": for_page(table)})
    print(for_page(table))
