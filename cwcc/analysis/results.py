"""The tables and the figure of one sweep, for the end of training and for the report."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import describe_each, other_differences
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.metric import metric_of
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.selection import Found
from cwcc.analysis.settings import essential, groups, identify, untreated
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import by_seed
from cwcc.analysis.summary import naming, readable, summary_table
from cwcc.analysis.windows import window_edges, window_sentence
from cwcc.store import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANSWERS_FILE = "answers.csv"  # in the folder of a sweep with seed=auto
# What a column of the closing table means, where it has that column.
_NOTES = {
    "seeds": "Scores are means over seeds at the last step. OOD is on held-out examples.",
    "OOD token acc": "OOD acc needs the whole answer right. Token acc also counts each answer's end token.",
    "grokked": "The steps to an OOD accuracy of 0.95 are medians; a seed that never gets there is slowest.",
    "unfitted": "Some runs did not fit the training set: try more steps before more seeds, or less decay.",
    "diverged": "A diverged run counts in the means with the worst score.",
    "unfinished": "An unfinished run is left out of the means.",
}


class Table(NamedTuple):
    """A table in two forms: `data` at full precision for CSV, and `shown` for people."""

    name: str  # of its files
    data: pd.DataFrame
    shown: pd.DataFrame
    notes: list[str]


class SweepResults:
    """What there is to show about a sweep. A caller that knows more about the sweep passes a subclass.

    `members` are all the runs that `manifest` lists, begun or not, and `thresholds` decide their outcomes.
    """

    stated: Stated | None = None  # looks up a paper's values for these runs

    def __init__(self, manifest: Manifest, members: Sequence[Found], thresholds: Thresholds | None = None):
        self.manifest, self.members, self.thresholds = manifest, members, thresholds
        self.runs = runs_frame(members)
        self.folder = members[0].store.root / "sweeps" / manifest.name
        self.metric = metric_of(manifest.metric, margin=manifest.margin)
        self.usual = self.metric == metric_of(None, self.runs)  # the task's own metric is judged
        if self.metric.name not in self.runs:  # a user's metric has no column until a run has measured it
            self.runs[self.metric.name] = float("nan")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The runs' metrics at every evaluated step. They are read only when something needs them."""
        return metrics_frame(self.members)

    def windows(self) -> list[str]:
        """Return where the window is: what `find-window` saved, or a sentence for each scan of onsets."""
        try:
            return [answer["text"] for answer in json.loads((self.folder / "window.json").read_bytes())]
        except (OSError, ValueError, LookupError, TypeError):
            found = window_edges(self.runs, None, self.metric, thresholds=self.thresholds)
        names = describe_each(found, essential(found, list(found.loc[:, :"onset"])[:-1]))
        sentences = list(map(window_sentence, found.to_dict("records")))
        return sentences[:1] if len(set(sentences)) < 2 else list(map("{}: {}".format, names, sentences))

    def _beside(self) -> pd.DataFrame:
        """Return the scores of two to six seeds and the paper's values, row for row with the summary."""
        seeds, rows = sorted(set(self.runs["seed"])), []
        for _, runs in groups(*identify(self.runs)):
            row = {}
            if 1 < len(seeds) <= 6:
                row = by_seed(runs, self.metric).reindex(seeds).add_prefix("seed ").to_dict()
            if self.stated and (value := self.stated(runs.iloc[0], self.metric.name)):
                row["paper"] = value.text(3)
            rows.append(row)
        return pd.DataFrame(rows)

    def summary(self, command: str | None = None) -> Table:
        """Return the closing table, which has a row for each arm and setting.

        Given the sweep's `command` as typed, a table of few seeds says how to add more.
        """
        curves = self.curves if "modular" in set(self.runs["task.kind"]) else None
        table = summary_table(self.runs, curves, self.thresholds, metric=self.metric)
        shown = readable(table, self._beside())
        notes = [note for column, note in _NOTES.items() if column in shown]
        notes += filter(None, [other_differences(self.runs, [*naming(table), "budget"])])
        if command and self.runs["seed"].nunique() < ENOUGH_SEEDS:
            # `seed=auto` compares with the runs that have no decay and no intervention.
            more = "seed=auto" if untreated(self.runs).nunique() > 1 else "'seed=range(12)'"
            command = re.sub(r" ('\+*seed=[^']*'|\+*seed=\S*)", "", command)
            notes.append(f"An interval needs {ENOUGH_SEEDS} seeds or more. To add seeds: {command} {more}")
        return Table("summary", table, shown, notes)

    def tables(self) -> list[Table]:
        """Return the tables for the report: the answers of `seed=auto` if there are any, and the summary."""
        try:
            table = pd.read_csv(self.folder / ANSWERS_FILE)
        except (OSError, ValueError):
            return [self.summary()]
        statistic = "mean" if "metric" in table else "median"  # older files hold a median
        note = f"The difference is the {statistic} over seeds of a setting's score less its reference's."
        return [Table("answers", table, table.dropna(axis=1, how="all"), [note]), self.summary()]

    def figure(self) -> "Figure":
        """Draw the sweep's main figure."""
        from cwcc.analysis.figures.sweeps import sweep_figure

        return sweep_figure(self.runs, lambda: self.curves, None if self.usual else self.metric)


# Makes the results of one sweep: `SweepResults` itself, or a subclass.
Presenter = Callable[[Manifest, Sequence[Found], Thresholds | None], SweepResults]
