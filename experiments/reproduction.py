"""The reproduction study: the paper's 71 claims, with seeds added until each is settled, and three controls.

    python -m experiments.reproduction [NAME ...] [key=value ...] --output-dir DIR [--seeds N] [--no-train]

A NAME is an experiment (E2a), `headline` or a control. After each round, its table goes to
experiments/results/reproduction/, and its figure and docs/findings/reproduction.md are brought up to date.
Commit experiments/results/, and the same command continues from it on any machine, even after an interrupt.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.load import metrics_frame
from cwcc.analysis.selection import Found
from cwcc.errors import InputError, choice, whole
from cwcc.paper.claims.overrides import departures, overridden
from cwcc.paper.claims.publish import draw
from cwcc.paper.claims.sweeps import RESULTS, SETTINGS, run_table
from cwcc.paper.values import PRESETS
from cwcc.search.question import in_rounds
from cwcc.search.rounds import Sweeps, Tables, run_ids
from experiments.reproduction_page import chances, publish, read_tables, table_path
from experiments.reproduction_plan import LOOKS, PARTS, VARIANTS, Plan, possible_runs
from experiments.studies.lab import Lab, prune, write_table
from experiments.studies.study import ROOT, run_command, save_png

LOG = "experiments/results/runs/reproduction.csv"


def _draw(root: Path, name: str, runs: pd.DataFrame, new: Sequence[Found] = ()) -> None:
    """Redraw a part's figure. Two need curves, which no table holds, so they show the `new` runs."""
    runs = runs.assign(experiment="window_scan" if name in VARIANTS else name)
    if name == "late_continued":
        new = [each for each in new if each.run.config["steps"] > runs["steps"].min()]
    from_curves = name in ("late_continued", "grokking")
    if name == "headline" or (from_curves and not new):
        return
    shown = metrics_frame(new) if from_curves else runs
    drawn = training_curves(shown) if name == "late_continued" else draw(runs, shown.copy, overridden(runs))
    save_png(drawn, root, f"reproduction_{name}")


def _train(root: Path, lab: Lab, sweeps: Sweeps) -> Tables:
    """Train one round, and publish it."""
    ((name, sweep),) = sweeps.items()
    preset, new = str(sweep.experiment), list[Found]()

    def measure(finished: Sequence[Found]) -> pd.DataFrame:
        new.extend(finished)
        return run_table(preset, finished)

    print(f"{name}: a round that brings its table to {len(sweep.members):,} runs", flush=True)
    runs = lab.results(sweep, measure)
    runs["overridden"] = ["; ".join(departures(preset, m.arm, m.spec.to_dict())) for m in sweep.members]
    runs = runs.dropna(axis=1, how="all").filter(SETTINGS + RESULTS)
    write_table(table_path(root, name), runs)
    publish(root)
    _draw(root, name, runs, new)
    return {name: runs}


def conduct(root: Path, given: argparse.Namespace) -> None:
    """Continue the parts that `given` names, or all, in the project at `root`."""
    overrides = [word for word in given.words if "=" in word or word.startswith("--")]
    names = [choice("NAME", PRESETS.get(word, word), PARTS) for word in given.words if word not in overrides]
    tables = read_tables(root)
    if given.no_train:
        for name in tables.keys() & (names or PARTS):
            _draw(root, name, tables[name])
    else:
        if given.seeds is not None:
            whole("--seeds", given.seeds, least=1, most=LOOKS.counts[-1])
        lab = Lab(root / LOG, overrides, tables.values())
        plan = {name: possible_runs(lab, name) for name in names or PARTS}
        for name in tables.keys() & plan.keys():
            if not tables[name]["run_id"].isin(run_ids(plan[name])).all():
                raise InputError(
                    f"{table_path(root, name)} holds runs of other settings or another engine, which cannot "
                    "be pooled with these; restore those settings, or delete the table to start it again"
                )
        list(in_rounds(Plan(plan, partial(chances, root), given.seeds), partial(_train, root, lab), tables))
    publish(root)
    prune(root / LOG, read_tables(root).values())


def main(argv: Sequence[str] | None = None, root: Path = ROOT) -> int:
    """Run the command line `argv` for the project at `root`, and return the exit status."""
    return run_command(conduct, argv, root, __doc__)


if __name__ == "__main__":
    sys.exit(main())
