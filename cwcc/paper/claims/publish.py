"""Everything that `cwcc reproduce` leaves in its outputs directory once the runs are in."""

import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.export import save_table, to_csv
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.labels import printable
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.selection import read_runs
from cwcc.analysis.style import PALETTE, save_figure
from cwcc.errors import InputError
from cwcc.paper.claims.overrides import overridden
from cwcc.paper.claims.sweeps import PaperSweep, best_sweeps, judge_sweeps, paper_sweeps
from cwcc.paper.claims.text import render
from cwcc.paper.presets import FIGURES, preset_figure
from cwcc.paper.report import summarise, write_report
from cwcc.paper.results import TABLES
from cwcc.store import Store
from cwcc.store.files import write_atomically


def draw(runs: pd.DataFrame, curves: Callable[[], pd.DataFrame], changed: str) -> Figure:
    """Draw the paper's figure of `runs`. `curves` returns their metrics, and is called only if needed.

    The figure carries the paper's values, unless `changed` says how the runs depart from the paper.
    """
    with offscreen(), warnings.catch_warnings(action="ignore"):
        figure = preset_figure(runs, curves, paper=not changed)
    if changed:
        text = textwrap.fill(f"Not the paper's settings: {changed}", 100)
        figure.text(0.01, 0, text, va="top", size=8, color=PALETTE[1], parse_math=False)
    return figure


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextmanager
def _or_warn(stem: Path) -> Iterator[Path]:
    """If these runs cannot give a file, delete an older one, which a reader would take for theirs."""
    try:
        yield stem
    except InputError as obstacle:
        for older in stem.parent.glob(f"{stem.name}.*"):
            older.unlink()
        _tell(f"warning: no {stem.name}: {obstacle}")


def _write_figure(stem: Path, shown: Sequence[PaperSweep]) -> None:
    members = [member for sweep in shown for member in sweep.members]
    changed = overridden(pd.concat(sweep.table for sweep in shown))
    with _or_warn(stem):
        save_figure(draw(runs_frame(members), lambda: metrics_frame(members), changed), stem)


def _write_tables(folder: Path, sweep: PaperSweep) -> None:
    folder.mkdir(exist_ok=True)
    write_atomically(folder / f"runs_{sweep.preset}.csv", to_csv(sweep.table).encode())
    if sweep.preset in TABLES:
        with _or_warn(folder / TABLES[sweep.preset]) as stem:
            table = sweep.paper_table()
            save_table(table.assign(overridden=sweep.overridden) if sweep.overridden else table, stem)


def publish(root: Path, directories: Sequence[Path]) -> str:
    """Judge the sweeps in `directories`, write the files into `root`, and return what to print.

    Other experiments that `root` holds keep their place in the files.
    """
    store, names = Store(root), [directory.name for directory in directories]
    for directory in directories:
        summarise(root, directory)
    present = paper_sweeps(store, store.manifests(), read_runs(store))
    chosen = best_sweeps(present) | {sweep.preset: sweep for sweep in present if sweep.folder.name in names}
    verdicts = judge_sweeps(chosen)
    write_atomically(root / "claims.csv", to_csv(verdicts).encode())
    by_figure: dict[str, list[PaperSweep]] = {}
    for name, sweep in sorted(chosen.items()):
        by_figure.setdefault(FIGURES[name].__name__, []).append(sweep)
        _write_tables(root / "tables", sweep)
    for name, shown in by_figure.items():
        _write_figure(root / "figures" / name, shown)
    write_report(root, tell=_tell)
    written = printable(f"Wrote claims.csv, figures/, tables/ and report.html in {root}")
    return f"{render(verdicts, 'claims.txt')}\n\n{written}"
