"""What surrounds a step: parallel workers, first-use compilation, memory, large tasks and wide models.

    python -m experiments.benchmark_scaling

The first figure is wall time, so it needs two idle cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from cwcc.engines.native.build import prepare
from cwcc.engines.trainer import Trainer
from cwcc.spec import ENGINES, ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay
from cwcc.sweep.launch import run_sweeps
from cwcc.sweep.sweep import Member, Sweep
from cwcc.tasks.anchor import Anchor

# Each prints its CPU seconds and peak memory. A child's own figure counts from its exec, unlike ru_maxrss.
_REPORT = """
import re, time
print(time.process_time(), re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
_BARE_RUN = """
import cwcc.sweep.worker
from cwcc.engines.trainer import Trainer
from cwcc.spec.schedules import NoDecay
from cwcc.spec import RunSpec
from cwcc.tasks.anchor import Anchor
trainer = Trainer(RunSpec(seed={seed}, task=Anchor(anchors={anchors}), schedule=NoDecay()))
for step in range(0, {steps} + 1, 100):
    trainer.advance(step)
    trainer.metrics()
trainer.final_scores()
"""


def bare_run(steps: int, seed: int = 0, anchors: int = 8) -> subprocess.Popen[str]:
    """A process with a worker's imports that trains one run, with no store and no launcher."""
    program = _BARE_RUN.format(steps=steps, seed=seed, anchors=anchors) + _REPORT
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True, env=environment
    )


def seconds_and_megabytes(process: subprocess.Popen[str]) -> tuple[float, float]:
    seconds, kilobytes = map(float, process.communicate()[0].split())
    return seconds, kilobytes / 1024


def two_workers(steps: int = 15_000) -> None:
    began = time.perf_counter()
    for process in [bare_run(steps, seed) for seed in range(2)]:
        process.communicate()
    apart = time.perf_counter() - began

    specs = (RunSpec(seed=seed, steps=steps, task=Anchor(), schedule=NoDecay()) for seed in range(2))
    sweep = Sweep(None, "benchmark", tuple(Member(None, spec) for spec in specs))
    with tempfile.TemporaryDirectory() as directory:
        began = time.perf_counter()
        run_sweeps([sweep], Path(directory))
        together = time.perf_counter() - began
    print(f"two runs: {together:.1f} s as a sweep, {apart:.1f} s as bare processes ({together / apart:.2f}×)")


def compilation() -> None:
    for dim in (64, 256):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, CWCC_CACHE=cache):
            began = time.perf_counter()
            prepare(ModelSpec(dim=dim))
            print(f"first-use compilation at width {dim}: {time.perf_counter() - began:.1f} s")


def more_examples() -> None:
    for anchors in (8, 26, 82):
        seconds, megabytes = seconds_and_megabytes(bare_run(2000, anchors=anchors))
        print(f"2,000 steps on {16 * anchors**2:,} examples: {seconds:.1f} CPU s, {megabytes:.0f} MB")


def wide_model(steps: int = 20) -> None:
    seconds = {}
    for engine in ENGINES:
        trainer = Trainer(replace(RunSpec(model=ModelSpec(dim=256)), engine=engine))
        trainer.advance(2)
        began = time.process_time()
        trainer.advance(2 + steps)
        seconds[engine] = time.process_time() - began
    print(f"at width 256 the native engine is {seconds['torch'] / seconds['native']:.1f}× as fast as torch")


if __name__ == "__main__":
    prepare(ModelSpec())
    two_workers()
    compilation()
    more_examples()
    wide_model()
