"""CPU time of a training step: both engines against the yardstick and three peers, on four shapes.

    python -m experiments.benchmark_speed [--shapes anchor scan] [--peers jax] [--against COMMIT] [--csv FILE]

Contenders take turns on one core, and each figure is a median over the rounds, so a noisy machine
slows all alike. The engines pay for an evaluation every 100 steps; the others do not evaluate.
"""

import argparse
import os
import platform
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

from cwcc.engines.trainer import Trainer
from cwcc.spec import AdamW, ModelSpec, RunSpec
from cwcc.spec.interventions import INTERVENTIONS, Windowed
from cwcc.spec.schedules import Constant
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan
from experiments.speed.earlier import earlier_engine
from experiments.speed.work import flops_per_step, peak_flops
from experiments.speed.yardstick import SHAPES, Train, yardstick

ANCHOR = RunSpec(model=ModelSpec(causal=False), schedule=Constant())
SPECS = {
    "anchor": ANCHOR,
    "anchor4": replace(ANCHOR, model=ModelSpec(depth=4, causal=False)),
    "modular": replace(ANCHOR, task=Modular(), model=ModelSpec(dim=128)),
    "scan": replace(ANCHOR, task=Scan(), model=ModelSpec(dim=32), optimizer=AdamW(lr=1e-4)),
}
STEPS = {"anchor": 24, "anchor4": 12, "modular": 12, "scan": 8}  # in one round; the native engine does 5×
PEERS = ("torch.compile", "torch.func", "jax")
EARLIER = "earlier commit, masked"


def cpu_seconds(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def engine_step(trainer: Trainer, steps: int) -> float:
    training = cpu_seconds(lambda: trainer.advance(trainer.step + steps))
    return training / steps + cpu_seconds(trainer.metrics) / trainer.spec.eval_every


def peer_step(train: Train, steps: int) -> float:
    return cpu_seconds(lambda: train(steps)) / steps


def masked(spec: RunSpec) -> RunSpec:
    return replace(spec, model=replace(spec.transformer, causal=True))


def contenders(name: str, peers: Sequence[str]) -> dict[str, Callable[[], float]]:
    """For each contender, a function that times one round and returns seconds a step."""
    spec, steps = SPECS[name], STEPS[name]
    makers = {"yardstick": yardstick}
    if peers:
        from experiments.speed import jax_peer, torch_peers

        known = dict(zip(PEERS, (torch_peers.compiled, torch_peers.stacked, jax_peer.scanned), strict=True))
        makers |= {peer: known[peer] for peer in peers}
    timers: dict[str, Callable[[], float]] = {
        label: partial(peer_step, make(SHAPES[name]), steps) for label, make in makers.items()
    }
    timers["torch engine"] = partial(engine_step, Trainer(replace(spec, engine="torch")), steps)
    timers["native"] = partial(engine_step, Trainer(spec), 5 * steps)
    if not spec.transformer.causal:
        timers["native, masked"] = partial(engine_step, Trainer(masked(spec)), 5 * steps)
    for kind, intervention in INTERVENTIONS.items() if name == "anchor" else ():
        if issubclass(intervention, Windowed):
            inside = replace(spec, intervention=intervention(start=0, width=spec.steps))
            timers[f"native, {kind}"] = partial(engine_step, Trainer(inside), 5 * steps)
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        with patch.dict(os.environ, CWCC_CXXFLAGS="-march=haswell"):
            timers["native, AVX2"] = partial(engine_step, Trainer(spec), 5 * steps)
    return timers


def measure(
    name: str, peers: Sequence[str], rounds: int, earlier: Callable[[RunSpec, int], float] | None
) -> pd.DataFrame:
    """Return a row for each contender on the shape `name`. `earlier` times another commit's engine."""
    timers = contenders(name, peers)
    if earlier:
        timers[EARLIER] = partial(earlier, masked(SPECS[name]), 5 * STEPS[name])
    for warm_up in timers.values():
        warm_up()
    seconds, peaks = pd.DataFrame(columns=list(timers), dtype=float), pd.Series(dtype=float)
    for turn in range(rounds):
        seconds.loc[turn] = [timer() for timer in timers.values()]
        peaks.loc[turn] = peak_flops()

    table = pd.DataFrame({"ms_per_step": 1e3 * seconds.median()})
    table["speedup"] = seconds.rdiv(seconds["yardstick"], axis=0).median()
    if peers:
        table["against_fastest_peer"] = seconds.rdiv(
            seconds[seconds[list(peers)].median().idxmin()], axis=0
        ).median()
    for column, reference in (("cost_over_native", "native"), ("cost_over_earlier", EARLIER)):
        if reference in timers:
            table[column] = seconds.div(seconds[reference], axis=0).median()
    work = flops_per_step(Trainer(SPECS[name]))
    table["mflop_per_step"], table["peak_gflops"] = pd.Series({"native": work / 1e6}), peaks.median() / 1e9
    ours = [label for label in timers if label in ("native", "native, AVX2")]
    table["share_of_peak"] = (work / seconds[ours]).div(peaks, axis=0).median()
    return table.rename_axis("contender")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=PEERS, help="they take minutes to compile"
    )
    parser.add_argument("--no-peers", dest="peers", action="store_const", const=())
    parser.add_argument("--against", metavar="COMMIT", help="also time the masked native step of this commit")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--csv", type=Path)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # JAX sizes its thread pool by this
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    print(platform.machine(), torch.backends.cpu.get_cpu_capability(), "torch", torch.__version__)
    tables = {}
    with earlier_engine(arguments.against) if arguments.against else nullcontext() as earlier:
        for name in arguments.shapes:
            tables[name] = measure(name, arguments.peers, arguments.rounds, earlier).round(3)
            print(f"\n{name}\n{tables[name].to_string(na_rep='')}", flush=True)
    if arguments.csv:
        pd.concat(tables, names=["shape"]).to_csv(arguments.csv)


if __name__ == "__main__":
    main()
