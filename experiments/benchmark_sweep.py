"""What a sweep costs beyond its training: planning as it grows, overhead a run, and refusing a huge one.

    python -m experiments.benchmark_sweep

Each figure is of the real command line, with its workers. The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from cwcc.config.request import read_request
from cwcc.engines.trainer import Trainer
from cwcc.store.provenance import provenance
from cwcc.sweep.text import table

ONSETS = 100
SHORT = ("-m", "steps=10", "schedule=constant")


class Usage(NamedTuple):
    cpu: float  # seconds
    wall: float  # seconds
    memory: float  # the peak of the largest process, in MB


def train(*words: str, status: int = 0) -> Usage:
    began = time.perf_counter()
    with tempfile.TemporaryFile() as printed:
        process = subprocess.Popen(
            [sys.executable, "-m", "cwcc.train", *words], stdout=printed, stderr=printed
        )
        _, code, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(code)
        if process.returncode != status:
            printed.seek(0)
            raise RuntimeError(printed.read().decode())
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss * unit / 1e6)


def planning(output: str, largest: int) -> dict[str, bool]:
    """Dry runs of 100 onsets a seed. Growth is counted from that of one seed, which is mostly start-up."""
    onsets = f"schedule.start=range(0,{100 * ONSETS},100)"
    train("--dry-run", output)  # compiles the engine, if need be
    usage = {
        runs: train("--dry-run", "-m", f"seed=range({runs // ONSETS})", onsets, output)
        for runs in (ONSETS, largest // 10, largest // 2, largest)
    }
    rows: list[list[object]] = [
        ["dry run of", "CPU s", "wall s", "peak MB", "ms an added run", "kB an added run"]
    ]
    slopes = {}
    for runs, used in usage.items():
        added = max(runs - ONSETS, 1)
        slopes[runs] = (
            1e3 * (used.cpu - usage[ONSETS].cpu) / added,
            1e3 * (used.memory - usage[ONSETS].memory) / added,
        )
        rows.append([f"{runs:,} runs", *(f"{value:.2f}" for value in (*used, *slopes[runs]))])
    print(table(rows))
    half, whole = slopes[largest // 2], slopes[largest]
    return {
        # Quadratic growth would double these.
        "time a run grows by under 50% from half the size to the whole": whole[0] < 1.5 * half[0],
        "so does memory a run": whole[1] < 1.5 * half[1],
        "the largest dry run takes under 10 s": usage[largest].wall < 10,
    }


def overhead(output: str, runs: int) -> dict[str, bool]:
    """The whole command on one worker, less the same runs trained and evaluated in a bare loop."""
    words = (*SHORT, f"seed=range({runs})", "hydra.launcher.n_jobs=1", output)
    sweep, again = train(*words), train(*words)
    members = read_request(words).sweeps[0].members
    cpu, wall = time.process_time(), time.perf_counter()
    with threadpool_limits(1):
        for member in members:
            trainer = Trainer(member.spec)
            trainer.metrics()
            trainer.advance(member.spec.steps)
            trainer.final_scores()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    times = {
        "the sweep": (sweep.cpu, sweep.wall),
        "a bare loop": (cpu, wall),
        "overhead": (sweep.cpu - cpu, sweep.wall - wall),
        "the finished sweep again": (again.cpu, again.wall),
    }
    rows = [[name, *(f"{1e3 * seconds / runs:.1f}" for seconds in pair)] for name, pair in times.items()]
    print(table([[f"{runs:,} runs of 10 steps", "CPU ms a run", "wall ms a run"], *rows]))
    return {"overhead is under 20 ms a run": max(times["overhead"]) / runs < 0.02}


def refusal(output: str) -> dict[str, bool]:
    used = train("-m", "seed=range(1000000)", "schedule.start=range(1000)", output, status=2)
    print(f"A sweep of a billion runs is refused in {used.wall:.2f} s, with {used.memory:.0f} MB")
    return {"a huge sweep is refused in under 3 s": used.wall < 3}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--planned", type=int, default=10_000, help="runs in the largest dry run")
    parser.add_argument("--trained", type=int, default=1000, help="short runs; each takes 1.3 MB of disk")
    arguments = parser.parse_args()
    print(provenance()["cpu"])
    with tempfile.TemporaryDirectory() as scratch:
        output = f"output_dir={Path(scratch) / 'outputs'}"
        targets = planning(output, arguments.planned) | refusal(output) | overhead(output, arguments.trained)
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
