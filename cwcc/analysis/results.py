"""The tables and the figure of one sweep, for the end of training and for the report."""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.outcomes import UNFINISHED, Thresholds
from cwcc.analysis.selection import Found
from cwcc.analysis.stated import Stated
from cwcc.analysis.summary import footnotes, headline, readable, seed_columns, summary_table
from cwcc.store import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANSWERS_FILE = "answers.csv"  # in the folder of a sweep with seed=auto
_ADVISED_SEEDS = 12


class Table(NamedTuple):
    """A table in two forms: `data` at full precision for CSV, and `shown` for people."""

    name: str  # of its files
    title: str
    data: pd.DataFrame
    shown: pd.DataFrame
    notes: list[str]


def _with_more_seeds(command: str, seeds: set[int]) -> str:
    """The command with twelve seeds, among them its own. Empty if it chooses its seeds itself."""
    if not command.startswith(("python -m cwcc.train", "cwcc reproduce")) or "seed=auto" in command:
        return ""
    first = min(seeds)
    fresh = [seed for seed in range(first, first + _ADVISED_SEEDS) if seed not in seeds]
    wanted = sorted([*seeds, *fresh[: max(0, _ADVISED_SEEDS - len(seeds))]])
    consecutive = wanted[-1] - first + 1 == len(wanted)
    listed = f"range({first},{wanted[-1] + 1})" if consecutive else ",".join(map(str, wanted))
    try:
        words = [word for word in shlex.split(command) if not re.match(r"\+*seed=", word)]
    except ValueError:  # an edited manifest
        return ""
    return shlex.join([*words, f"seed={listed}"])


class SweepResults:
    """What there is to show about a sweep. A caller that knows more about the sweep passes a subclass.

    `members` are all the runs that `manifest` lists, begun or not, and `thresholds` decide their outcomes.
    """

    def __init__(
        self, manifest: Manifest, members: Sequence[Found], thresholds: Thresholds | None = None
    ) -> None:
        self.manifest, self.members, self.thresholds = manifest, members, thresholds
        self.runs = runs_frame(members)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The runs' metrics at every evaluated step. They are read only when something needs them."""
        return metrics_frame(self.members)

    def title(self) -> str:
        """Return the sweep's heading."""
        return ": ".join(filter(None, [self.manifest.label, self.manifest.experiment])) or self.manifest.name

    def caption(self) -> str:
        """Return one sentence on what the figure shows."""
        return headline(self.runs)

    def stated(self) -> Stated | None:
        """Return the function that looks up a paper's values for these runs, if there are any."""
        return None

    def summary(self, command: str | None = None) -> Table:
        """Return the closing table, which has a row for each arm and setting.

        `command` is the sweep's command as typed. The manifest's, which is the default, has no directories.
        """
        about_grokking = (self.runs["task.kind"] == "modular").any()
        table = summary_table(self.runs, self.curves if about_grokking else None, self.thresholds)
        shown, notes = readable(table, seed_columns(self.runs, self.stated())), footnotes(table)
        if "paper" in shown:
            notes.append(
                "`paper` is the OOD accuracy that the paper states, or its range for several settings."
            )
        if (table[["seeds", "diverged", UNFINISHED]].sum(axis=1) < ENOUGH_SEEDS).any():
            more = _with_more_seeds(command or self.manifest.command, set(self.runs["seed"]))
            notes.append(
                f"An interval needs {ENOUGH_SEEDS} seeds or more." + f" To add seeds: {more}" * bool(more)
            )
        if (table["train_acc"] < (self.thresholds or Thresholds()).fitted).all():
            notes.append("No setting fitted the training set, so try more steps before more seeds.")
        return Table("summary", "Summary", table, shown, notes)

    def tables(self) -> list[Table]:
        """Return the tables for the report, with the closing table first."""
        return [self.summary()]

    def answers(self) -> list[Table]:
        """Return the table of answers if the sweep has one from `seed=auto`, and otherwise nothing."""
        path = self.members[0].store.root / "sweeps" / self.manifest.name / ANSWERS_FILE
        try:
            table = pd.read_csv(path)
        except (OSError, ValueError):
            return []
        note = "The difference is the median over seeds of a setting's OOD accuracy less its reference's."
        return [Table("answers", "Answers", table, table.dropna(axis=1, how="all"), [note])]

    def figure(self) -> "Figure":
        """Draw the sweep's main figure."""
        from cwcc.analysis.figures.sweeps import sweep_figure

        return sweep_figure(self.runs, lambda: self.curves)


# Makes the results of one sweep: `SweepResults` itself, or a subclass.
Presenter = Callable[[Manifest, Sequence[Found], Thresholds | None], SweepResults]
