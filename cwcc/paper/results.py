"""A sweep's results with what the paper adds to them: its figure, its table and its values."""

from typing import TYPE_CHECKING, Any

from cwcc.analysis.results import SweepResults, Table
from cwcc.errors import InputError
from cwcc.paper import tables
from cwcc.paper.values import EXPERIMENTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLE_NUMBERS = {"basin": 1, "optimizers": 2, "condensation": 3}


class PresetResults(SweepResults):
    """The results of a sweep that may be one of the presets. `paper` adds the paper's values."""

    def __init__(self, *sweep: Any, paper: bool | None = None) -> None:
        super().__init__(*sweep)
        self.paper = bool(paper)

    def title(self) -> str:
        """Return the sweep's heading, with the experiment's label in the paper."""
        known = EXPERIMENTS.get(self.manifest.experiment or "")
        return super().title() + (f" ({known.label}: {known.title})" if known else "")

    def tables(self) -> list[Table]:
        """Return the closing table, and the paper's numbered table if this experiment has one."""
        summary, number = self.summary(), _TABLE_NUMBERS.get(self.manifest.experiment or "")
        try:
            if number == 1:
                table = tables.table_1(self.runs, paper=self.paper, thresholds=self.thresholds)
            elif number == 2:
                table = tables.table_2(self.runs, paper=self.paper)
            elif number == 3:
                table = tables.table_3(self.curves, paper=self.paper, thresholds=self.thresholds)
            else:
                return [summary]
        except InputError as obstacle:
            return [summary._replace(notes=[*summary.notes, f"There is no Table {number}: {obstacle}."])]
        note = f"low and high bound a 95% interval on the {'share' if number == 1 else 'OOD accuracy'}."
        title = f"These runs as the paper's Table {number}"
        return [summary, Table(f"table_{number}", title, table, table, [note])]

    def figure(self) -> "Figure":
        """Draw the preset's own figure."""
        from cwcc.paper.presets import preset_figure

        return preset_figure(self.runs, lambda: self.curves, paper=self.paper)
