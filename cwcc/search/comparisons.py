"""The questions of `seed=auto`: is each setting better than its reference, worse, or no different?

The statistic is the median over seeds of the paired difference in OOD accuracy. Its interval is the sign
test's, which assumes nothing about the shape of the outcomes. It also holds with ties, so a seed on which
both runs score the same counts as a difference of zero, and is never dropped.
"""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import interval
from cwcc.analysis.outcomes import Thresholds
from cwcc.search.looks import Looks
from cwcc.search.margins import ERROR_RATE, MATCH, NEGLIGIBLE
from cwcc.search.references import Pair, pair_settings
from cwcc.search.rounds import Sweeps, Tables, Wanted, at_seeds


class Score(NamedTuple):
    """What a comparison reads from one run."""

    accuracy: float
    diverged: bool
    fitted: bool


class Answer(NamedTuple):
    """One look at one question. `note` is a caveat for the reader, or empty."""

    difference: float
    low: float
    high: float
    seeds: int
    answer: str
    note: str = ""

    @property
    def settled(self) -> bool:
        """Whether the answer is `better`, `worse` or `no different`."""
        return not self.answer.startswith("unsettled")


_NOT_LOOKED_AT = Answer(math.nan, math.nan, math.nan, 0, "unsettled at 0 seeds")


def conclusion(low: float, high: float) -> str | None:
    """Return what the interval of a difference shows, or None. These are the rules of the paper's claims.

    >>> [conclusion(*ends) for ends in [(0.02, 0.5), (-0.5, -0.02), (0.02, 0.08), (0.0, 0.5)]]
    ['better', 'worse', 'no different', None]
    """
    if low > 0 and high >= NEGLIGIBLE:
        return "better"
    if high < 0 and low <= -NEGLIGIBLE:
        return "worse"
    return "no different" if low >= -MATCH and high <= MATCH else None


def _scores(table: pd.DataFrame) -> dict[str, Score]:
    """A diverged run scores what guessing does. To drop it would flatter its setting."""
    diverged = table["status"].to_numpy() == "diverged"
    accuracy = np.where(diverged, table["chance"], table["ood_acc"])
    fitted = table["train_acc"].to_numpy() >= Thresholds.fitted
    return dict(zip(table["run_id"], map(Score, accuracy, diverged, fitted), strict=True))


def _look(pair: Pair, scores: Mapping[str, Score], confidence: float, count: int) -> Answer | None:
    sides = pair.runs[:count], pair.references[:count]
    if not all(run_id in scores for side in sides for run_id in side):
        return None
    table = np.array([[scores[run_id] for run_id in side] for side in sides])
    accuracy, diverged, fitted = np.moveaxis(table, -1, 0)  # each [side, seed]
    differences = accuracy[0] - accuracy[1]
    median, low, high, *_ = interval(differences, "median", confidence=confidence, bounds=(-1, 1))
    answer, note = conclusion(low, high), ""
    if diverged.any():
        note = f"{diverged.sum():.0f} of {2 * count} runs diverged, and score what guessing does"
    if diverged.mean(axis=1).max() >= 0.5:
        answer, note = None, f"{note}; that is too many to judge, so lower optimizer.lr or the strength"
    elif not fitted.any():
        note = "no run on either side fitted the training set, so try more steps"
    return Answer(median, low, high, count, answer or f"unsettled at {count} seeds", note)


class Comparisons:
    """The questions of some sweeps, and the runs that they need next.

    `plan` has every run up to the last of `looks`. `reference` names an arm, or is None for the default
    reference. The questions share one error rate equally, so that all the answers hold at once.
    """

    def __init__(self, plan: Sweeps, looks: Looks, reference: str | None = None) -> None:
        self.plan = plan
        self._pairs = {name: pair_settings(sweep, reference) for name, sweep in plan.items()}
        self.count = sum(map(len, self._pairs.values()))
        self.error_rate = ERROR_RATE / self.count
        self.looks = looks.usable(self.error_rate)

    def _follow(self, name: str, tables: Tables) -> Iterator[tuple[Pair, Answer | None, int | None]]:
        scores = _scores(tables[name]) if name in tables else {}
        confidence = self.looks.confidence(self.error_rate)
        for pair in self._pairs[name]:
            yield pair, *self.looks.follow(partial(_look, pair, scores, confidence))

    def choose(self, tables: Tables) -> Wanted:
        """Return the runs to train next: all of the first look, and then those of the open questions."""
        wanted = {}
        for name, sweep in self.plan.items():
            wanted[name] = at_seeds(sweep, self.looks.seeds(self.looks.counts[0]))
            for pair, _, count in self._follow(name, tables):
                wanted[name].update(pair.runs[: count or 0], pair.references[: count or 0])
        return wanted

    def answers(self, name: str, tables: Tables) -> pd.DataFrame:
        """Return a row for each question of the sweep `name`: the columns of answers.csv, and a `note`."""
        return pd.DataFrame(
            pair.row | (answer or _NOT_LOOKED_AT)._asdict() for pair, answer, _ in self._follow(name, tables)
        )
