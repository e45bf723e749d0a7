"""A sweep's results with what the paper adds to them: its figure, its table and its values."""

from typing import TYPE_CHECKING, Any

from cwcc.analysis.results import SweepResults, Table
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
        self.preset, self.paper = self.manifest.experiment or "", False
        if self.preset in EXPERIMENTS:
            from cwcc.paper.claims.overrides import departures

            if paper is None:
                paper = not any(
                    any(departures(self.preset, each.arm, each.run.config)) for each in self.members
                )
            self.paper, self.stated = paper, stated_in(self.preset, paper)
            self.title += f" ({EXPERIMENTS[self.preset].label}: {EXPERIMENTS[self.preset].title})"

    def caption(self) -> str:
        """Return one sentence on what the figure shows."""
        return _CAPTIONS[self.preset] if self.usual and self.preset in _CAPTIONS else super().caption()

    def tables(self) -> list[Table]:
        """Return the sweep's tables, and the paper's numbered table if this experiment has one."""
        found = super().tables()
        if self.preset in _TABLE_NUMBERS:
            number = _TABLE_NUMBERS[self.preset]
            options = {} if number == 2 else {"thresholds": self.thresholds}
            frame, name = self.curves if number == 3 else self.runs, f"table_{number}"
            note = f"low and high bound a 95% interval on the {'share' if number == 1 else 'OOD accuracy'}."
            try:
                table = getattr(tables, name)(frame, paper=self.paper, **options)
                found.append(Table(name, f"These runs as the paper's Table {number}", table, table, [note]))
            except InputError as obstacle:
                found[-1].notes.append(f"There is no Table {number}: {obstacle}.")
        return found

    def figure(self) -> "Figure":
        """Draw the preset's own figure, unless the sweep judges another metric than the paper."""
        from cwcc.paper.presets import preset_figure

        if not self.usual:
            return super().figure()
        return preset_figure(self.runs, lambda: self.curves, paper=self.paper)
