"""The tables and the figure of one sweep, for the end of training and for the report."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.selection import Found
from cwcc.analysis.summary import footnotes, readable, summary_table
from cwcc.store import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    """A table in two forms: `data` at full precision for CSV, and `shown` for people."""

    name: str  # of its files
    title: str
    data: pd.DataFrame
    shown: pd.DataFrame
    notes: list[str]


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
        return self.manifest.experiment or self.manifest.name

    def summary(self) -> Table:
        """Return the closing table, which has a row for each arm and setting."""
        about_grokking = (self.runs["task.kind"] == "modular").any()
        table = summary_table(self.runs, self.curves if about_grokking else None, self.thresholds)
        return Table("summary", "Summary", table, readable(table), footnotes(table))

    def tables(self) -> list[Table]:
        """Return the tables for the report, with the closing table first."""
        return [self.summary()]

    def figure(self) -> "Figure":
        """Draw the sweep's main figure."""
        from cwcc.analysis.figures.sweeps import sweep_figure

        return sweep_figure(self.runs, lambda: self.curves)


# Makes the results of one sweep: `SweepResults` itself, or a subclass.
Presenter = Callable[[Manifest, Sequence[Found], Thresholds | None], SweepResults]
