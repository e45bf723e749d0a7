"""The claims' statistics. Each reduces a seed's runs to a score, and then takes an interval over seeds.

Accuracy is bimodal, so its intervals assume no shape: a mean has the bounded bootstrap's, and a median the
sign test's. Student's is kept for what has one mode.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import UNBOUNDED, Bounds, Interval, Vector, interval, spearman_interval
from cwcc.paper.claims.evidence import Cells, Evidence, Unanswerable
from cwcc.paper.values import CONDENSATION_BAND, GROKKING_STRENGTHS, TABLE_3

REASONING = 0.5  # the bar of the paper's Table 1


class Measure(NamedTuple):
    """A statistic. Where a claim has a baseline, the baseline's score is subtracted within each seed."""

    statistic: str  # in words
    score: Callable[[Evidence, Cells], pd.Series | pd.DataFrame]  # a row for each seed
    interval: Callable[..., Interval]  # of the scores, at a given `confidence=`


def _pooled(evidence: Evidence, cells: Cells, how: str = "mean", metric: str = "ood_acc") -> pd.Series:
    return evidence.values(cells, metric).agg(how, axis=1)


def _ratio(evidence: Evidence, cells: Cells) -> pd.Series:
    """Divide the first cell's accuracy by the second's. One under chance is luck, and counts as chance."""
    accuracy = evidence.values(cells)
    return accuracy[0] / accuracy[1].clip(lower=evidence.values(cells, "chance")[1])


def _reasons(evidence: Evidence, cells: Cells) -> pd.Series:
    return evidence.values(cells).gt(REASONING).mean(axis=1)


def _edge(evidence: Evidence, cells: Cells) -> pd.Series:
    """Return each seed's first onset that reasons. It is missing for a seed that reasons at none."""
    return evidence.values(cells, "schedule.start").where(evidence.values(cells) > REASONING).min(axis=1)


def _band_gap(evidence: Evidence, cells: Cells) -> pd.Series:
    condensation, accuracy = _condensation(evidence, cells), evidence.values(cells)
    inside = condensation == condensation.clip(*CONDENSATION_BAND)
    return accuracy.where(inside).mean(axis=1) - accuracy.mask(inside).mean(axis=1)


def _with_outcome(diagnostic: str, evidence: Evidence, cells: Cells) -> pd.DataFrame:
    return pd.concat([evidence.values(cells, f"early_{diagnostic}"), evidence.values(cells)], axis=1)


def _log_grok_step(evidence: Evidence, cells: Cells) -> pd.Series:
    steps = evidence.values(cells, "grok_step")[0]
    never = np.isinf(steps).sum()
    if never:
        evidence.remarks.append(f"{never} {cells[0]['arm']} runs never grokked (counted at their last step)")
    return np.log(steps.clip(1, evidence.values(cells, "steps")[0]))


def tuned_strength(evidence: Evidence) -> float:
    """Return E4's strength whose constant runs grok first. A tie goes to the weakest.

    Only seeds that have every strength take part. The other strengths ask for no more seeds, so under
    `seed=auto` the first round makes the choice, and it stays.
    """
    cells = [{"arm": "constant", "schedule.strength": strength} for strength in GROKKING_STRENGTHS]
    steps = evidence.values(cells, "grok_step")
    if steps.empty:
        raise Unanswerable("no seed has every strength")
    best = GROKKING_STRENGTHS[steps.median().argmin()]
    evidence.needs.clear()
    evidence.remarks.append(f"compared at λ={best:g}")
    return best


def student(values: Vector, confidence: float, bounds: Bounds = UNBOUNDED) -> Interval:
    """Return the mean with Student's interval. Two values that agree say nothing of the spread."""
    if len(values) < 3:
        return Interval(values.mean(), *bounds, "t")
    return interval(values, confidence=confidence, bounds=bounds, method="t")


def _geometric(logarithms: Vector, confidence: float) -> Interval:
    estimate, low, high = np.exp(student(logarithms, confidence)[:3])
    return Interval(estimate, low, high, "t")


def _misfit(condensation: Vector, confidence: float) -> Interval:
    gaps = condensation - [stated for stated, _ in TABLE_3.values()]  # [seed, strength]
    each = 1 - (1 - confidence) / len(TABLE_3)  # so that all the strengths' intervals hold at once
    means, lows, highs = np.array([student(column, each)[:3] for column in gaps.T]).T
    return Interval(abs(means).max(), max(0, *lows, *-highs), max(*highs, *-lows), "t")


def _spearman(pairs: Vector, confidence: float) -> Interval:
    x, y = np.hsplit(pairs, 2)  # each [seed, cell]
    seeds = np.indices(x.shape)[0]
    return spearman_interval(x.ravel(), y.ravel(), seeds.ravel(), confidence=confidence)


def _mean(low: float, high: float) -> Callable[..., Interval]:
    return partial(interval, bounds=(low, high))


def _median(low: float, high: float) -> Callable[..., Interval]:
    return partial(interval, statistic="median", bounds=(low, high))


_lowest, _highest = partial(_pooled, how="min"), partial(_pooled, how="max")
_tokens = partial(_pooled, metric="ood_token_acc")
_condensation = partial(Evidence.values, metric="early_condensation")

_GAP = "median paired difference in OOD accuracy"
_RHO = "Spearman's ρ with final OOD accuracy, over all runs"

MEASURES = {
    "level": Measure("mean OOD accuracy", _pooled, _mean(0, 1)),
    "lowest": Measure("median of a seed's lower final OOD accuracy", _lowest, _median(0, 1)),
    "highest": Measure("median of a seed's best OOD accuracy", _highest, _median(0, 1)),
    "gap": Measure(_GAP, _pooled, _median(-1, 1)),
    "lowest_gap": Measure(_GAP, _lowest, _median(-1, 1)),
    "highest_gap": Measure(_GAP, _highest, _median(-1, 1)),
    "band_gap": Measure(f"{_GAP}, inside the band less outside", _band_gap, _median(-1, 1)),
    "ratio": Measure("median paired ratio of OOD accuracies", _ratio, _median(0, math.inf)),
    "share": Measure("share of seeds above 0.5", _reasons, _mean(0, 1)),
    # This is a mean, because a change in a minority of seeds would leave a median where it was.
    "share_gap": Measure("paired difference in the share of seeds above 0.5", _reasons, _mean(-1, 1)),
    "edge_shift": Measure(
        "median paired difference in the first onset above 0.5", _edge, _median(*UNBOUNDED)
    ),
    "tokens": Measure("mean OOD token accuracy", _tokens, partial(student, bounds=(0, 1))),
    "token_gap": Measure(
        "mean paired difference in OOD token accuracy", _tokens, partial(student, bounds=(-1, 1))
    ),
    "grok_step": Measure("geometric mean of the step of grokking", _log_grok_step, _geometric),
    "delay": Measure(
        "geometric mean of the window's step of grokking over the constant's", _log_grok_step, _geometric
    ),
    "misfit": Measure("largest distance of a mean condensation from the paper's", _condensation, _misfit),
    "condensation_rho": Measure(_RHO, partial(_with_outcome, "condensation"), _spearman),
    "bridge_rho": Measure(_RHO, partial(_with_outcome, "bridge"), _spearman),
}
