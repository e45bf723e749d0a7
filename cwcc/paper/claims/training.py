"""The runs that the claims need. With `seed=auto`, only the arms of open claims get more seeds."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from cwcc.config.request import Request
from cwcc.errors import InputError
from cwcc.paper.claims.catalogue import CLAIMS, Claim
from cwcc.paper.claims.evidence import Cell, Evidence
from cwcc.paper.claims.sweeps import run_table
from cwcc.paper.claims.verdicts import find_at_looks
from cwcc.paper.values import EXPERIMENTS, GROKKING_STRENGTHS
from cwcc.search.looks import Looks
from cwcc.search.question import Question, finished
from cwcc.search.rounds import Sweeps, Tables, at_seeds, by_name, only, settings_frame
from cwcc.store import Store
from cwcc.sweep.sweep import Sweep


class NextLook(NamedTuple):
    """An open claim, the seed count of the look that it waits for, and all the runs that this look reads."""

    claim: Claim
    seeds: int
    run_ids: set[str]


class Claims(Question):
    """Which claims hold? `plan` has every run of the paper's experiments, up to the last of `looks`."""

    looks: Looks

    def __init__(self, plan: Sweeps, looks: Looks) -> None:
        super().__init__(plan, looks)
        self._settings = {name: settings_frame(sweep) for name, sweep in plan.items()}

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        return run_table(str(sweep.experiment), finished(store, sweep))

    def first_round(self, name: str) -> set[str]:
        """Return the ids of every arm's runs at the paper's seed count, which the figures show."""
        count = min(EXPERIMENTS[name].seeds or 3, self.looks.counts[0])
        return at_seeds(self.plan[name], self.looks.seeds(count))

    def _run_ids(self, name: str, cells: Iterable[Cell], count: int) -> set[str]:
        settings = self._settings[name]
        runs = Evidence(name, settings[settings["seed"].isin(self.looks.seeds(count))])
        return {run_id for cell in cells for run_id in runs.rows(cell)["run_id"]}

    def next_looks(self, name: str, table: pd.DataFrame) -> Iterator[NextLook]:
        """Yield the look that each open claim of an experiment waits for, given its finished runs."""
        for claim in CLAIMS:
            if claim.experiment == name:
                finding = find_at_looks(claim, table, self.looks)
                if finding.next_look:
                    cells = [cell for cell, _ in finding.needs]
                    yield NextLook(claim, finding.next_look, self._run_ids(name, cells, finding.next_look))

    def needs(self, tables: Tables) -> Sweeps:
        wanted = {name: self.first_round(name) for name in self.plan}
        for name, table in tables.items():
            wanted[name].update(table["run_id"], *(look.run_ids for look in self.next_looks(name, table)))
        return {name: only(self.plan[name], run_ids) for name, run_ids in wanted.items()}

    def _up_to(self, name: str, count: int) -> Sweep:
        """Return the runs that are trained if every claim goes on to `count` seeds."""
        cells = [cell for c in CLAIMS if c.experiment == name for cell in (*c.cells, *c.baseline)]
        if name == "grokking":  # one strength will be chosen, and they all cost the same
            cells = [{"schedule.strength": GROKKING_STRENGTHS[0]}]
        return only(self.plan[name], self.first_round(name) | self._run_ids(name, cells, count))

    def costs(self) -> Mapping[str, Sweeps]:
        ends = zip(super().costs(), (self.looks.counts[0], self.looks.counts[-1]), strict=False)
        return {title: {name: self._up_to(name, count) for name in self.plan} for title, count in ends}


def question_of(request: Request) -> Question:
    """Return the question that a request for the paper's experiments asks."""
    if request.auto and request.auto.reference:
        raise InputError("reference is for your own sweeps; in cwcc reproduce, each claim names its arms")
    plan, looks = by_name(request.sweeps), Looks.of(request)
    return Claims(plan, looks) if looks else Question(plan)
