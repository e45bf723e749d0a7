"""The one loop of rounds: ask a `Question` which runs it needs, train them, and ask it again.

A question sees the tables of finished runs and nothing else. So the same command resumes by making the same
choices again, and a study can go on from tables that were made on another machine.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from cwcc.analysis.load import runs_frame
from cwcc.analysis.loggers import Logger
from cwcc.analysis.selection import Found, read_runs
from cwcc.config.callbacks import Callbacks
from cwcc.config.request import Request
from cwcc.errors import InputError
from cwcc.search.looks import Looks, record_looks
from cwcc.search.rounds import Sweeps, Tables, Unfinished, metric_for, run_ids
from cwcc.store import Run, Store
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.launch import Outcome, run_sweeps
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import printable


class Question:
    """What a command wants to know, and the runs that it needs for that.

    This base class is a plain sweep, which needs all of `plan` in one round. `looks` are the counts of seeds
    at which a subclass judges its runs.
    """

    judges = False  # whether its tables need the runs' results, which take time to read

    def __init__(self, plan: Sweeps, looks: Looks | None = None) -> None:
        self.plan, self.looks = plan, looks

    def needs(self, tables: Tables) -> Sweeps:
        """Return every run that is needed, given the finished ones. It is answered once `tables` has them."""
        return self.plan

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        """Return the table of a trained sweep: a row for each run, with its `run_id`."""
        if self.judges:
            return runs_frame(finished(store, sweep))
        return pd.DataFrame({"run_id": run_ids(sweep)})

    def conclude(self, tables: Tables) -> Any:
        """Return the answer that `tables` give."""

    def costs(self) -> Mapping[str, Sweeps]:
        """Return the sweeps whose cost `--dry-run` prints, by title."""
        if self.looks is None or len(self.looks.counts) == 1:
            return {"": self.plan}
        first, *_, last = self.looks.counts
        return {
            f"The least, if everything is settled at {first:,} seeds:": self.needs({}),
            f"The most, if nothing is settled before {last:,} seeds:": self.plan,
        }


def in_rounds(
    question: Question, train: Callable[[Sweeps], Tables], tables: Tables | None = None
) -> Iterator[Tables]:
    """Train rounds until `question` needs no new run, and yield all the tables after each round.

    `tables` has the runs that are known at the start. `train` gets each sweep that lacks a run, earlier runs
    included, and returns its whole table.
    """
    tables = tables or {}
    while True:
        lacking = {
            name: sweep
            for name, sweep in question.needs(tables).items()
            if name not in tables or set(run_ids(sweep)) - set(tables[name]["run_id"])
        }
        if not lacking:
            return
        tables = {**tables, **train(lacking)}
        yield tables


def finished(store: Store, sweep: Sweep) -> list[Found]:
    """Return the runs of `sweep` that are done or have diverged, in the sweep's order."""
    runs = read_runs(store, run_ids(sweep))
    stored = [(runs.get(member.spec.run_id), member.arm) for member in sweep.members]
    return [Found(store, run, sweep.experiment, arm) for run, arm in stored if run and run.finished]


def _require_measured(store: Store, sweep: Sweep) -> None:
    """Raise `InputError` if a stored run of `sweep` is older than the metric by which it would be judged."""
    name = metric_for(sweep).name
    for found in [] if name.startswith("ood_") else finished(store, sweep):
        if found.run.status == "done" and name not in found.run.metrics:
            raise InputError(
                f"metric={name}: run {found.run.run_id} was stored without it; use a new output_dir"
            )


class _Trainer:
    """Trains the rounds of `question` as ordinary sweeps, and tells the request's logger and callbacks."""

    def __init__(self, request: Request, question: Question) -> None:
        self.request, self.question = request, question
        self.logger, self.callbacks = Logger(request.logger), Callbacks(request.config)
        self.directories: dict[str, Path] = {}  # the latest of each sweep
        self.steps_trained = 0

    def end_run(self, store: Store, run: Run) -> None:
        self.logger.end_run(store, run)  # first, since a callback may raise
        self.callbacks.end_run(store, run)

    def train(self, sweeps: Sweeps) -> Tables:
        request, listed = self.request, list(sweeps.values())
        for sweep in listed:
            _require_measured(Store(request.output_dir), sweep)
        self.callbacks.start_runs(listed)
        self.logger.start_runs(listed)
        outcome = run_sweeps(listed, request.output_dir, request.launcher, on_run=self.end_run)
        self.steps_trained += outcome.steps_trained
        self.directories.update(zip(sweeps, outcome.directories, strict=True))
        for directory in outcome.directories:
            record_looks(directory, self.question.looks)
        if outcome.status:
            raise Unfinished(outcome.status)
        return {name: self.table(sweep) for name, sweep in sweeps.items()}

    def table(self, sweep: Sweep) -> pd.DataFrame:
        table = self.question.read(Store(self.request.output_dir), sweep)
        lost = set(run_ids(sweep)).difference(table.get("run_id", ()))
        if lost:
            raise OSError(f"run {min(lost)} can no longer be read in {self.request.output_dir}")
        return table


def ask(request: Request, question: Question) -> tuple[Outcome | None, Any]:
    """Train until `question` is answered, and return how the training ended and the question's conclusion.

    There is no conclusion if a round did not finish. A dry run prints the cost, and returns neither.
    """
    trainer = _Trainer(request, question)
    for notice in request.notices:
        print(printable(notice), file=sys.stderr)
    if request.dry_run:
        for title, sweeps in question.costs().items():
            cost = dry_run(list(sweeps.values()), request.output_dir, request.launcher)
            print(f"{title}\n\n{cost}\n" if title else cost)
        return None, None
    with closing(trainer.logger), trainer.callbacks.around_command():
        try:
            *_, tables = in_rounds(question, trainer.train)
            status, conclusion = 0, question.conclude(tables)
        except Unfinished as stop:
            status, conclusion = stop.status, None
    return Outcome(status, tuple(trainer.directories.values()), trainer.steps_trained), conclusion
