"""A sweep's results with what the paper adds to them: its figure, its table and its values."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from cwcc.analysis.results import SweepResults, Table
from cwcc.errors import InputError
from cwcc.paper.tables import table_1, table_2, table_3
from cwcc.paper.values import EXPERIMENTS, stated_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = {"basin": "table_1", "optimizers": "table_2", "condensation": "table_3"}


class PresetResults(SweepResults):
    """The results of a sweep that may be one of the presets.

    `paper` says whether to show the paper's values. By default they are shown if every run has its settings.
    """

    def __init__(self, *sweep: Any, paper: bool | None = None) -> None:
        super().__init__(*sweep)
        self.preset = self.manifest.experiment or ""
        if self.preset in EXPERIMENTS:
            from cwcc.paper.claims.overrides import departures

            changed = (any(departures(self.preset, each.arm, each.run.config)) for each in self.members)
            self.stated = stated_in(self.preset, not any(changed) if paper is None else paper)

    def paper_table(self) -> pd.DataFrame:
        """Return the paper's numbered table of these runs, whose preset is one of `TABLES`."""
        paper = bool(self.stated)
        if self.preset == "basin":
            return table_1(self.runs, paper=paper, thresholds=self.thresholds)
        if self.preset == "condensation":
            return table_3(self.curves, paper=paper, thresholds=self.thresholds)
        return table_2(self.runs, paper=paper)

    def tables(self) -> list[Table]:
        """Return the sweep's tables, and the paper's numbered table if this experiment has one."""
        found = super().tables()
        if self.preset in TABLES:
            with suppress(InputError):  # overrides can take away what a table is about
                table, note = self.paper_table(), "These runs as in the paper, with 95% intervals."
                found.append(Table(TABLES[self.preset], table, table, [note]))
        return found

    def figure(self) -> "Figure":
        """Draw the preset's own figure, unless the sweep judges another metric than the paper."""
        from cwcc.paper.presets import preset_figure

        if not self.usual:
            return super().figure()
        return preset_figure(self.runs, lambda: self.curves, paper=bool(self.stated))
