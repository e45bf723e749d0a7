"""How long `load_runs` and `load_metrics` take as an outputs directory grows.

    python -m experiments.benchmark_loading [--runs 10000]

The store's own writer makes the runs, each with 201 rows of made-up metrics written to full precision.
Times are CPU seconds, the best of a few, with the files in the page cache. The directory is removed after.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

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


def timed(load: Callable[[Path], pd.DataFrame], root: Path, repeats: int) -> tuple[int, float]:
    """The rows loaded, and the seconds taken."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        rows = len(load(root))
        seconds.append(time.process_time() - start)
    return rows, min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000, help="in the largest directory")
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print(f"{'runs':>7} {'load_runs s':>12} {'ms/run':>7} {'rows':>10} {'load_metrics s':>15} {'µs/row':>7}")
    with tempfile.TemporaryDirectory() as directory:
        root, made = Path(directory), 0
        for size in (arguments.runs // 4, arguments.runs // 2, arguments.runs):
            add_runs(root, range(made, size))
            made = size
            runs, short = timed(load_runs, root, arguments.repeats)
            rows, long = timed(load_metrics, root, arguments.repeats)
            per_run, per_row = 1e3 * short / runs, 1e6 * long / rows
            print(f"{runs:7,} {short:12.2f} {per_run:7.3f} {rows:10,} {long:15.2f} {per_row:7.2f}")


if __name__ == "__main__":
    main()
