"""The projected CPU time of the whole paper at its own seed counts, beside the yardstick's."""

import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from cwcc.config.overrides import quoted
from cwcc.config.request import read_request
from cwcc.paper.values import EXPERIMENTS
from cwcc.sweep.plan import make_plan
from experiments.pages import markdown

SPEED = "experiments/results/speed.csv"
# The shapes of experiments/benchmark_speed.py. Every other experiment has the shape `anchor`.
_SHAPES = {"depth": "anchor4", "grokking": "modular", "scan_jump": "scan"}


@cache
def planned_steps() -> pd.DataFrame:
    """Return for each shape the steps as the experiments list them, in distinct runs, and in one tree."""
    with tempfile.TemporaryDirectory() as empty:
        sweeps = read_request([f"+experiment={','.join(EXPERIMENTS)}", f"output_dir={quoted(empty)}"]).sweeps
    rows = {}
    for shape in ("anchor", *_SHAPES.values()):
        alike = [sweep for sweep in sweeps if _SHAPES.get(str(sweep.experiment), "anchor") == shape]
        listed = [member.spec for sweep in alike for member in sweep.members]
        distinct = {spec.run_id: spec for spec in listed}.values()
        rows[shape] = {
            "listed": sum(spec.steps for spec in listed),
            "distinct": sum(spec.steps for spec in distinct),
            "tree": make_plan(distinct).steps,
        }
    return pd.DataFrame(rows).T


def compare(steps: pd.DataFrame, speed: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each build of the native engine that the benchmark `speed` has in every shape."""
    timed = speed.pivot(index="shape", columns="contender").reindex(steps.index)
    yardstick = timed["ms_per_step"]["yardstick"] / 3.6e6  # hours a step
    listed, distinct = ((steps[kind] * yardstick).sum() for kind in ("listed", "distinct"))
    return pd.DataFrame(
        {
            "engine": engine,
            "ours, CPU hours": f"{(ours := (steps['tree'] * yardstick / speedup).sum()):.2f}",
            "yardstick, CPU hours": f"{listed:.2f}",
            "ratio": f"1/{listed / ours:.1f}",
            "ratio if it too ran repeats once": f"1/{distinct / ours:.1f}",
        }
        for engine, speedup in timed["speedup"].dropna(axis=1).items()
        if engine in ("native", "native, AVX2")
    )


def projection(root: Path) -> str:
    """Return the page's table of projected costs, from the benchmark's results in the project at `root`."""
    rows = compare(planned_steps(), pd.read_csv(root / SPEED)) if (root / SPEED).exists() else pd.DataFrame()
    return markdown(rows) if len(rows) else f"Not measured: it needs every shape in `{SPEED}`."
