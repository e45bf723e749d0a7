"""What the report says about one sweep."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.curves import training_curves
from cwcc.analysis.figures.pairs import has_pairs, pair_accuracy
from cwcc.analysis.figures.sweeps import sweep_figure
from cwcc.analysis.labels import describe
from cwcc.analysis.load import PENDING, groups_frame, metrics_frame, runs_frame, sweep_members
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.selection import Found
from cwcc.analysis.settings import essential, identify, varying
from cwcc.analysis.summary import footnotes, readable, sweep_table
from cwcc.errors import InputError
from cwcc.paper import tables
from cwcc.paper.figures import onset_width_map
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Manifest, Run, Store

_MOST_PANELS = 12  # in a figure that is only an extra


class Table(NamedTuple):
    name: str  # of its files
    title: str
    data: pd.DataFrame
    shown: pd.DataFrame
    notes: list[str]


class Drawing(NamedTuple):
    name: str
    title: str
    draw: Callable[[], Figure]

    def figure(self) -> Figure:
        with offscreen(), warnings.catch_warnings(action="ignore"):
            return self.draw()


class Trouble(NamedTuple):
    run_id: str
    settings: str
    what: str


@dataclass
class Section:
    manifest: Manifest
    title: str
    statuses: Counter[str]
    tables: list[Table] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)


def _troubles(runs: pd.DataFrame) -> Iterator[Trouble]:
    runs, keys = identify(runs)
    named = [*essential(runs, keys), "seed"]
    for run in runs[runs["status"].isin(["failed", "diverged"])].to_dict("records"):
        cause = run["error"] if isinstance(run["error"], str) else "see its log.txt"
        what = f"diverged by step {run['step']:,}" if run["status"] == "diverged" else f"failed: {cause}"
        yield Trouble(run["run_id"], describe({key: run[key] for key in named}), what)


def _extras(
    members: list[Found], runs: pd.DataFrame, curves: Callable[[], pd.DataFrame]
) -> Iterator[Drawing]:
    identified, keys = identify(runs)
    settings = len(identified[keys].drop_duplicates()) if keys else 1
    if 1 < settings <= _MOST_PANELS:  # with one, the curves are the main figure
        yield Drawing("curves", "Training curves", lambda: training_curves(curves()))
    windows = runs[runs["schedule.kind"] == "window"]
    if len(varying(windows, ["schedule.start", "schedule.width"])) == 2:
        widths = windows.groupby("schedule.start")["schedule.width"].nunique()
        if widths.min() > 1:
            yield Drawing("onset_width", "Onset against width", lambda: onset_width_map(runs))
    done = [member for member in members if member.run.status == "done"]
    if done and settings <= _MOST_PANELS:
        seed = min(member.run.config["seed"] for member in done)
        pairs = groups_frame([member for member in members if member.run.config["seed"] == seed])
        if has_pairs(pairs):
            yield Drawing("pairs", f"Accuracy by anchor pair, seed {seed}", lambda: pair_accuracy(pairs))


def sweep_section(
    store: Store, manifest: Manifest, begun: Mapping[str, Run], thresholds: Thresholds, paper: bool
) -> Section:
    known = EXPERIMENTS.get(manifest.experiment or "")
    title = f"{manifest.experiment} ({known.label}: {known.title})" if known else manifest.experiment
    members = sweep_members(store, manifest, begun)
    statuses = {member.run.run_id: member.run.status.replace(PENDING, "not begun") for member in members}
    section = Section(manifest, title or manifest.name, Counter(statuses.values()))
    if not members:
        return section
    runs, curves = runs_frame(members), cache(lambda: metrics_frame(members))
    summary = sweep_table(members, runs, thresholds)
    section.tables.append(Table("summary", "Summary", summary, readable(summary), footnotes(summary)))
    numbered = {
        "basin": (1, lambda: tables.table_1(runs, paper=paper, thresholds=thresholds)),
        "optimizers": (2, lambda: tables.table_2(runs, paper=paper)),
        "condensation": (3, lambda: tables.table_3(curves(), paper=paper, thresholds=thresholds)),
    }
    if manifest.experiment in numbered:
        number, make = numbered[manifest.experiment]
        try:
            table = make()
        except InputError as obstacle:
            section.tables[0].notes.append(f"There is no Table {number}: {obstacle}.")
        else:
            notes = [
                f"low and high bound a 95% interval on the {'share' if number == 1 else 'OOD accuracy'}."
            ]
            title = f"These runs as the paper's Table {number}"
            section.tables.append(Table(f"table_{number}", title, table, table, notes))
    section.drawings.append(Drawing("figure", "Results", lambda: sweep_figure(runs, curves, paper=paper)))
    if runs["ood_acc"].notna().any():
        section.drawings += _extras(members, runs, curves)
    section.troubles += _troubles(runs)
    return section
