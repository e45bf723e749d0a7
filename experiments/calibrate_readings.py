"""Tries each reading that the paper leaves open against its no-decay accuracy and Table 3, and nothing else.

    python -m experiments.calibrate_readings [READING ...]

Finished runs are appended to results/readings_runs.csv and not trained again. A reading becomes the default
only if it is closer to the paper on both counts, each by more than its 95% interval.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from cwcc.engines.trainer import Trainer
from cwcc.schedules import Constant
from cwcc.spec import ModelSpec, RunSpec
from cwcc.tasks.anchor import Anchor

RESULTS = Path(__file__).parent / "results"
RUNS = RESULTS / "readings_runs.csv"
COLUMNS = ("reading", "seed", "strength", "condensation", "ood_acc")
SEEDS = range(8)

# Table 3: condensation at step 3,000 of 15,000 by constant λ, and the final OOD accuracy at λ = 0.
PAPER_CONDENSATION = {0.0: 42.4, 3e-4: 38.2, 1e-3: 32.5, 3e-3: 25.6, 1e-2: 21.6}
PAPER_ACCURACY = 0.137
EARLY, LAST = 3_000, 15_000

BASE = ModelSpec(causal=True, attention_bias=False, tied_head=False, output_scale=1.0)
READINGS = {
    "base": BASE,
    "one_task_seed": BASE,
    "attention_bias": replace(BASE, attention_bias=True),
    "tied_head": replace(BASE, tied_head=True),
    "output_scale": replace(BASE, output_scale=0.5),  # 1/√(2·depth), as in GPT-2
    "no_causal_mask": replace(BASE, causal=False),
}


def measure(reading: str, seed: int, strength: float) -> tuple[float, float | None]:
    model = READINGS[reading]
    spec = RunSpec(
        seed=seed,
        engine="native" if model.causal else "torch",
        task=Anchor(seed=0 if reading == "one_task_seed" else seed),
        model=model,
        schedule=Constant(strength),
    )
    trainer = Trainer(spec)
    trainer.advance(EARLY)
    condensation = trainer.metrics()["condensation"]
    if strength:
        return condensation, None
    trainer.advance(LAST)
    return condensation, trainer.metrics()["ood_acc"]


def train(readings: list[str]) -> None:
    if not RUNS.exists():
        RUNS.write_text(",".join(COLUMNS) + "\n")
    done = set(pd.read_csv(RUNS)[list(COLUMNS[:3])].itertuples(index=False, name=None))
    for run in (
        (reading, seed, strength) for reading in readings for seed in SEEDS for strength in PAPER_CONDENSATION
    ):
        if run not in done:
            row = [*run, *measure(*run)]
            with RUNS.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(row)


def misfit(runs: pd.DataFrame) -> pd.Series:
    """Distances from the paper, of means over seeds: in accuracy, and root mean square in condensation."""
    gaps = runs.groupby("strength")["condensation"].mean() - pd.Series(PAPER_CONDENSATION)
    accuracy = abs(runs["ood_acc"].mean() - PAPER_ACCURACY)
    return pd.Series({"accuracy": accuracy, "condensation": np.sqrt((gaps**2).mean())})


def gain(runs: pd.DataFrame, base: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """How much closer `runs` is to the paper than `base`, ± a 95% jackknife interval over paired seeds."""
    seeds = runs["seed"].unique()
    base = base[base["seed"].isin(seeds)]
    without = pd.DataFrame([misfit(base[base["seed"] != s]) - misfit(runs[runs["seed"] != s]) for s in seeds])
    error = without.std(ddof=0) * np.sqrt(len(seeds) - 1)
    return misfit(base) - misfit(runs), error * stats.t.ppf(0.975, len(seeds) - 1)


def compare(runs: pd.DataFrame) -> pd.DataFrame:
    whole = runs.groupby(["reading", "seed"]).filter(lambda group: len(group) == len(PAPER_CONDENSATION))
    by_reading = dict(list(whole.groupby("reading")))
    rows = []
    for reading in (name for name in READINGS if name in by_reading):
        mine = by_reading[reading]
        closer, margin = gain(mine, by_reading["base"])
        condensation = mine.groupby("strength")["condensation"].mean()
        rows.append(
            {"reading": reading, "seeds": mine["seed"].nunique(), "ood_acc": mine["ood_acc"].mean()}
            | {f"condensation_{strength:g}": value for strength, value in condensation.items()}
            | closer.add_suffix("_gain").to_dict()
            | margin.add_suffix("_margin").to_dict()
            | {"clearly_better": bool((closer > margin).all())}
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    train(sys.argv[1:] or list(READINGS))
    table = compare(pd.read_csv(RUNS)).round(3)
    table.to_csv(RESULTS / "readings.csv", index=False)
    print(table.to_string(index=False))
