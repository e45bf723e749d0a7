"""Training for a study. A run whose results are in the study's committed tables is never trained again."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import to_csv
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import Found
from cwcc.config.overrides import quoted
from cwcc.config.request import Request, read_request
from cwcc.search.auto import comparisons_of
from cwcc.search.rounds import RoundRunner, Sweeps, Tables, Unfinished, in_rounds, only, settings_frame
from cwcc.store.files import write_atomically
from cwcc.sweep.sweep import Sweep

# From finished runs to more columns of results, with a row for each run in the same order.
Measure = Callable[[Sequence[Found]], pd.DataFrame]

_ALWAYS_KEPT = ("status", "chance", "train_acc", "ood_acc", "onset", "budget", "steps_trained", "cpu_seconds")


def read_table(path: Path) -> pd.DataFrame:
    """Return a committed table."""
    return pd.read_csv(path, dtype={"run_id": str})


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write `table` as CSV, in one step, so that an interruption leaves the old file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, to_csv(table).encode())


class Lab:
    """Gives a study the results of runs, and trains only those that it does not hold yet.

    `root` is the project's, `output_dir` is where runs go, and `overrides` (such as a launcher) go to every
    run. `log` is a table with a row of results for each run. It is read now, and rewritten after each round.
    Results are found by run id, so runs of other settings or of an earlier model are never taken for them.
    """

    def __init__(self, root: Path, output_dir: Path, overrides: Sequence[str], log: Path | None) -> None:
        self.root, self._output_dir, self._overrides, self._log = root, output_dir, overrides, log
        self._held = pd.DataFrame(index=pd.Index([], name="run_id", dtype=object))
        if log and log.exists():
            self.hold(read_table(log))

    def words(self, *words: str) -> list[str]:
        """Return the overrides `words`, followed by those of the lab."""
        return [*words, *self._overrides, f"output_dir={quoted(str(self._output_dir))}"]

    def request(self, *words: str) -> Request:
        """Return the request that the overrides `words` make in this lab."""
        return read_request(self.words(*words))

    def hold(self, results: pd.DataFrame) -> None:
        """Take `results`, which has a `run_id` column, as known."""
        # Rounded before any use, so that every machine decides from the same numbers and sees the same ties.
        new = results.set_index("run_id").round(6).round({"cpu_seconds": 2})
        both = pd.concat([self._held, new]) if len(self._held) else new
        self._held = both[~both.index.duplicated()]

    def holds(self, run_id: str) -> bool:
        """Return whether the results of that run are known."""
        return run_id in self._held.index

    def results(self, request: Request, sweep: Sweep, measure: Measure | None = None) -> pd.DataFrame:
        """Return a row for each run of `sweep`, with its settings and results. This is one round.

        `request` gives the launcher. `measure` reads from new runs whatever else the study needs of them,
        because a later machine will have their rows but not their curves or weights.

        A round that fails or is interrupted raises `Unfinished`. The runs that it did finish are logged
        first, since on a slow machine one round can take many hours.
        """
        settings = settings_frame(sweep)
        if missing := set(settings["run_id"]) - set(self._held.index):
            runner, wanted = RoundRunner(request), only(sweep, missing)
            try:
                self._record(runner.train({"": wanted})[""], measure)
            except Unfinished:
                if finished := [each for each in runner.begun(wanted) if each.run.finished]:
                    self._record(finished, measure)
                raise
        return settings.drop(columns=self._held.columns, errors="ignore").join(self._held, on="run_id")

    def _record(self, finished: Sequence[Found], measure: Measure | None) -> None:
        new = runs_frame(finished)[["run_id", *_ALWAYS_KEPT]]
        self.hold(new.assign(**measure(finished)) if measure else new)
        if self._log:
            write_table(self._log, self._held.reset_index())

    def runs(self, *words: str, measure: Measure | None = None) -> pd.DataFrame:
        """Return `results` of the sweep that the overrides `words` describe."""
        request = self.request(*words)
        return self.results(request, request.sweeps[0], measure)

    def settle(self, *words: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Run the sweep that `words` describe with `seed=auto`. After each look, yield its answers and runs.

        The answers have the columns of answers.csv, and a `note`. Looks that the log holds train nothing.
        """
        request = self.request(*words, "seed=auto")
        comparisons = comparisons_of(request)
        (name,) = comparisons.plan

        def train(sweeps: Sweeps) -> Tables:
            return {name: self.results(request, sweeps[name])}

        for tables in in_rounds(comparisons.plan, comparisons.choose, train, {}):
            yield comparisons.answers(name, tables), tables[name]
