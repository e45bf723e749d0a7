"""The window that trained Transformers show, to set beside the recipe's."""

from dataclasses import dataclass

import pandas as pd

from cwcc.analysis.columns import config_columns
from cwcc.analysis.outcomes import classify
from cwcc.analysis.settings import NUMERICS, PARTS, matching
from cwcc.spec import RunSpec
from cwcc.store import FINISHED

_REASONS = "reasoning"


@dataclass(frozen=True)
class MeasuredWindow:
    """An onset works if more than half of its seeds reason."""

    width: int
    strength: float
    onsets: pd.DataFrame  # by rising onset: seeds, reasoning (how many of them), ood_acc (their mean)
    no_decay: pd.DataFrame  # the same columns in one row, or empty

    @property
    def working(self) -> list[int]:
        """The onsets that work, in rising order."""
        return _working(self.onsets)

    @property
    def needs_decay(self) -> bool:
        """Whether most seeds fail to reason without decay, or that was not tried."""
        return not _working(self.no_decay)

    @property
    def opens(self) -> tuple[int | None, int]:
        """The onset tried just before the first that works, if any, and that first one."""
        first = self.working[0]
        return max((onset for onset in self.onsets.index if onset < first), default=None), first

    @property
    def closes(self) -> tuple[int, int | None]:
        """The last onset that works, and the one tried just after it, if any."""
        last = self.working[-1]
        return last, min((onset for onset in self.onsets.index if onset > last), default=None)


def _working(tally: pd.DataFrame) -> list[int]:
    return tally.index[2 * tally[_REASONS] > tally["seeds"]].tolist()


def _tally(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    # One seed on two engines, or with two evaluation grids, is still one seed.
    once = runs.drop_duplicates([by, "seed"])
    return once.groupby(by).agg(
        seeds=("seed", "size"), reasoning=(_REASONS, "sum"), ood_acc=("ood_acc", "mean")
    )


def _like(runs: pd.DataFrame, spec: RunSpec) -> pd.DataFrame:
    """The runs of the newest numerics that differ from `spec` in no more than their schedule and seeds."""
    for column, value in config_columns(spec.to_dict()).items():
        part = column.split(".")[0]
        if part in (*PARTS, "steps", "batch_size") and part != "schedule" and column != "task.seed":
            runs = matching(runs, {column: value}) if column in runs else runs.iloc[:0]
    return runs[runs[NUMERICS] == runs[NUMERICS].max()] if NUMERICS in runs else runs


def measured_window(runs: pd.DataFrame, spec: RunSpec) -> MeasuredWindow | None:
    """Return the scan with most onsets among the `runs` that are like `spec`, if any has two."""
    runs = _like(runs[runs["status"].isin(FINISHED)], spec)  # a run that diverged did not reason
    if runs.empty or not (runs["schedule.kind"] == "window").any():
        return None
    runs = runs.assign(**{_REASONS: classify(runs)["outcome"] == _REASONS})
    windows = runs[runs["schedule.kind"] == "window"].astype({"schedule.start": int})
    (width, strength), scan = max(
        windows.groupby(["schedule.width", "schedule.strength"]),
        key=lambda group: (group[1]["schedule.start"].nunique(), len(group[1])),
    )
    if scan["schedule.start"].nunique() < 2:
        return None
    no_decay = _tally(runs[runs["schedule.kind"] == "none"], "steps")
    return MeasuredWindow(int(width), float(strength), _tally(scan, "schedule.start"), no_decay)
