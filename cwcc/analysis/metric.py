"""The column that is judged: which way is better, what it can be, and what difference is too small."""

import math
from typing import NamedTuple

import pandas as pd

from cwcc.errors import InputError, number
from cwcc.tasks import TASKS

# The margin of an accuracy. The paper's two measurements of constant decay under one setting, 0.912 and 0.77,
# are about this far apart.
MATCH = 0.15


class Metric(NamedTuple):
    """A column of a frame of runs, and how to read it."""

    name: str
    sign: int  # 1 if more is better, -1 if less is
    bounds: tuple[float, float]
    margin: float | None  # how near zero a difference must be shown to lie for "no different"

    @property
    def bounded(self) -> bool:
        """Whether it has a lowest and a highest value."""
        return math.isfinite(self.difference_bounds[1])

    @property
    def difference_bounds(self) -> tuple[float, float]:
        """The lowest and highest difference between two runs."""
        low, high = self.bounds
        return low - high, high - low


def of_task(runs: pd.DataFrame, attribute: str, default: object) -> pd.Series:
    """Return an attribute of each run's kind of task, or `default` where the kind is unknown."""
    kinds = runs.get("task.kind", pd.Series("", runs.index))
    return kinds.map(lambda kind: getattr(TASKS.get(kind), attribute, default))


def metric_of(
    text: str | Metric | None = None,
    runs: pd.DataFrame | None = None,
    *,
    margin: float | None = None,
    bounds: tuple[float, float] | None = None,
) -> Metric:
    """Return the metric called `text`, which must be a column of `runs`. The default is their task's own.

    Less is better if the name ends in `loss`, or is written `-name`. A name that ends in `acc` lies in [0, 1]
    and has a margin. `margin` and `bounds` replace what the name implies.

    >>> metric_of("-sharpness", margin=2)
    Metric(name='sharpness', sign=-1, bounds=(-inf, inf), margin=2.0)
    """
    if isinstance(text, Metric):
        return text._replace(bounds=bounds or text.bounds)
    if text is None:
        own = [] if runs is None else list(of_task(runs, "metric", "ood_acc").unique())
        text = own[0] if len(own) == 1 else "ood_acc"
    name = str(text).removeprefix("-")
    if runs is not None and (name not in runs or pd.api.types.infer_dtype(runs[name]) == "string"):
        raise InputError(f"metric must name a column of numbers, and {name!r} does not")
    if margin is not None:
        margin = number("margin", margin, positive=True, below=1 if name.endswith("acc") else math.inf)
    elif name.endswith("acc"):
        margin = MATCH
    natural = (0.0, 1.0) if name.endswith(("acc", "accuracy")) or name == "bridge" else (-math.inf, math.inf)
    sign = -1 if name != text or name.endswith("loss") else 1
    return Metric(name, sign, bounds or natural, margin)
