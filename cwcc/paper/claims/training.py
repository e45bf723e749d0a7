"""The runs that the claims need. With `seed=auto`, the claims are the questions that get more seeds."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cwcc.config.request import Request
from cwcc.errors import InputError
from cwcc.paper.claims.catalogue import CLAIMS
from cwcc.paper.claims.claim import Claim
from cwcc.paper.claims.run_table import RESULTS, run_table
from cwcc.paper.claims.verdicts import Finding, evidence_for, find_at_looks
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.auto import asked_looks
from cwcc.search.looks import Looks
from cwcc.search.rounds import (
    RoundRunner,
    Sweeps,
    Tables,
    Unfinished,
    Wanted,
    at_seeds,
    by_name,
    in_rounds,
    least_and_most,
    settings_frame,
)
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.launch import Outcome
from cwcc.sweep.sweep import Sweep


class NextLook(NamedTuple):
    """An open claim, the seed count of the look that it waits for, and all the runs that this look reads."""

    claim: Claim
    seeds: int
    run_ids: set[str]


class ExperimentRuns:
    """Chooses among the runs of one of the paper's experiments. `sweep` has them all, to the last look."""

    def __init__(self, sweep: Sweep, looks: Looks) -> None:
        self._sweep, self._looks, self._settings = sweep, looks, settings_frame(sweep)
        self._claims = [claim for claim in CLAIMS if claim.experiment == sweep.experiment]

    def first_round(self) -> set[str]:
        """Return the ids of every arm's runs at the paper's seed count, which the figures show."""
        paper_seeds = EXPERIMENTS[str(self._sweep.experiment)].seeds or 3  # its usual count, if it gives none
        count = min(paper_seeds, self._looks.counts[0])
        return at_seeds(self._sweep, self._looks.seeds(count))

    def _read_by(self, claim: Claim, finding: Finding, count: int) -> set[str]:
        runs = evidence_for(claim, self._settings[self._settings["seed"].isin(self._looks.seeds(count))])
        return {run_id for cell, _ in finding.needs for run_id in runs.rows(cell)["run_id"]}

    def next_looks(self, table: pd.DataFrame) -> Iterator[NextLook]:
        """Yield the look that each open claim waits for, given the finished runs in `table`."""
        for claim in self._claims:
            finding = find_at_looks(claim, table, self._looks)
            if count := finding.next_look:
                yield NextLook(claim, count, self._read_by(claim, finding, count))

    def next_round(self, table: pd.DataFrame | None) -> set[str]:
        """Return the ids of the first round's runs if there is no `table` yet, else of the open claims'."""
        if table is None:
            return self.first_round()
        return {run_id for look in self.next_looks(table) for run_id in look.run_ids}

    def up_to(self, count: int) -> set[str]:
        """Return the ids of all the runs that are trained if every claim goes on to `count` seeds."""
        # Which arms a claim reads does not depend on the results, except for E4's choice among equal costs.
        one_seed = self._settings[self._settings["seed"] == self._looks.first_seed]
        stand_in = one_seed.assign(**dict.fromkeys(RESULTS, 1.0) | {"status": "done"})
        read = (self._read_by(c, find_at_looks(c, stand_in, self._looks), count) for c in self._claims)
        return self.first_round().union(*read)


def claim_looks(request: Request) -> Looks | None:
    """Return the looks of a request to `cwcc reproduce`, or None if it lists its seeds."""
    if request.auto and request.auto.reference:
        raise InputError("reference is for your own sweeps; in cwcc reproduce, each claim names its arms")
    return asked_looks(request) if request.auto else None


def _experiments(request: Request, looks: Looks) -> dict[str, ExperimentRuns]:
    return {name: ExperimentRuns(sweep, looks) for name, sweep in by_name(request.sweeps).items()}


def estimate(request: Request, looks: Looks | None) -> str:
    """Return the text of `--dry-run`. With `looks`, it has the least and the most that can be trained."""
    if looks is None:
        return dry_run(request.sweeps, request.output_dir, request.launcher)
    experiments = _experiments(request, looks)
    return least_and_most(
        request, looks, lambda count: {n: runs.up_to(count) for n, runs in experiments.items()}
    )


def train(request: Request, looks: Looks | None) -> Outcome:
    """Train the request's sweeps, in rounds if there are `looks`, and return the outcome of it all."""
    runner, plan = RoundRunner(request, looks=looks), by_name(request.sweeps)

    def train_round(sweeps: Sweeps) -> Tables:
        return {name: run_table(name, found) for name, found in runner.train(sweeps).items()}

    try:
        if looks is None:
            runner.train(plan)
        else:
            experiments = _experiments(request, looks)

            def choose(tables: Tables) -> Wanted:
                return {name: runs.next_round(tables.get(name)) for name, runs in experiments.items()}

            list(in_rounds(plan, choose, train_round, {}))
    except Unfinished as stop:
        return runner.outcome(stop.status)
    return runner.outcome(0)
