"""Tries each reading that the paper leaves open against the paper's Table 3, and nothing else.

    python -m experiments.calibrate_readings [READING ...]

Finished runs are appended to results/readings_runs.csv and not trained again. A reading becomes the default
only if its 95% intervals show it closer in accuracy, and do not show it further in condensation.
"""

import csv
import sys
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

RUNS = Path(__file__).parent / "results" / "readings_runs.csv"
PAGE = Path(__file__).parents[1] / "docs" / "readings.md"
COLUMNS = ("reading", "seed", "strength", "condensation", "ood_acc")
SEEDS = range(12)

# Table 3, by constant λ: condensation at step 3,000, and OOD accuracy at the last step.
PAPER = pd.DataFrame(
    {"ood_acc": [0.137, 0.681, 0.925, 0.281, 0.105], "condensation": [42.4, 38.2, 32.5, 25.6, 21.6]},
    index=[0.0, 3e-4, 1e-3, 3e-3, 1e-2],
)
EARLY, LAST = 3_000, 15_000

BASE = ModelSpec(causal=False)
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
    without = pd.DataFrame([misfit(base[base["seed"] != s]) - misfit(runs[runs["seed"] != s]) for s in SEEDS])
    error = without.std(ddof=0) * np.sqrt(len(SEEDS) - 1)
    return misfit(base) - misfit(runs), error * stats.t.ppf(0.975, len(SEEDS) - 1)


def _listed(means: pd.DataFrame) -> dict[str, str]:
    return {
        "OOD accuracy by λ": " ".join(means["ood_acc"].map("{:.2f}".format)),
        "condensation by λ": " ".join(means["condensation"].map("{:.1f}".format)),
    }


def compare(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the page's table: each finished reading's means, its gains over `base`, and the verdict."""
    rows = [{"reading": "the paper"} | _listed(PAPER)]
    for reading, own in runs.groupby("reading", sort=False):
        if len(own) < len(SEEDS) * len(PAPER):
            continue
        row = {"reading": f"`{reading}`"} | _listed(own.groupby("strength")[list(PAPER)].mean())
        if reading != "base":
            closer, margin = gain(own, runs[runs["reading"] == "base"])
            row["gain in accuracy"] = f"{closer.ood_acc:+.2f} ± {margin.ood_acc:.2f}"
            row["gain in condensation"] = f"{closer.condensation:+.2f} ± {margin.condensation:.2f}"
            adopted = closer.ood_acc > margin.ood_acc and closer.condensation >= -margin.condensation
            row["adopted"] = "yes" if adopted else "no"
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


if __name__ == "__main__":
    train(sys.argv[1:] or list(READINGS))
    write_blocks(PAGE, {"calibration": markdown(compare(pd.read_csv(RUNS)))})
