"""The loop behind `seed=auto`, `cwcc reproduce` and the studies: choose runs, train them, and choose again.

The choice depends on the tables of finished runs and on nothing else. So the same command resumes by making
the same choices again, and a study can go on from tables that were made on another machine.
"""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from cwcc.analysis.columns import config_columns
from cwcc.analysis.selection import Found, read_runs
from cwcc.config.request import Request
from cwcc.search.looks import LOOKS_FILE, Looks
from cwcc.store import Store
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.launch import Outcome, run_sweeps
from cwcc.sweep.sweep import Sweep

# All three are keyed by the name of a sweep.
Sweeps = Mapping[str, Sweep]
Tables = Mapping[str, pd.DataFrame]  # a row for each finished run, with its `run_id`
Wanted = Mapping[str, set[str]]  # run ids

Launch = Callable[[Sequence[Sweep]], Outcome]


class Unfinished(Exception):
    """A round failed or was interrupted, and has printed why. `status` is the command's exit status.

    Nothing is concluded from such a round, since the missing runs may not be typical ones.
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def by_name(sweeps: Sequence[Sweep]) -> Sweeps:
    """Return a command's sweeps by the names of their presets. A sweep with no preset has the empty name."""
    return {sweep.experiment or "": sweep for sweep in sweeps}


def run_ids(sweep: Sweep) -> list[str]:
    """Return the ids of the runs of `sweep`, in its order."""
    return [member.spec.run_id for member in sweep.members]


def only(sweep: Sweep, run_ids: Container[str]) -> Sweep:
    """Return `sweep` with only the runs in `run_ids`."""
    return replace(sweep, members=tuple(member for member in sweep.members if member.spec.run_id in run_ids))


def at_seeds(sweep: Sweep, seeds: Container[int]) -> set[str]:
    """Return the ids of the runs of `sweep` that have one of `seeds`."""
    return {member.spec.run_id for member in sweep.members if member.spec.seed in seeds}


def settings_frame(sweep: Sweep) -> pd.DataFrame:
    """Return a row for each run of `sweep`, trained or not, with the config columns of `load_runs`."""
    return pd.DataFrame(
        {"run_id": member.spec.run_id, "experiment": sweep.experiment, "arm": member.arm}
        | config_columns(member.spec.to_dict())
        for member in sweep.members
    )


def in_rounds(
    plan: Sweeps, choose: Callable[[Tables], Wanted], train: Callable[[Sweeps], Tables], tables: Tables
) -> Iterator[Tables]:
    """Train rounds until `choose` asks for no new run, and yield all the tables after each.

    `plan` has every run that may be needed, and `tables` those that are finished at the start. `choose` names
    the runs that it wants next. `train` gets each sweep that has grown, earlier runs included, and returns
    its whole table.
    """
    while True:
        grown = {}
        for name, run_ids in choose(tables).items():
            held = set(tables[name]["run_id"]) if name in tables else set()
            if run_ids - held:
                grown[name] = only(plan[name], held | run_ids)
        if not grown:
            return
        tables = {**tables, **train(grown)}
        yield tables


class RoundRunner:
    """Trains the rounds of one request as ordinary sweeps, so they fork, resume and take any launcher.

    `launch` replaces the plain call of `run_sweeps`. `looks`, if given, are recorded in each round's folder.
    """

    def __init__(self, request: Request, launch: Launch | None = None, looks: Looks | None = None) -> None:
        self.store, self._looks = Store(request.output_dir), looks
        self._launch = launch or partial(run_sweeps, output_dir=request.output_dir, launcher=request.launcher)
        self._directories: dict[str, Path] = {}
        self.steps_trained = 0

    def train(self, sweeps: Sweeps) -> dict[str, list[Found]]:
        """Train what `sweeps` lack and return each one's runs, in its order. Raises `Unfinished`."""
        outcome = self._launch(list(sweeps.values()))
        self.steps_trained += outcome.steps_trained
        self._directories |= zip(sweeps, outcome.directories, strict=False)
        for directory in outcome.directories:
            if self._looks:
                self._looks.save(directory)
            elif (directory / LOOKS_FILE).exists():  # an earlier `seed=auto` had a round of these very runs
                (directory / LOOKS_FILE).unlink()
        if outcome.status:
            raise Unfinished(outcome.status)
        return {name: self._finished(sweep) for name, sweep in sweeps.items()}

    def begun(self, sweep: Sweep) -> list[Found]:
        """Return the runs of `sweep` that the store has, finished or not, in the sweep's order."""
        runs = read_runs(self.store, [member.spec.run_id for member in sweep.members])
        stored = [member for member in sweep.members if member.spec.run_id in runs]
        return [Found(self.store, runs[m.spec.run_id], sweep.experiment, m.arm) for m in stored]

    def _finished(self, sweep: Sweep) -> list[Found]:
        found = self.begun(sweep)
        if lost := {member.spec.run_id for member in sweep.members} - {each.run.run_id for each in found}:
            raise OSError(f"run {min(lost)} can no longer be read in {self.store.root}")
        return found

    def outcome(self, status: int) -> Outcome:
        """Return the outcome of all the rounds so far, with the latest folder of each sweep."""
        return Outcome(status, tuple(self._directories.values()), self.steps_trained)


def least_and_most(request: Request, looks: Looks, wanted: Callable[[int], Wanted]) -> str:
    """Return the text of `--dry-run`: the cost if every question ends at the first look, and at the last.

    `wanted` gives the runs that are trained if every question goes on to the look of so many seeds.
    """
    plan, parts = by_name(request.sweeps), []
    first, last = looks.counts[0], looks.counts[-1]
    titles = {
        first: f"The least, if everything is settled at {first:,} seeds:",
        last: f"The most, if nothing is settled before {last:,} seeds:",
    }
    for count, title in titles.items():
        sweeps = [only(plan[name], run_ids) for name, run_ids in wanted(count).items()]
        parts += [title] * (first < last) + [dry_run(sweeps, request.output_dir, request.launcher)]
    return "\n\n".join(parts)
