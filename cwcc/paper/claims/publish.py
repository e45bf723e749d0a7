"""Everything that `cwcc reproduce` leaves in its outputs directory once the runs are in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from cwcc.analysis.export import save_table, to_csv
from cwcc.analysis.labels import printable
from cwcc.analysis.selection import read_runs
from cwcc.analysis.style import save_figure
from cwcc.errors import InputError
from cwcc.paper.claims import figures
from cwcc.paper.claims.sweeps import PaperSweep, best_sweeps, judge_sweeps, paper_sweeps
from cwcc.paper.claims.terminal import describe
from cwcc.paper.report import write_report
from cwcc.store import Store
from cwcc.store.files import write_atomically


def _withdraw(stem: Path, *suffixes: str) -> None:
    """Delete an older file of this name, which a reader would take for this sweep's."""
    for suffix in suffixes:
        stem.with_suffix(suffix).unlink(missing_ok=True)


def _write_figures_and_tables(root: Path, chosen: Mapping[str, PaperSweep]) -> Iterator[str]:
    """Write the paper's figures and tables, and yield a warning for each that these runs cannot give."""
    for name in dict.fromkeys(figures.FIGURES[each] for each in figures.FIGURES if each in chosen):
        shown = [chosen[each] for each in figures.FIGURES if each in chosen and figures.FIGURES[each] == name]
        try:
            save_figure(figures.draw_sweeps(shown), root / "figures" / name)
        except InputError as obstacle:
            _withdraw(root / "figures" / name, ".png", ".pdf")
            yield f"no {name}: {obstacle}"
    for experiment, sweep in chosen.items():
        write_atomically(root / "tables" / f"runs_{experiment}.csv", to_csv(sweep.table).encode())
        if name := figures.TABLES.get(experiment, ""):
            try:
                save_table(figures.tabulate(sweep), root / "tables" / name)
            except InputError as obstacle:
                _withdraw(root / "tables" / name, ".csv", ".tex")
                yield f"no {name}: {obstacle}"


def publish(root: Path, sweeps: Sequence[str], warn: Callable[[str], None]) -> str:
    """Judge the named `sweeps` under `root`, write the files, and return what to print.

    Other experiments that the directory holds keep their place in the files. `warn` is given each warning.
    """
    store = Store(root)
    present = paper_sweeps(store, store.manifests(), read_runs(store))
    chosen = best_sweeps(present) | {sweep.experiment: sweep for sweep in present if sweep.name in sweeps}
    verdicts = judge_sweeps(chosen)
    write_atomically(root / "claims.csv", to_csv(verdicts).encode())
    (root / "tables").mkdir(exist_ok=True)
    for problem in _write_figures_and_tables(root, chosen):
        warn(printable(f"warning: {problem}"))

    def tell(line: str) -> None:
        if line.startswith("warning"):
            warn(printable(line))

    report = write_report(root, tell=tell)
    written = {"Claims": root / "claims.csv", "Figures": root / "figures", "Tables": root / "tables"}
    places = [f"{name + ':':<9}{printable(path)}" for name, path in (written | {"Report": report}).items()]
    return "\n".join([describe(verdicts), "", *places])
