"""What a study is: a way to collect a table of runs, and the page and figure that are made from it."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.intervals import interval
from cwcc.analysis.settings import setting_columns
from cwcc.analysis.style import save_figure, styled
from cwcc.errors import InputError
from cwcc.paper.claims.text import figure
from cwcc.search.rounds import Unfinished
from experiments.pages import markdown, write_blocks
from experiments.studies.lab import Lab, read_table, write_table

ROOT = Path(__file__).parents[2]
LOGS = "experiments/results/runs"
_HOW_TO_CONTINUE = (
    "This round is part of a study. To continue it, repeat the study's own command, and not the one above. "
    "The runs that have finished are kept in {}."
)


@dataclass(frozen=True)
class Study:
    """A study. `page` and `table` are paths from the project's root.

    `collect` trains in a `Lab`, and yields the study's table whenever there is one to publish. `tables` turns
    that into the page's blocks, each a frame or Markdown text, and `draw` turns it into the page's figure.
    """

    page: str
    table: str
    collect: Callable[[Lab], Iterator[pd.DataFrame]]
    tables: Callable[[Any], Mapping[str, pd.DataFrame | str]]
    draw: Callable[[pd.DataFrame], Figure] | None = None

    def log(self, root: Path) -> Path:
        """Return the file in which the lab keeps each finished run, from which the study continues."""
        return root / LOGS / f"{Path(self.page).stem}.csv"

    def save(self, root: Path, runs: pd.DataFrame) -> None:
        """Write the study's table."""
        write_table(
            root / self.table, runs.round({name: 6 for name in runs if name not in setting_columns(runs)})
        )

    def runs(self, root: Path) -> Any:
        """Return what was saved, as `tables` and `draw` take it."""
        return read_table(root / self.table)

    def blocks(self, root: Path) -> dict[str, str]:
        """Return the text of each generated block of the page."""
        blocks = self.tables(self.runs(root)).items()
        return {name: block if isinstance(block, str) else markdown(block) for name, block in blocks}

    def publish(self, root: Path) -> None:
        """Rewrite the page's blocks and its figure from what was saved."""
        page = root / self.page
        write_blocks(page, self.blocks(root))
        if self.draw:
            with offscreen(), styled():
                drawn = self.draw(self.runs(root))
            save_png(drawn, page.parent / "figures" / f"{page.stem}.png")

    def conduct(self, root: Path, output_dir: Path, overrides: Sequence[str], *, train: bool = True) -> int:
        """Train what the study lacks, publish each table as it comes, and return the exit status."""
        try:
            published = False
            for runs in self.collect(Lab(root, output_dir, overrides, self.log(root))) if train else ():
                self.save(root, runs)
                self.publish(root)
                published = True
            if not published:
                self.publish(root)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except Unfinished as stop:
            print(_HOW_TO_CONTINUE.format(self.log(root)), file=sys.stderr)
            return stop.status
        print(f"Wrote {self.page}")
        return 0


def save_png(drawn: Figure, path: Path) -> None:
    """Save a figure for the docs, which keep no PDF."""
    _, pdf = save_figure(drawn, path.with_suffix(""))
    pdf.unlink()


def typical_difference(differences: ArrayLike) -> str:
    """Return the median of paired `differences` with the sign test's 95% interval, as a page shows it."""
    return "{} [{}, {}]".format(*map(figure, interval(differences, "median")[:3]))


def accuracy(values: pd.Series) -> str:
    """Return the mean of `values`, as a page shows it."""
    return figure(values.mean())
