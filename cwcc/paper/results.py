"""A sweep's results with what the paper adds to them: its figure, its table and its values."""

from typing import TYPE_CHECKING, Any

from cwcc.analysis.results import SweepResults, Table
from cwcc.analysis.stated import Stated
from cwcc.errors import InputError
from cwcc.paper import tables
from cwcc.paper.values import EXPERIMENTS, stated_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLE_NUMBERS = {"basin": 1, "optimizers": 2, "condensation": 3}
# For the figures that show something other than final accuracy by setting.
_CAPTIONS = {
    "condensation": "Each point is one run: its final accuracy on held-out (OOD) examples, against a measure "
    "of its weights early in training.",
    "grokking": "The curves show how soon accuracy on held-out (OOD) examples rises under constant decay and "
    "under a window of decay.",
}


class PresetResults(SweepResults):
    """The results of a sweep that may be one of the presets.

    `paper` says whether to show the paper's values. By default they are shown if every run has its settings.
    """

    def __init__(self, *sweep: Any, paper: bool | None = None) -> None:
        super().__init__(*sweep)
        name = self.manifest.experiment or ""
        if paper is None and name in EXPERIMENTS:
            from cwcc.paper.claims.overrides import departures

            paper = not any(any(departures(name, each.arm, each.run.config)) for each in self.members)
        self.paper = bool(paper) and name in EXPERIMENTS

    def stated(self) -> Stated | None:
        """Return the function that looks up the paper's values for this experiment, if they are shown."""
        return stated_in(self.manifest.experiment or "", self.paper)

    def caption(self) -> str:
        """Return one sentence on what the figure shows."""
        return _CAPTIONS.get(self.manifest.experiment or "") or super().caption()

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
