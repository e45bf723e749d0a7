"""Training for a study. A run whose results are in the study's committed tables is never trained again."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import to_csv
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import Found
from cwcc.config.request import Request, read_request
from cwcc.errors import InputError
from cwcc.paper.claims.sweeps import RESULTS
from cwcc.search.question import Question, ask, finished, in_rounds
from cwcc.search.rounds import Sweeps, Tables, Unfinished, only, run_ids, settings_frame
from cwcc.store import Store
from cwcc.store.files import write_atomically
from cwcc.sweep.sweep import Sweep

# From finished runs to a row of results for each, since another machine will lack their curves and weights.
Measure = Callable[[Sequence[Found]], pd.DataFrame]
KEPT = ["run_id", *RESULTS, "onset", "budget", "matrix_norm", "fit_step"]


def read_table(path: Path) -> pd.DataFrame:
    """Return a committed table, or an empty one if there is no such file."""
    return pd.read_csv(path, dtype={"run_id": str}) if path.exists() else pd.DataFrame({"run_id": []})


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write `table` as CSV, in one step, so that an interruption leaves the old file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, to_csv(table).encode())


def prune(log: Path, tables: Iterable[pd.DataFrame]) -> None:
    """Take the runs that `tables` hold out of a lab's `log`."""
    runs = read_table(log)
    for table in tables:
        runs = runs[~runs["run_id"].isin(table["run_id"])]
    if len(runs):
        write_table(log, runs)
    else:
        log.unlink(missing_ok=True)


class Lab:
    """Gives a study the results of runs, and trains only those that neither `tables` nor the file `log` has.

    New results go into `log` after each round, even an interrupted one. They are found by run id, so runs of
    other settings are never taken for them. `overrides`, such as a launcher, go to every run.
    """

    def __init__(self, log: Path, overrides: Sequence[str], tables: Iterable[pd.DataFrame] = ()) -> None:
        self._log, self.overrides, self._tables = log, overrides, list(tables)

    def request(self, words: str) -> Request:
        """Return the request that the overrides in `words` make in this lab."""
        return read_request([*words.split(), *self.overrides])

    def sweep(self, words: str) -> Sweep:
        """Return the sweep that the overrides in `words` describe."""
        return self.request(words).sweeps[0]

    def require_dose(self, preset: str, chosen: pd.DataFrame, dose: str) -> None:
        """Raise `InputError` unless `preset` has one of the `chosen` trials, which `dose` describes."""
        if not chosen["run_id"].isin(run_ids(self.sweep(f"{preset} seed=0"))).any():
            raise InputError(f"the trials chose {dose}; commit that in the preset first")

    def _known(self) -> pd.DataFrame:
        known = pd.concat([*self._tables, read_table(self._log)]).filter(KEPT)
        return known.groupby("run_id").first()

    def _train(self, sweep: Sweep, measure: Measure) -> None:
        request = self.request("")  # for the launcher, logger, callbacks and --dry-run
        outcome, _ = ask(request, Question({"": sweep}))
        if outcome is None:
            raise Unfinished(0)
        runs = finished(Store(request.output_dir), sweep)
        if runs:
            # Rounded before any use, so that every machine decides from the same numbers.
            new = measure(runs).filter(KEPT).round(6)
            write_table(self._log, pd.concat([read_table(self._log), new]))
        if outcome.status:
            raise Unfinished(outcome.status)

    def results(self, sweep: Sweep, measure: Measure = runs_frame) -> pd.DataFrame:
        """Return a row for each run of `sweep`, with its settings and results.

        A round that fails or is interrupted raises `Unfinished`, and so does a dry run once it has a cost.
        """
        settings = settings_frame(sweep)
        missing = set(settings["run_id"]).difference(self._known().index)
        if missing:
            self._train(only(sweep, missing), measure)
        known = self._known()
        return settings.drop(columns=known.columns, errors="ignore").join(known, on="run_id")

    def answer(self, question: Question) -> pd.DataFrame:
        """Train rounds until `question` is answered, and return all the runs that it read."""

        def train(sweeps: Sweeps) -> Tables:
            return {name: self.results(sweep) for name, sweep in sweeps.items()}

        *_, tables = in_rounds(question, train)
        return pd.concat(tables.values())
