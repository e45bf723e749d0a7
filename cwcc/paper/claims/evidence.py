"""The runs that one claim rests on, with an account of those that diverged or did not finish."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwcc.analysis.outcomes import Thresholds
from cwcc.store import FINISHED

Cell = Mapping[str, Any]  # one setting of an experiment, by the columns of its table
Cells = Sequence[Cell]


class Unanswerable(Exception):
    """These runs say nothing about the claim. The message says why."""


class MissingSetting(Unanswerable):
    """The table lacks a setting or a column that the claim reads, so more seeds would not help."""


def _named(cell: Cell) -> str:
    return " ".join(f"{column}={value}" for column, value in cell.items())


class Evidence:
    """A table of runs, as one claim reads it.

    Where onsets are shares of a run, `nominal_steps` is the length that the cells' onsets assume.
    """

    def __init__(self, table: pd.DataFrame, nominal_steps: int | None = None) -> None:
        self._table, self._nominal_steps = table.reset_index(drop=True), nominal_steps
        self._read: set[int] = set()
        self._remarks: list[str] = []
        self.seeds = 0  # that went into the interval
        # Each cell that was read, and how many of its runs have ended.
        self.needs: list[tuple[Cell, int]] = []

    def _matches(self, column: str, value: Any) -> np.ndarray:
        if column not in self._table:
            return np.zeros(len(self._table), bool)
        values = self._table[column]
        if isinstance(value, str):
            return values.isin([value]).to_numpy(bool)
        numbers = values.to_numpy(float, na_value=np.nan)
        if column == "schedule.start" and self._nominal_steps:
            return abs(numbers - value * self._table["steps"].to_numpy(float) / self._nominal_steps) < 1
        return np.isclose(numbers, value, rtol=1e-6, atol=0)

    def rows(self, cell: Cell) -> pd.DataFrame:
        """Return the rows of the table that have the settings in `cell`."""
        return self._table[np.all([self._matches(*wanted) for wanted in cell.items()], axis=0)]

    def _ended_runs(self, cell: Cell) -> pd.DataFrame:
        runs = self.rows(cell)
        if runs.empty:
            raise MissingSetting(f"no run has {_named(cell)}")
        if runs["seed"].duplicated().any():
            raise MissingSetting(f"a seed has several runs with {_named(cell)}; judge one setting at a time")
        self._read.update(runs.index)
        ended = runs[runs["status"].isin(FINISHED)].set_index("seed")
        self.needs.append((cell, len(ended)))
        return ended

    def values(self, cells: Iterable[Cell], metric: str = "ood_acc") -> pd.DataFrame:
        """Return `metric` as a table of seeds by cells, for the seeds that have a value in every cell.

        A diverged run scores what guessing does. To drop it would flatter its arm.
        """
        if metric not in self._table:
            raise MissingSetting(f"the runs have no {metric}")
        columns = []
        for cell in cells:
            runs = self._ended_runs(cell)
            column = runs[metric].astype(float)
            if metric.endswith("_acc"):
                column = column.mask(runs["status"] == "diverged", runs["chance"].astype(float))
            columns.append(column)
        return pd.concat(columns, axis=1, ignore_index=True).dropna().sort_index()

    def use(self, values: pd.Series | pd.DataFrame) -> np.ndarray:
        """Return the seeds' `values` without the missing ones, and count them. Every measure calls this."""
        kept = values.dropna()
        self.seeds = len(kept)
        if not self.seeds:
            raise Unanswerable("no seed has every value that the claim needs")
        return kept.to_numpy(float)

    def remark(self, text: str) -> None:
        """Add `text` to the claim's notes."""
        self._remarks.append(text)

    @property
    def _runs_read(self) -> pd.DataFrame:
        return self._table.loc[sorted(self._read)]

    @property
    def mostly_diverged(self) -> bool:
        """Whether half or more of the runs that were read, and have ended, diverged."""
        status = self._runs_read["status"]
        return bool(2 * (status == "diverged").sum() >= status.isin(FINISHED).sum())

    def notes(self) -> list[str]:
        """Return what a reader should know about the runs that were read, and then the remarks."""
        runs = self._runs_read
        counts = {
            f"of {len(runs)} runs diverged (scored at chance)": (runs["status"] == "diverged").sum(),
            f"of {len(runs)} runs failed or did not finish": (~runs["status"].isin(FINISHED)).sum(),
            f"of {runs['seed'].nunique()} seeds left out": self.seeds and runs["seed"].nunique() - self.seeds,
        }
        notes = [f"{count} {what}" for what, count in counts.items() if count]
        fits = runs.loc[runs["status"] == "done"].get("train_acc", ())
        if len(fits) and max(fits) < Thresholds.fitted:
            notes.append("none of its runs fitted the training set, so it says little about generalization")
        return notes + self._remarks
