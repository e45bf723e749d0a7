"""What the report says about one sweep."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures.heat_map import onset_width_map
from cwcc.analysis.figures.overview import training_overview
from cwcc.analysis.figures.pairs import has_pairs, pair_accuracy
from cwcc.analysis.labels import describe
from cwcc.analysis.load import PENDING, groups_frame
from cwcc.analysis.results import SweepResults, Table
from cwcc.analysis.settings import essential, identify, varying
from cwcc.store import Manifest

_MOST_PANELS = 12  # in a figure that is only an extra


class Drawing(NamedTuple):
    """A figure of the report: the name of its files, its title, and the function that draws it."""

    name: str
    title: str
    draw: Callable[[], Figure]


class Trouble(NamedTuple):
    """A run that failed or diverged, in words."""

    run_id: str
    settings: str
    what: str


@dataclass
class Section:
    """All that the report shows about one sweep."""

    manifest: Manifest
    title: str
    statuses: Counter[str]
    caption: str = ""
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


def _extras(results: SweepResults) -> Iterator[Drawing]:
    members, runs = results.members, results.runs
    identified, keys = identify(runs)
    settings = len(identified[keys].drop_duplicates()) if keys else 1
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


def sweep_section(results: SweepResults) -> Section:
    """Return the tables, figures and troubled runs that the report shows for one sweep."""
    statuses = {each.run.run_id: each.run.status.replace(PENDING, "not begun") for each in results.members}
    section = Section(results.manifest, results.title(), Counter(statuses.values()))
    if results.members:
        section.tables += [*results.answers(), *results.tables()]
        section.drawings.append(Drawing("figure", "Results", results.figure))
        section.caption = results.caption()
        if results.runs["ood_acc"].notna().any():
            section.drawings.append(
                Drawing("curves", "During training", lambda: training_overview(results.curves))
            )
            section.drawings += _extras(results)
        section.troubles += _troubles(results.runs)
    return section
