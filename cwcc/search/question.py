"""The one loop of rounds: ask a `Question` which runs it needs, train them, and ask it again.

A question sees the tables of finished runs and nothing else. So the same command resumes by making the same
choices again, and a study can go on from tables that were made on another machine.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cwcc.analysis.loggers import make_logger
from cwcc.analysis.selection import Found, read_runs
from cwcc.config.callbacks import Callbacks
from cwcc.config.request import Request
from cwcc.search.looks import LOOKS_FILE, Looks
from cwcc.search.rounds import Sweeps, Tables, Unfinished, run_ids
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

    def __init__(self, plan: Sweeps, looks: Looks | None = None) -> None:
        self.plan, self.looks = plan, looks

    def needs(self, tables: Tables) -> Sweeps:
        """Return every run that is needed, given the finished ones. It is answered once `tables` has them."""
        return self.plan

    def read(self, store: Store, sweep: Sweep) -> pd.DataFrame:
        """Return the table of a trained sweep: a row for each run, with its `run_id`."""
        return pd.DataFrame({"run_id": run_ids(sweep)})

    def conclude(self, tables: Tables) -> Any:
        """Return the answer that `tables` give."""

    def most(self) -> Sweeps:
        """Return the runs that are trained if nothing is settled before the last look."""
        return self.plan

    def costs(self) -> Mapping[str, Sweeps]:
        """Return the sweeps whose cost `--dry-run` prints, by title."""
        if self.looks is None or len(self.looks.counts) == 1:
            return {"": self.most()}
        first, *_, last = self.looks.counts
        return {
            f"The least, if everything is settled at {first:,} seeds:": self.needs({}),
            f"The most, if nothing is settled before {last:,} seeds:": self.most(),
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


class Runner:
    """Trains rounds as ordinary sweeps, and tells the request's callbacks and logger. Use it in a `with`.

    Making it raises `InputError` if a callback or the logger cannot be built. `looks` are recorded in the
    folder of each round.
    """

    def __init__(self, request: Request, looks: Looks | None = None) -> None:
        self.store = Store(request.output_dir)
        self._request, self._looks = request, looks
        self._logger, self._callbacks = make_logger(request.logger), Callbacks(request.config)
        self._directories: dict[str, Path] = {}
        self._steps_trained = 0

    def __enter__(self) -> Self:
        self._exits = ExitStack()
        self._exits.callback(self._logger.close)
        self._exits.enter_context(self._callbacks.around_command())
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def train(self, sweeps: Sweeps) -> None:
        """Train what the store lacks of `sweeps`. Raises `Unfinished` if a run fails or is interrupted."""
        request, listed = self._request, list(sweeps.values())
        self._callbacks.start_runs(listed)
        self._logger.start_runs(listed)
        outcome = run_sweeps(listed, request.output_dir, request.launcher, on_run=self._end_run)
        self._steps_trained += outcome.steps_trained
        for name, directory in zip(sweeps, outcome.directories, strict=True):
            self._directories[name] = directory
            if self._looks:
                self._looks.save(directory)
            elif (directory / LOOKS_FILE).exists():  # an earlier `seed=auto` had a round of these very runs
                (directory / LOOKS_FILE).unlink()
        if outcome.status:
            raise Unfinished(outcome.status)

    def _end_run(self, store: Store, run: Run) -> None:
        self._logger.end_run(store, run)  # first, since a callback may raise
        self._callbacks.end_run(store, run)

    def outcome(self, status: int) -> Outcome:
        """Return the outcome of all the rounds so far, with the latest folder of each sweep."""
        return Outcome(status, tuple(self._directories.values()), self._steps_trained)


def ask(request: Request, question: Question) -> tuple[Outcome | None, Any]:
    """Train until `question` is answered, and return how the training ended and the question's conclusion.

    There is no conclusion if a round did not finish. A dry run prints the cost, and returns neither.
    """
    runner = Runner(request, question.looks)
    for notice in request.notices:
        print(printable(notice), file=sys.stderr)
    if request.dry_run:
        for title, sweeps in question.costs().items():
            cost = dry_run(list(sweeps.values()), request.output_dir, request.launcher)
            print(f"{title}\n\n{cost}\n" if title else cost)
        return None, None

    def train(sweeps: Sweeps) -> Tables:
        runner.train(sweeps)
        return {name: _whole_table(question, runner.store, sweep) for name, sweep in sweeps.items()}

    try:
        with runner:
            *_, tables = in_rounds(question, train)
    except Unfinished as stop:
        return runner.outcome(stop.status), None
    return runner.outcome(0), question.conclude(tables)


def _whole_table(question: Question, store: Store, sweep: Sweep) -> pd.DataFrame:
    table = question.read(store, sweep)
    lost = set(run_ids(sweep)).difference(table.get("run_id", ()))
    if lost:
        raise OSError(f"run {min(lost)} can no longer be read in {store.root}")
    return table
