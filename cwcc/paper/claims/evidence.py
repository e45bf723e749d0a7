"""The runs that one claim rests on, with an account of those that diverged or did not finish."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Cell = Mapping[str, Any]  # one setting of an experiment, by the columns of its table
Cells = Sequence[Cell]

ENDED = ("done", "diverged")


class Unanswerable(Exception):
    """The table cannot speak to the claim. The message says why."""


def _named(cell: Cell) -> str:
    return " ".join(f"{column}={value}" for column, value in cell.items())


class Evidence:
    """A table of runs. Where onsets are shares of a run, `nominal_steps` is the length that cells assume."""

    def __init__(self, table: pd.DataFrame, nominal_steps: int | None = None) -> None:
        self._table, self._nominal_steps = table.reset_index(drop=True), nominal_steps
        self._read: set[int] = set()
        self._remarks: list[str] = []
        self.seeds = 0

    def _matches(self, column: str, value: Any) -> pd.Series:
        if column not in self._table:
            return pd.Series(False, self._table.index)
        values = self._table[column]
        if isinstance(value, str):
            return values.astype(object).isin([value])
        if column == "schedule.start" and self._nominal_steps:
            scaled = value * self._table["steps"].astype(float) / self._nominal_steps
            return (values.astype(float) - scaled).abs() < 1
        return pd.Series(np.isclose(values.astype(float), value, rtol=1e-6, atol=0), values.index)

    def _runs(self, cell: Cell) -> pd.DataFrame:
        chosen = pd.concat([self._matches(*wanted) for wanted in cell.items()], axis=1).all(axis=1)
        runs = self._table[chosen]
        if runs.empty:
            raise Unanswerable(f"no run has {_named(cell)}")
        if runs["seed"].duplicated().any():
            raise Unanswerable(f"a seed has several runs with {_named(cell)}; judge one setting at a time")
        self._read.update(runs.index)
        return runs[runs["status"].isin(ENDED)].set_index("seed")

    def values(self, cells: Iterable[Cell], metric: str = "ood_acc") -> pd.DataFrame:
        """[seed, cell], for the seeds that have a value in every cell.

        A diverged run scores what guessing does. To drop it would flatter its arm.
        """
        if metric not in self._table:
            raise Unanswerable(f"the runs have no {metric}")
        columns = []
        for cell in cells:
            runs = self._runs(cell)
            column = runs[metric].astype(float)
            if metric.endswith("_acc"):
                column = column.mask(runs["status"] == "diverged", runs["chance"].astype(float))
            columns.append(column)
        return pd.concat(columns, axis=1, ignore_index=True).dropna().sort_index()

    def use(self, values: pd.Series | pd.DataFrame) -> np.ndarray:
        """The seeds' values that go into the interval. Every measure passes through here."""
        kept = values.dropna()
        self.seeds = len(kept)
        if not self.seeds:
            raise Unanswerable("no seed has every value that the claim needs")
        return kept.to_numpy(float)

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    @property
    def _runs_read(self) -> pd.DataFrame:
        return self._table.loc[sorted(self._read)]

    @property
    def mostly_diverged(self) -> bool:
        status = self._runs_read["status"]
        return bool(2 * (status == "diverged").sum() >= status.isin(ENDED).sum())

    def notes(self) -> list[str]:
        runs = self._runs_read
        counts = {
            f"of {len(runs)} runs diverged (scored at chance)": (runs["status"] == "diverged").sum(),
            f"of {len(runs)} runs failed or did not finish": (~runs["status"].isin(ENDED)).sum(),
            f"of {runs['seed'].nunique()} seeds left out": self.seeds and runs["seed"].nunique() - self.seeds,
        }
        return [f"{count} {what}" for what, count in counts.items() if count] + self._remarks
