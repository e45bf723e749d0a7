"""The study's CPU time beside what the yardstick would need for the same runs, at the paper's seed counts."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from cwcc.config.request import read_request
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Store
from cwcc.sweep.inventory import take_inventory

FIRST_SEED = 1000
# The shapes of experiments/benchmark_speed.py. Every other experiment has the shape `anchor`.
_SHAPES = {"depth": "anchor4", "grokking": "modular", "scan_jump": "scan"}


def paper_seeds(experiment: str) -> int:
    """Where the paper does not say, its usual three."""
    return EXPERIMENTS[experiment].seeds or 3


def _shape(experiment: str) -> str:
    return _SHAPES.get(experiment, "anchor")


def planned_steps(seeds: Mapping[str, int]) -> pd.DataFrame:
    """By shape: steps as the experiments list them, in distinct runs, and in one tree of shared prefixes."""
    rows = {}
    with tempfile.TemporaryDirectory() as empty:
        for shape in dict.fromkeys(map(_shape, seeds)):
            sweeps = [
                read_request([f"+experiment={name}", f"seed=range(0,{count})", f"output_dir={empty}"]).sweeps[
                    0
                ]
                for name, count in seeds.items()
                if _shape(name) == shape
            ]
            found = take_inventory(sweeps, Store(Path(empty)))
            listed = sum(member.spec.steps for sweep in sweeps for member in sweep.members)
            rows[shape] = {"listed": listed, "distinct": found.nominal_steps, "tree": found.plan.steps}
    return pd.DataFrame(rows).T


def at_paper_seeds(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {name: runs[runs["seed"] < FIRST_SEED + paper_seeds(name)] for name, runs in tables.items()}


def measured_seconds(tables: Mapping[str, pd.DataFrame], steps: pd.DataFrame) -> pd.Series:
    """By shape. Steps inherited from runs outside the tables are charged at the rate of those inside."""
    runs = pd.concat(table.assign(shape=_shape(name)) for name, table in tables.items())
    spent = runs.drop_duplicates("run_id").groupby("shape")[["cpu_seconds", "steps_trained"]].sum()
    return spent["cpu_seconds"] * (steps["tree"] / spent["steps_trained"]).clip(lower=1)


def _row(label: str, ours: pd.Series, steps: pd.DataFrame, yardstick: pd.Series) -> dict[str, str]:
    spent = ours[steps.index].sum(skipna=False)
    listed, distinct = ((steps[kind] * yardstick[steps.index]).sum() for kind in ("listed", "distinct"))
    return {
        "runs": label,
        "ours, CPU hours": f"{spent / 3600:.2f}",
        "yardstick, CPU hours": f"{listed / 3600:.2f}",
        "ratio": f"1/{listed / spent:.1f}",
        "ratio if it too ran repeats once": f"1/{distinct / spent:.1f}",
    }


def _covers(speed: pd.DataFrame, contender: str, shapes: Iterable[str]) -> bool:
    return all((shape, name) in speed.index for shape in shapes for name in ("yardstick", contender))


def compare(tables: Mapping[str, pd.DataFrame], speed: pd.DataFrame) -> pd.DataFrame:
    """A row from the runs' own `cpu_seconds`, and rows for the whole paper from the benchmark's ratios."""
    speed = speed.set_index(["shape", "contender"])
    yardstick = speed["ms_per_step"].xs("yardstick", level="contender") / 1e3
    rows = []
    if tables and _covers(speed, "yardstick", map(_shape, tables)):
        tables = at_paper_seeds(tables)
        steps = planned_steps({name: runs["seed"].nunique() for name, runs in tables.items()})
        labels = ", ".join(EXPERIMENTS[name].label for name in tables)
        label = "All twelve experiments" if len(tables) == len(EXPERIMENTS) else labels
        rows.append(_row(f"{label}: measured", measured_seconds(tables, steps), steps, yardstick))
    steps = planned_steps({name: paper_seeds(name) for name in EXPERIMENTS})
    for contender, suffix in (("native", ""), ("native, AVX2", ", without AVX-512")):
        if _covers(speed, contender, steps.index):
            ours = steps["tree"] * yardstick / speed["speedup"].xs(contender, level="contender")
            rows.append(_row(f"All twelve experiments: projected{suffix}", ours, steps, yardstick))
    return pd.DataFrame(rows)
