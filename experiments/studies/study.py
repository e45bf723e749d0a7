"""What the studies share: training, the published files, and numbers as a page shows them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cwcc.analysis.export import to_csv
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.intervals import interval
from cwcc.analysis.settings import setting_columns
from cwcc.analysis.style import save_figure, styled
from cwcc.config.overrides import quoted
from cwcc.config.request import Request, read_request
from cwcc.paper.claims.text import figure
from cwcc.search.probes import Unfinished
from cwcc.store.files import write_atomically
from cwcc.sweep.launch import run_sweeps
from cwcc.sweep.sweep import Sweep
from experiments.pages import markdown, write_blocks


class Lab(NamedTuple):
    """Where runs go, and overrides for all of them, such as a launcher."""

    output_dir: Path
    overrides: Sequence[str] = ()

    def words(self, *words: str) -> list[str]:
        return [*words, *self.overrides, f"output_dir={quoted(str(self.output_dir))}"]

    def train(self, request: Request, *more: Sweep) -> tuple[Path, ...]:
        """The directories of the request's sweeps and of `more`, after training whatever they lack."""
        outcome = run_sweeps([*request.sweeps, *more], request.output_dir, request.launcher)
        if outcome.status:
            raise Unfinished(outcome.status)
        return outcome.directories

    def sweep(self, *words: str) -> Path:
        return self.train(read_request(self.words(*words)))[0]


@dataclass(frozen=True)
class Study:
    """Paths are from the project's root. The page has a block for each of the `tables`."""

    page: str
    table: str
    collect: Callable[[Lab], pd.DataFrame]
    tables: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]
    draw: Callable[[pd.DataFrame], Figure] | None = None

    def save(self, root: Path, runs: pd.DataFrame) -> None:
        (root / self.table).parent.mkdir(parents=True, exist_ok=True)
        digits = {name: 6 for name in runs if name not in setting_columns(runs)}
        write_atomically(root / self.table, to_csv(runs.round(digits)).encode())

    def runs(self, root: Path) -> pd.DataFrame:
        return pd.read_csv(root / self.table, dtype={"run_id": str})

    def blocks(self, root: Path) -> dict[str, str]:
        return {name: markdown(table) for name, table in self.tables(self.runs(root)).items()}

    def publish(self, root: Path) -> None:
        page = root / self.page
        write_blocks(page, self.blocks(root))
        if self.draw:
            with offscreen(), styled():
                drawn = self.draw(self.runs(root))
            _, pdf = save_figure(drawn, page.parent / "figures" / page.stem)
            pdf.unlink()


def typical_difference(differences: ArrayLike) -> str:
    """The median of paired differences, with the sign test's 95% interval."""
    return "{} [{}, {}]".format(*map(figure, interval(differences, "median")[:3]))


def accuracy(values: pd.Series) -> str:
    return figure(values.mean())
