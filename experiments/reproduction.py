"""The reproduction study: the paper's experiments and two controls, on seeds from 1000.

    python -m experiments.reproduction [NAME ...] --output-dir DIR [--seeds N] [--no-train]

As each finishes, its runs go to results/reproduction/, its figure to docs/findings/figures/, and the verdicts from
every table there to claims.csv and docs/findings/reproduction.md. The same command again resumes.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.export import to_csv
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.load import metrics_frame
from cwcc.analysis.selection import Found, read_runs
from cwcc.analysis.style import save_figure
from cwcc.config.overrides import quoted
from cwcc.config.request import Request, read_request
from cwcc.errors import InputError, choice, whole
from cwcc.paper.claims import figures
from cwcc.paper.claims.catalogue import LATE_CONTROL
from cwcc.paper.claims.run_table import run_table
from cwcc.paper.claims.sweeps import Trial
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Store
from cwcc.store.files import write_atomically
from cwcc.sweep.launch import run_sweeps
from experiments.pages import require_blocks
from experiments.reproduction_cost import FIRST_SEED, paper_seeds
from experiments.reproduction_page import AS_PRINTED, BLOCKS, Places, rewrite


class Part(NamedTuple):
    preset: str
    seeds: int
    overrides: tuple[str, ...] = ()


_TWELVE_SEEDS = ("window_scan", "budget", "onset_fine", "basin", "optimizers")
_CONTINUED = ("schedule=window", "schedule.start=15000", "schedule.width=5000", "steps=30000")
# In the order they are run: first what the abstract rests on.
STUDY = {
    **{name: Part(name, 12) for name in _TWELVE_SEEDS},
    LATE_CONTROL: Part("window_scan", 12, _CONTINUED),
    AS_PRINTED: Part("window_scan", 3, ("decay.mode=decoupled", "decay.targets=all")),
    **{name: Part(name, paper_seeds(name)) for name in EXPERIMENTS if name not in _TWELVE_SEEDS},
}
_BY_NAME = {about.label: name for name, about in EXPERIMENTS.items()} | {name: name for name in STUDY}


class Study:
    def __init__(self, output_dir: Path, places: Places, seeds: int | None, launcher: Sequence[str]) -> None:
        self._output_dir, self._places, self._seeds, self._launcher = output_dir, places, seeds, launcher

    def _published_seeds(self, name: str) -> int:
        table = self._places.table(name)
        return pd.read_csv(table)["seed"].nunique() if table.exists() else 0

    def request(self, name: str) -> Request:
        """Never for fewer seeds than are published: to drop some would be to pick among them."""
        part = STUDY[name]
        seeds = max(self._seeds or part.seeds, self._published_seeds(name))
        words = [
            f"+experiment={part.preset}",
            f"seed=range({FIRST_SEED},{FIRST_SEED + seeds})",
            *part.overrides,
        ]
        return read_request([*words, *self._launcher, f"output_dir={quoted(str(self._output_dir))}"])

    def _finished(self, name: str) -> Trial | None:
        """Runs are found by id, whichever command trained them."""
        request, preset = self.request(name), STUDY[name].preset
        members, store = request.sweeps[0].members, Store(request.output_dir)
        runs = read_runs(store, [member.spec.run_id for member in members])
        if (done := sum(run.finished for run in runs.values())) < len(members):
            print(f"{name}: {done} of {len(members)} runs are finished, so nothing new is published")
            return None
        found = [Found(store, runs[m.spec.run_id], preset, m.arm) for m in members]
        return Trial(preset, name, found, run_table(preset, found), None)

    def _draw(self, name: str, trial: Trial) -> None:
        sharing = [other for other, figure in figures.FIGURES.items() if figure == figures.FIGURES.get(name)]
        others = [
            self._finished(other) for other in sharing if other != name and self._published_seeds(other)
        ]
        if not all(others):
            print(f"{name}: its figure also shows runs that this directory lacks, so it is not redrawn")
            return
        with offscreen():
            if name == LATE_CONTROL:
                figure = training_curves(metrics_frame(trial.members))
            else:
                figure = figures.draw([trial, *filter(None, others)])
        _, pdf = save_figure(figure, self._places.figure(name).with_suffix(""))
        pdf.unlink()

    def publish(self, name: str) -> None:
        if (trial := self._finished(name)) is None:
            return
        table = trial.table.round(6).assign(cpu_seconds=trial.table["cpu_seconds"].round(2))
        path = self._places.table(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, to_csv(table.dropna(axis=1, how="all")).encode())
        print(f"{name}: wrote {path}")
        try:
            self._draw(name, trial)
        except InputError as obstacle:
            print(f"{name}: no figure: {obstacle}")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("words", nargs="*", metavar="NAME", help=f"E2a, …, {LATE_CONTROL}, {AS_PRINTED}; or hydra/launcher=…")
    add("--output-dir", type=Path, default=Path("outputs"), metavar="DIR")
    add("--seeds", type=int, metavar="N", help="in place of the study's own counts")
    add("--no-train", action="store_true", help="only publish what is finished")
    return parser.parse_intermixed_args(argv)


def conduct(arguments: argparse.Namespace, places: Places) -> int:
    launcher = [word for word in arguments.words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    names = [_BY_NAME[choice("NAME", word, _BY_NAME)] for word in arguments.words if word not in launcher]
    seeds = None if arguments.seeds is None else whole("--seeds", arguments.seeds, least=1)
    study, status = Study(arguments.output_dir, places, seeds, launcher), 0
    require_blocks(places.page, BLOCKS)
    for name in dict.fromkeys(names or STUDY):
        if not arguments.no_train:
            request = study.request(name)
            status = max(status, run_sweeps(request.sweeps, request.output_dir, request.launcher).status)
            if status == 130:
                return status
        study.publish(name)
        if not arguments.no_train:
            rewrite(places)
    print(rewrite(places))
    return status


def main(argv: Sequence[str] | None = None, root: Path = Path(__file__).parents[1]) -> int:
    try:
        return conduct(_parse(argv), Places(root))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
