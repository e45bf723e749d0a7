"""Statistics of grokking (E4), at the strength whose constant runs grok first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import Interval, Vector
from cwcc.paper.claims.evidence import Cell, Evidence
from cwcc.paper.claims.measures import median, student

STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0)


def _cells(arm: str, strengths: Sequence[float]) -> list[Cell]:
    return [{"arm": arm, "schedule.strength": strength} for strength in strengths]


def _tuned(evidence: Evidence) -> list[Cell]:
    """Return both arms at the strength whose constant runs grok first. A tie goes to the weakest."""
    steps = evidence.use(evidence.values(_cells("constant", STRENGTHS), "grok_step"))
    # Only seeds that have every strength take part in the choice. The other strengths ask for no more seeds,
    # so under `seed=auto` the first round makes the choice, and it stays.
    evidence.needs.clear()
    best = STRENGTHS[int(np.median(steps, axis=0).argmin())]
    evidence.remark(f"compared at λ={best:g}")
    return [*_cells("constant", [best]), *_cells("window", [best])]


def _steps(evidence: Evidence, cells: Sequence[Cell]) -> pd.DataFrame:
    steps = evidence.values(cells, "grok_step")
    if never := int(np.isinf(steps).sum().sum()):
        evidence.remark(f"{never} of {steps.size} runs never grokked (counted at their last step)")
    return np.minimum(steps, evidence.values(cells, "steps")).clip(lower=1)


def _geometric_mean(values: Vector, confidence: float) -> Interval:
    estimate, low, high = (math.exp(end) for end in student(np.log(values), confidence)[:3])
    return Interval(estimate, low, high, "t")


@dataclass(frozen=True)
class WorseArm:
    """The final OOD accuracy of whichever of the two arms does worse on a seed."""

    statistic: str = "median of a seed's lower final OOD accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        return median(evidence.use(evidence.values(_tuned(evidence)).min(axis=1)), confidence, (0, 1))


@dataclass(frozen=True)
class FinalGap:
    """The final OOD accuracy under constant decay, less that under the window."""

    statistic: str = "median paired difference in OOD accuracy"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        accuracy = evidence.values(_tuned(evidence))
        return median(evidence.use(accuracy[0] - accuracy[1]), confidence, (-1, 1))


@dataclass(frozen=True)
class ConstantStep:
    """The step at which constant decay groks."""

    statistic: str = "geometric mean of the step of grokking"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        return _geometric_mean(evidence.use(_steps(evidence, _tuned(evidence)[:1])[0]), confidence)


@dataclass(frozen=True)
class Delay:
    """How many times as long the window takes to grok as constant decay does."""

    statistic: str = "geometric mean of the window's step of grokking over the constant's"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        cells = _tuned(evidence)
        steps = _steps(evidence, cells)
        ratios = evidence.use(steps[1] / steps[0])
        since = steps[1] - evidence.values(cells[1:], "schedule.start")[0]
        evidence.remark(
            f"median steps from the onset of decay: constant {steps[0].median():g}, window {since.median():g}"
        )
        return _geometric_mean(ratios, confidence)
