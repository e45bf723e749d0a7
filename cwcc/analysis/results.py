"""The tables and the figure of one sweep, for the end of training and for the report."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from cwcc.analysis.intervals import ENOUGH_SEEDS
from cwcc.analysis.labels import count, describe_each, listed, other_differences
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.metric import metric_of
from cwcc.analysis.outcomes import UNFINISHED, Thresholds, finished
from cwcc.analysis.references import pairs
from cwcc.analysis.selection import Found
from cwcc.analysis.settings import codes, essential, identify, in_order
from cwcc.analysis.stated import Stated
from cwcc.analysis.statistics import GROKKED
from cwcc.analysis.summary import headline, naming, readable, summary_table
from cwcc.analysis.windows import window_edges, window_sentence
from cwcc.errors import InputError
from cwcc.store import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANSWERS_FILE = "answers.csv"  # in the folder of a sweep with seed=auto
_ADVISED_SEEDS, _MOST_SEEDS_SHOWN = 12, 6
# What a column of the closing table means, where it has that column.
_NOTES = {
    "95% interval": "The interval is for the mean. An accuracy's is wide: a new seed could end anywhere.",
    "OOD token acc": "OOD acc needs the whole answer right. Token acc also counts each answer's end token.",
    "grokked": f"Steps at {GROKKED} are medians; a seed that never reaches it counts as the slowest.",
    "paper": "`paper` is the value that the paper states, or its range for several settings.",
}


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

    stated: Stated | None = None  # looks up a paper's values for these runs

    def __init__(self, manifest: Manifest, members: Sequence[Found], thresholds: Thresholds | None = None):
        self.manifest, self.members, self.thresholds = manifest, members, thresholds
        self.runs = runs_frame(members)
        self.title = ": ".join(filter(None, [manifest.label, manifest.experiment])) or manifest.name
        self.folder = members[0].store.root / "sweeps" / manifest.name
        self.metric = metric_of(manifest.metric, margin=manifest.margin)
        self.usual = self.metric == metric_of(None, self.runs)  # the task's own metric is judged
        if self.metric.name not in self.runs:  # a user's metric has no column until a run has measured it
            self.runs[self.metric.name] = float("nan")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The runs' metrics at every evaluated step. They are read only when something needs them."""
        return metrics_frame(self.members)

    def caption(self) -> str:
        """Return one sentence on what the figure shows."""
        return headline(self.runs, None if self.usual else self.metric)

    def windows(self) -> list[str]:
        """Return a sentence for each scan of onsets, which says where its window is."""
        found = window_edges(self.runs, None, self.metric, thresholds=self.thresholds)
        names = describe_each(found, essential(found, list(found.loc[:, :"onset"])[:-1]))
        said: dict[str, list[str]] = {}
        for name, row in zip(names, found.to_dict("records"), strict=True):
            said.setdefault(window_sentence(row), []).append(name)
        return [text if len(said) == 1 else f"{listed(its, 3, '; ')}: {text}" for text, its in said.items()]

    def searched(self) -> list[str]:
        """Return the answers that `find-window` saved in this sweep's folder, as it printed them."""
        try:
            return [answer["text"] for answer in json.loads((self.folder / "window.json").read_bytes())]
        except (OSError, ValueError, LookupError, TypeError):
            return []

    def _beside(self) -> pd.DataFrame:
        """Return the scores of two to six seeds and the paper's values, row for row with the summary."""
        runs, keys = identify(self.runs)
        runs, name = in_order(runs, keys), self.metric.name
        runs = runs.assign(row=codes(runs, keys), score=finished(runs)[name])
        beside = runs.pivot(index="row", columns="seed", values="score").add_prefix("seed ")
        if not 1 < beside.shape[1] <= _MOST_SEEDS_SHOWN:
            beside = beside[[]]
        for run in runs.drop_duplicates("row").to_dict("records"):
            if self.stated and (value := self.stated(run, name)):
                beside.loc[run["row"], "paper"] = value.text(3)
        return beside

    def _more_seeds(self, command: str) -> str:
        """Return how to add seeds to `command`: `seed=auto` if every setting has a reference, else twelve."""
        if not re.match("python -m cwcc.train|cwcc (train|reproduce)", command) or "seed=auto" in command:
            return ""
        first = self.runs["seed"].min()
        seeds = sorted({*self.runs["seed"], *range(first, first + _ADVISED_SEEDS)})
        more = [f"seed={','.join(map(str, seeds))}"]
        with suppress(InputError):  # no reference, or several
            if {len(reference) > 0 for _, _, reference in pairs(self.runs)} == {True}:
                more = ["seed=auto", f"seed_start={first}"] if first else ["seed=auto"]
        try:
            words = [word for word in shlex.split(command) if not re.match(r"\+*seed=", word)]
        except ValueError:  # an edited manifest
            return ""
        return f" To add seeds: {shlex.join(words + more)}"

    def summary(self, command: str | None = None) -> Table:
        """Return the closing table, which has a row for each arm and setting.

        `command` is the sweep's command as typed. The manifest's, which is the default, has no directories.
        """
        curves = self.curves if "modular" in set(self.runs["task.kind"]) else None
        table = summary_table(self.runs, curves, self.thresholds, metric=self.metric)
        shown = readable(table, self._beside())
        notes = ["Scores are means over seeds at the last step. OOD is on held-out examples."]
        notes += [note for column, note in _NOTES.items() if column in shown]
        notes.append(other_differences(self.runs, [*naming(table), "budget"]))
        if diverged := table["diverged"].sum():
            notes.append(f"{count(diverged, 'run')} diverged: each counts in the means with the worst score.")
        if unfinished := table[UNFINISHED].sum():
            notes.append(f"{count(unfinished, 'run')} did not finish: left out of the means and of `seeds`.")
        if any(table["seeds"] + table[UNFINISHED] < ENOUGH_SEEDS):
            more = self._more_seeds(command or self.manifest.command)
            notes.append(f"An interval needs {ENOUGH_SEEDS} seeds or more.{more}")
        unfitted = table[2 * table["unfitted"] > table["seeds"]]
        if len(unfitted) == len(table):
            notes.append(
                "No setting fitted the training set: try more steps before more seeds, or less decay."
            )
        elif len(unfitted):
            names = listed(describe_each(unfitted, naming(table)), 4, "; ")
            notes.append(f"Most seeds did not fit the training set under: {names}.")
        return Table("summary", "Summary", table, shown, list(filter(None, notes)))

    def tables(self) -> list[Table]:
        """Return the tables for the report: the answers of `seed=auto` if there are any, and the summary."""
        try:
            table = pd.read_csv(self.folder / ANSWERS_FILE)
        except (OSError, ValueError):
            return [self.summary()]
        statistic = "mean" if "metric" in table else "median"  # older files hold a median
        note = f"The difference is the {statistic} over seeds of a setting's score less its reference's."
        answers = Table("answers", "Answers", table, table.dropna(axis=1, how="all"), [note])
        return [answers, self.summary()]

    def figure(self) -> "Figure":
        """Draw the sweep's main figure."""
        from cwcc.analysis.figures.sweeps import sweep_figure

        return sweep_figure(self.runs, lambda: self.curves, None if self.usual else self.metric)


# Makes the results of one sweep: `SweepResults` itself, or a subclass.
Presenter = Callable[[Manifest, Sequence[Found], Thresholds | None], SweepResults]
