"""CPU time of a training step, against the yardstick in the same run.

    python -m experiments.benchmark_speed [--shapes anchor scan] [--peers jax] [--against COMMIT] [--csv FILE]

Contenders take turns on one core, and each figure is a median over the rounds, so a noisy machine
slows all alike. The engines pay for an evaluation every 100 steps; the others do not evaluate.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pydoc_data import topics

import pandas as pd
import torch

from experiments.speed.yardstick import SHAPES, Train, yardstick

ROOT = Path(__file__).parents[1]
# The overrides of each shape, and the steps of one round of the yardstick. The engines do five times as many.
OVERRIDES = {
    "anchor": ("", 24),
    "anchor4": ("model=four_layer", 12),
    "modular": ("task=modular", 12),
    "scan": ("task=scan", 8),
    "text": (f"task=text task.train={topics.__file__}", 2),  # Python's own manual
}
DECAY = "schedule=constant schedule.strength=1e-3 decay.mode=coupled"  # as the yardstick has
INSIDE = "intervention.start=0 intervention.width=100%"
OWN = "experiments.speed.own.shrink_head"
INTERVENTIONS = ("lr", "freeze", "weight_noise", "label_noise", "norm_cap")
ON_ANCHOR = {f"native, {kind}": f"intervention={kind} {INSIDE}" for kind in INTERVENTIONS} | {
    "torch.optim.AdamW": "optimizer._target_=torch.optim.AdamW",
    "own intervention": f"intervention._target_={OWN} intervention.keep=0.999 {INSIDE}",
    "Muon": "optimizer=muon",
}

# This trains in the checkout that it is started in. For each line of its input, it prints the seconds a step.
_ENGINE = """
import sys, time
from cwcc.config.request import read_spec
from cwcc.engines.trainer import Trainer
trainer = Trainer(read_spec(sys.argv[1:]))
for steps in map(int, sys.stdin):
    began = time.process_time()
    trainer.advance(trainer.step + steps)
    trained = time.process_time()
    trainer.metrics()
    print((trained - began) / steps + (time.process_time() - trained) / 100, flush=True)
"""


def engine(stack: ExitStack, overrides: str, tree: Path = ROOT, **variables: str) -> Callable[[int], float]:
    """Start one of our engines in a process of its own, and return a function that times some steps."""
    command = [sys.executable, "-c", _ENGINE, *DECAY.split(), *overrides.split()]
    pipe, environment = subprocess.PIPE, os.environ | {"OMP_NUM_THREADS": "1"} | variables
    server = stack.enter_context(
        subprocess.Popen(command, cwd=tree, env=environment, stdin=pipe, stdout=pipe, text=True)
    )

    def seconds(steps: int) -> float:
        assert server.stdout
        print(5 * steps, file=server.stdin, flush=True)
        return float(server.stdout.readline())

    return seconds


def peer(train: Train, steps: int) -> float:
    """Return the seconds a step of a contender that runs in this process."""
    began = time.process_time()
    train(steps)
    return (time.process_time() - began) / steps


def measure(shape: str, options: argparse.Namespace) -> pd.DataFrame:
    """Return a row for each contender on `shape`."""
    overrides, steps = OVERRIDES[shape]
    timers: dict[str, Callable[[int], float]] = {"yardstick": partial(peer, yardstick(SHAPES[shape]))}
    if options.peers:
        from experiments.speed.jax_peer import scanned

        timers["jax"] = partial(peer, scanned(SHAPES[shape]))
    variants = {"torch engine": "engine=torch", "native": "engine=native"}
    if shape == "anchor":
        variants |= ON_ANCHOR
    with ExitStack() as stack:
        timers |= {name: engine(stack, f"{overrides} {more}") for name, more in variants.items()}
        if torch.backends.cpu.get_cpu_capability() == "AVX512":
            timers["native, AVX2"] = engine(stack, overrides, CWCC_CXXFLAGS="-march=haswell")
        if options.against and shape != "text":
            tree = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            archive = subprocess.check_output(["git", "archive", options.against], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
            timers[f"native at {options.against}"] = engine(stack, overrides, tree)
        rounds = [{name: timer(steps) for name, timer in timers.items()} for _ in range(1 + options.rounds)]
    seconds = pd.DataFrame(rounds[1:]).rename_axis(columns="contender")  # the first round warms up
    return pd.DataFrame(
        {
            "ms_per_step": 1e3 * seconds.median(),
            "speedup": seconds.rdiv(seconds["yardstick"], axis=0).median(),
            "cost_over_native": seconds.div(seconds["native"], axis=0).median(),
        }
    ).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--peers", choices=["jax"], help="it needs the benchmark extra")
    parser.add_argument("--against", metavar="COMMIT", help="also time that commit's default model")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # JAX sizes its thread pool by this
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    tables = {}
    for shape in options.shapes:
        tables[shape] = measure(shape, options)
        print(f"\n{shape}\n{tables[shape]}", flush=True)
    if options.csv:
        pd.concat(tables, names=["shape"]).to_csv(options.csv)


if __name__ == "__main__":
    main()
