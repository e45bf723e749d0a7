"""Statistics of the diagnostics at a fifth of training (E3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import Bounds, Interval, spearman_interval
from cwcc.paper.claims.evidence import Cells, Evidence, Unanswerable
from cwcc.paper.claims.measures import median, student


@dataclass(frozen=True)
class Misfit:
    """The largest distance of a cell's mean condensation from its stated value."""

    cells: Cells
    stated: Sequence[float]
    statistic: str = "largest distance of a mean condensation from the paper's"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        gaps = evidence.use(evidence.values(self.cells, "early_condensation")) - self.stated
        each = 1 - (1 - confidence) / len(self.cells)  # so that all the cells' intervals hold at once
        means, lows, highs = np.array([student(column, each)[:3] for column in gaps.T]).T
        nearest, furthest = np.maximum(lows, -highs).clip(min=0), np.maximum(highs, -lows)
        return Interval(float(abs(means).max()), float(nearest.max()), float(furthest.max()), "t")


@dataclass(frozen=True)
class BandGap:
    """How much higher a seed's runs score when their early condensation is in `band` than outside it."""

    cells: Cells
    band: Bounds
    statistic: str = "median paired difference in OOD accuracy, inside the band less outside"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        condensation = evidence.values(self.cells, "early_condensation")
        accuracy = evidence.values(self.cells).reindex(condensation.index)
        inside = (condensation >= self.band[0]) & (condensation <= self.band[1])
        gaps = accuracy.where(inside).mean(axis=1) - accuracy.mask(inside).mean(axis=1)
        if one_sided := int(gaps.isna().sum()):
            evidence.remark(f"{one_sided} of {len(gaps)} seeds have no run in the band, or none outside it")
        return median(evidence.use(gaps), confidence, (-1, 1))


@dataclass(frozen=True)
class Correlation:
    """The rank correlation of an early `diagnostic` with final OOD accuracy, over the runs of `cells`."""

    cells: Cells
    diagnostic: str
    statistic: str = "Spearman's ρ with final OOD accuracy, over all runs"

    def __call__(self, evidence: Evidence, confidence: float) -> Interval:
        early = evidence.values(self.cells, f"early_{self.diagnostic}")
        both = evidence.use(pd.concat([early, evidence.values(self.cells)], axis=1))
        x, y = np.hsplit(both, 2)  # each [seed, cell]
        seeds = np.repeat(np.arange(len(x)), len(self.cells))
        result = spearman_interval(x.ravel(), y.ravel(), seeds, confidence=confidence)
        if np.isnan(result.estimate):
            raise Unanswerable("the runs all have one value, so there is no correlation")
        return result
