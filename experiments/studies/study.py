"""What a study is: a table of runs, and the page and figure that are made from that table alone."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.intervals import interval
from cwcc.analysis.outcomes import classify, scores
from cwcc.analysis.style import save_figure, styled
from cwcc.analysis.verdicts import compare
from cwcc.config.overrides import quoted
from cwcc.errors import InputError, Parser
from cwcc.paper.claims.text import figure, with_interval
from cwcc.search.rounds import Unfinished
from experiments.pages import markdown, write_blocks
from experiments.studies.lab import Lab, prune, read_table, write_table

ROOT = Path(__file__).parents[2]
RESULTS, PAGES = "experiments/results", "docs/findings"
_EVERY_STUDY = ["run_id", "arm", "seed", "status", "chance", "train_acc", "ood_acc"]


@dataclass(frozen=True)
class Study:
    """A study, whose `name` is that of its table, its page and its figure.

    `collect` trains in a `Lab` and returns a row for each run. The table keeps their scores and `columns`.
    `blocks` turns the table into the tables of the page, and `draw` into its figure.
    """

    name: str
    columns: Sequence[str]
    collect: Callable[[Lab], pd.DataFrame]
    blocks: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]
    draw: Callable[[pd.DataFrame], Figure] | None = None

    def __call__(self, root: Path, given: argparse.Namespace) -> None:
        """Train what the study lacks, and rewrite its table, page and figure in the project at `root`."""
        table, log = root / RESULTS / f"{self.name}.csv", root / RESULTS / "runs" / f"{self.name}.csv"
        if given.seeds is not None:
            raise InputError("--seeds is for the reproduction study; give seed= instead")
        if not given.no_train:
            runs = self.collect(Lab(log, given.words, [read_table(table)]))
            if given.dry_run:
                return
            write_table(table, runs.filter([*_EVERY_STUDY, *self.columns]))
        runs = read_table(table)
        prune(log, [runs])
        blocks = {name: markdown(block) for name, block in self.blocks(runs).items()}
        write_blocks(root / PAGES / f"{self.name}.md", blocks)
        if self.draw:
            # Seaborn's grids lay themselves out.
            with offscreen(), styled(), rc_context({"figure.constrained_layout.use": False}):
                save_png(self.draw(runs), root, self.name)


def save_png(drawn: Figure, root: Path, name: str) -> None:
    """Save a figure for the findings, which keep no PDF."""
    _, pdf = save_figure(drawn, root / PAGES / "figures" / name)
    pdf.unlink()


def reasons(runs: pd.DataFrame) -> pd.Series:
    """Return which of `runs` reason."""
    return classify(runs)["outcome"] == "reasoning"


def levels(runs: pd.DataFrame) -> dict[str, str]:
    """Return how many of a setting's `runs` reason, and their mean OOD accuracy with its 95% interval."""
    mean = interval(scores(runs, "ood_acc"), bounds=(0, 1))
    return {
        "seeds that reason": f"{reasons(runs).sum()} of {len(runs)}",
        "OOD accuracy": with_interval(*mean[:3]),
    }


def gain(runs: pd.DataFrame, references: pd.DataFrame, pooled: bool = False) -> str:
    """Return the mean paired difference with its 95% interval, and its verdict in bold if it has one."""
    result = compare(runs, references, pooled=pooled)
    text = with_interval(result.difference, result.low, result.high)
    return f"{text} **{result.verdict}**" if result.settled else text


def budgets_tried(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the mean OOD accuracy of `trials`, with a row for each budget and a column for each schedule."""
    return trials.pivot_table("ood_acc", "budget", "schedule.kind").map(figure).rename(figure).reset_index()


def run_command(
    study: Callable[[Path, argparse.Namespace], None],
    argv: Sequence[str] | None,
    root: Path,
    about: str | None,
) -> int:
    """Conduct `study` as the command line `argv` asks, and return the exit status."""
    parser = Parser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="key=value", help="for every run, such as a launcher")
    parser.add_argument("--output-dir", default="outputs", metavar="DIR")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--no-train", action="store_true", help="only remake the page from the tables")
    mode.add_argument("--dry-run", action="store_true", help="print the cost of the next round")
    parser.add_argument("--seeds", type=int, metavar="N", help="reproduction: give every arm N seeds")
    try:
        given = parser.parse_intermixed_args(argv)
        given.words.append(f"output_dir={quoted(given.output_dir)}")
        if given.dry_run:
            given.words.append("--dry-run")
        study(root, given)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Unfinished as stop:
        if stop.status:
            print("To continue, repeat the study's own command, and not the one above.", file=sys.stderr)
        return stop.status
    if given.dry_run:
        print("The study has no round left.")
    return 0
