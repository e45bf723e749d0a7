"""Values that a paper states, in the form in which figures and tables set them beside the runs."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Value(NamedTuple):
    """A stated mean over seeds. Where a paper gives only a range for several settings, each has the range."""

    where: Mapping[str, Any]  # the runs it is about, by the columns of `load_runs`
    value: float = math.nan
    sd: float = math.nan
    low: float = math.nan
    high: float = math.nan
    metric: str = "ood_acc"

    def text(self, decimals: int = 2) -> str:
        """Return the value to so many `decimals`, or else the range."""
        return f"{self.low:g}–{self.high:g}" if math.isnan(self.value) else f"{self.value:.{decimals}f}"


# Takes a run's settings and a metric's name, and returns the value stated for them, if there is one.
Stated = Callable[[Mapping[str, Any], str], Value | None]
