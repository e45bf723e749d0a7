"""The reproduction study: the paper's 71 claims, with seeds added until each is settled, and three controls.

    python -m experiments.reproduction [NAME ...] --output-dir DIR [--seeds N] [--no-train]

After each round, its table goes to experiments/results/reproduction/, and docs/findings/reproduction.md is
brought up to date. The finished runs of an interrupted round are kept in experiments/results/runs/. Commit
those files, and the same command continues from them on any machine.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.load import metrics_frame
from cwcc.analysis.selection import Found
from cwcc.errors import InputError, choice, whole
from cwcc.paper.claims import figures
from cwcc.paper.claims.catalogue import LATE_CONTROL
from cwcc.paper.claims.overrides import departures
from cwcc.paper.claims.run_table import RESULTS, SETTINGS, run_table
from cwcc.paper.claims.verdicts import overridden
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.rounds import Sweeps, Tables, in_rounds
from cwcc.sweep.sweep import Sweep
from experiments.pages import require_blocks, write_blocks
from experiments.reproduction_cost import projection
from experiments.reproduction_page import BLOCKS, PAGE, TABLES, Published, blocks
from experiments.reproduction_plan import CONTROLS, LOOKS, PARTS, Order, possible_runs, spent
from experiments.studies.lab import Lab, write_table
from experiments.studies.study import ROOT, Study, save_png

_BY_NAME = {about.label: name for name, about in EXPERIMENTS.items()} | {name: name for name in PARTS}


def _figure(name: str, runs: pd.DataFrame, new: Sequence[Found]) -> Figure | None:
    """Two figures need curves, which no table holds, so they are drawn from the `new` runs."""
    if name == LATE_CONTROL:
        continued = [each for each in new if each.run.config["steps"] > runs["steps"].min()]
        return training_curves(metrics_frame(continued)) if continued else None
    if name == "grokking":  # it compares arms, so it shows only the seeds whose runs are all new
        whole_seed = runs["run_id"].isin([each.run.run_id for each in new]).groupby(runs["seed"]).all()
        new = [each for each in new if whole_seed[each.run.config["seed"]]]
        return figures.draw(runs, lambda: metrics_frame(new), overridden(runs)) if new else None
    return figures.draw(runs, lambda: runs, overridden(runs))


def _train_round(lab: Lab, name: str, sweep: Sweep) -> pd.DataFrame:
    """Train what no table holds of `sweep`, redraw its figure, and return its whole table."""
    preset, new = str(sweep.experiment), list[Found]()

    def measure(finished: Sequence[Found]) -> pd.DataFrame:
        new.extend(finished)
        return run_table(preset, finished).filter(RESULTS)

    print(f"{name}: a round that brings its table to {len(sweep.members):,} runs", flush=True)
    runs = lab.results(lab.request(), sweep, measure)
    runs["overridden"] = ["; ".join(departures(preset, m.arm, m.spec.to_dict())) for m in sweep.members]
    runs = runs.dropna(axis=1, how="all")
    try:
        with offscreen():
            drawn = _figure(name, runs, new)
        if drawn:
            save_png(drawn, Published(lab.root).figure(name))
    except Exception as error:  # hours of training must reach their table even so
        Published(lab.root).figure(name).unlink(missing_ok=True)
        print(f"warning: {name} has no figure: {error!r}", file=sys.stderr)
    return runs.filter([*SETTINGS, *RESULTS])


def collect(lab: Lab, names: Sequence[str] = PARTS, seeds: int | None = None) -> Iterator[pd.DataFrame]:
    """Continue the experiments and controls in `names`, and yield a table, with its `part`, after each round.

    With `seeds`, every arm gets that many seeds, in place of the study's own rounds.
    """
    published = Published(lab.root)
    require_blocks(lab.root / PAGE, BLOCKS)
    plan = {name: possible_runs(lab, name) for name in dict.fromkeys([*names, *published.tables])}
    for name, table in published.tables.items():
        if not set(table["run_id"]) <= {member.spec.run_id for member in plan[name].members}:
            raise InputError(
                f"{published.table(name)} holds runs of other settings than today's, or of another engine; "
                "they cannot be pooled, so restore those settings, or delete the table to start it again"
            )
        lab.hold(table.filter(["run_id", *RESULTS]))

    def train(sweeps: Sweeps) -> Tables:
        return {name: _train_round(lab, name, sweep) for name, sweep in sweeps.items()}

    before: Tables = published.tables
    for tables in in_rounds(plan, Order({name: plan[name] for name in names}, seeds).choose, train, before):
        yield from (
            table.assign(part=name) for name, table in tables.items() if table is not before.get(name)
        )
        before = tables
    if spent(before).capped:
        print("The experiments have reached the study's cap, so they get no more rounds.")


class Reproduction(Study):
    """A study with one table for each experiment and control."""

    def save(self, root: Path, runs: pd.DataFrame) -> None:
        """Write the table of one experiment or control."""
        name = runs["part"].iloc[0]
        write_table(Published(root).table(name), runs.drop(columns="part"))
        print(f"{name}: wrote {Published(root).table(name)}", flush=True)

    def runs(self, root: Path) -> Published:
        """Return the committed tables."""
        return Published(root)

    def publish(self, root: Path) -> None:
        """Rewrite claims.csv, controls.csv and the page from the committed tables."""
        published = self.runs(root)
        write_blocks(root / PAGE, blocks(published) | {"cost": projection(root)})
        for name, verdicts in published.verdict_files().items():
            write_table(published.table(name), verdicts)


STUDY = Reproduction(PAGE, TABLES, collect, blocks)


def main(argv: Sequence[str] | None = None, root: Path = ROOT) -> int:
    """Run the command line `argv` for the project at `root`, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("words", nargs="*", metavar="NAME", help=f"E2a, …, {', '.join(CONTROLS)}; or hydra/launcher=…")
    add("--output-dir", type=Path, default=Path("outputs"), metavar="DIR")
    add("--seeds", type=int, metavar="N", help="give every arm N seeds and stop; E4 keeps the paper's three")
    add("--no-train", action="store_true", help="only remake the page from the tables")
    given = parser.parse_intermixed_args(argv)
    launcher = [word for word in given.words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    try:
        names = [_BY_NAME[choice("NAME", word, _BY_NAME)] for word in given.words if word not in launcher]
        seeds = None if given.seeds is None else whole("--seeds", given.seeds, least=1, most=LOOKS.counts[-1])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    study = replace(STUDY, collect=partial(collect, names=names or PARTS, seeds=seeds))
    return study.conduct(root, given.output_dir, launcher, train=not given.no_train)


if __name__ == "__main__":
    sys.exit(main())
