"""What whole commands cost as sweeps, tasks and models grow: planning, workers, the store and memory.

    python -m experiments.benchmark_scaling [CHECKOUT ...]

Each command runs in this checkout and in the others that you name, in turns, and its best round counts.
Wall times need two idle cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

COMMANDS = {
    "plan 100 runs": "--dry-run schedule.start=range(0,10000,100)",
    "plan 10,000 runs": "--dry-run schedule.start=range(0,10000,100) seed=range(100)",
    "refuse a billion runs": "schedule.start=range(1000) seed=range(1000000)",
    "300 runs of 10 steps": "steps=10 schedule=constant seed=range(300)",
    "window_scan at 1,000 steps": "+experiment=window_scan steps=1000",
    "2,000 steps on 108,000 examples": "steps=2000 schedule=none task.anchors=82",
    "100 steps at width 256": "steps=100 schedule=none model.dim=256",
}


def cost(words: str, checkout: str) -> dict[str, float]:
    """Run a training command in a fresh outputs directory, and return what it cost."""
    with tempfile.TemporaryDirectory() as outputs:
        command = [sys.executable, "-m", "cwcc.train", *words.split(), f"output_dir={outputs}"]
        began = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)  # of the largest process
    return {"status": os.waitstatus_to_exitcode(status), "wall s": wall, "peak MB": megabytes}


if __name__ == "__main__":
    checkouts = [str(Path(__file__).parents[1]), *sys.argv[1:]]
    for name, words in COMMANDS.items():
        rounds = [{"checkout": each} | cost(words, each) for _ in range(3) for each in checkouts]
        table = pd.DataFrame(rounds).groupby("checkout", sort=False).min()
        table["ratio"] = table["wall s"] / table["wall s"].iloc[0]
        print(f"\n{name}\n{table.round(2)}", flush=True)
