"""The runs that one claim rests on, with an account of those that diverged or did not finish."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwcc.paper.values import EXPERIMENTS
from cwcc.store import FINISHED

Cell = Mapping[str, Any]  # one setting of an experiment, by the columns of its table
Cells = Sequence[Cell]

# These presets place their windows by shares of a run, so a shorter version has the same arms.
_SCALED = ("window_scan", "gamma_scan", "depth")


class Unanswerable(Exception):
    """These runs say nothing about the claim. The message says why."""


class MissingSetting(Unanswerable):
    """The table lacks a setting or a column that the claim reads, so more seeds would not help."""


class Evidence:
    """A table of the runs of the preset `experiment`, as one claim reads it."""

    def __init__(self, experiment: str, table: pd.DataFrame) -> None:
        self._experiment, self._table = experiment, table.reset_index(drop=True)
        self._read = pd.Series(False, self._table.index)
        self.remarks: list[str] = []
        self.needs: list[tuple[Cell, int]] = []  # each cell that was read, and its count of ended runs

    def _matches(self, column: str, value: Any) -> np.ndarray:
        values = self._table.get(column, pd.Series(np.nan, self._table.index))
        if isinstance(value, str):
            return values.isin([value]).to_numpy()
        if column == "schedule.start" and self._experiment in _SCALED:
            scale = self._table["steps"] / EXPERIMENTS[self._experiment].steps
            return abs(values.astype(float) - value * scale.astype(float)).to_numpy() < 1
        return np.isclose(values.astype(float), value, rtol=1e-6, atol=0)

    def rows(self, cell: Cell) -> pd.DataFrame:
        """Return the rows of the table that have the settings in `cell`."""
        return self._table[np.all([self._matches(*wanted) for wanted in cell.items()], axis=0)]

    def _column(self, cell: Cell, metric: str) -> pd.Series:
        runs = self.rows(cell)
        name = " ".join(f"{column}={value}" for column, value in cell.items())
        if runs.empty:
            raise MissingSetting(f"no run has {name}")
        if runs["seed"].duplicated().any():
            raise MissingSetting(f"a seed has several runs with {name}; judge one setting at a time")
        self._read[runs.index] = True
        ended = runs[runs["status"].isin(FINISHED)].set_index("seed")
        self.needs.append((cell, len(ended)))
        if metric.endswith("_acc"):
            return ended[metric].mask(ended["status"] == "diverged", ended["chance"])
        return ended[metric]

    def values(self, cells: Cells, metric: str = "ood_acc") -> pd.DataFrame:
        """Return `metric` as a table of seeds by cells, for the seeds that have a value in every cell.

        A diverged run scores what guessing does. To drop it would flatter its arm.
        """
        if metric not in self._table:
            raise MissingSetting(f"the runs have no {metric}")
        columns = [self._column(cell, metric).astype(float) for cell in cells]
        return pd.concat(columns, axis=1, ignore_index=True).dropna().sort_index()

    @property
    def runs(self) -> pd.DataFrame:
        """The runs that have been read."""
        return self._table[self._read]

    def notes(self, seeds: int = 0) -> list[str]:
        """Return what a reader should know about the runs, when so many `seeds` went into the interval."""
        status, all_seeds = self.runs["status"], self.runs["seed"].nunique()
        counts = {
            f"of {len(status)} runs diverged (scored at chance)": status.eq("diverged").sum(),
            f"of {len(status)} runs failed or did not finish": len(status) - status.isin(FINISHED).sum(),
            f"of {all_seeds} seeds left out": all_seeds - seeds if seeds else 0,
        }
        return [f"{count} {what}" for what, count in counts.items() if count] + self.remarks
