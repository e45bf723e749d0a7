"""How long `load_runs` and `load_metrics` take as an outputs directory grows.

    python -m experiments.benchmark_loading

The store's own writer makes the runs, each with 201 rows of made-up metrics written to full precision.
Times are CPU seconds, with the files in the page cache. The directory is removed after.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cwcc.analysis.load import METRICS, load_metrics, load_runs
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Window
from cwcc.store.writer import RunWriter
from cwcc.tasks.anchor import Anchor

COLUMNS = [*METRICS[1:], "condensation_1", "condensation_2"]
ONSETS = 100


def add_runs(root: Path, numbers: range) -> None:
    for number in numbers:
        seed, onset = divmod(number, ONSETS)
        spec = RunSpec(seed=seed, task=Anchor(seed=seed), schedule=Window(start=150 * onset))
        steps = range(0, spec.steps + 1, spec.eval_every)
        values = np.random.default_rng(number).random((len(steps), len(COLUMNS))).tolist()
        rows = {step: dict(zip(COLUMNS, row, strict=True)) for step, row in zip(steps, values, strict=True)}
        pairs = [f"a{first} a{second}" for first in range(1, 9) for second in range(1, 9)]
        groups = {"train": dict.fromkeys(pairs[:45], 1.0), "ood": dict.fromkeys(pairs[45:], 0.8125)}
        writer = RunWriter(root, spec)
        writer.begin(0)
        writer.save(spec.steps, {}, rows)
        writer.finish("done", {"metrics": rows[spec.steps], "chance": 1 / 16, "groups": groups})


def seconds(load: Callable[[Path], object], root: Path) -> float:
    began = time.process_time()
    load(root)
    return time.process_time() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for runs in range(2500, 10_001, 2500):
            add_runs(Path(directory), range(runs - 2500, runs))
            final, curves = (seconds(load, Path(directory)) for load in (load_runs, load_metrics))
            print(f"{runs:6,} runs: load_runs {final:.1f} s, load_metrics {curves:.1f} s")
