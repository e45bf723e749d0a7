"""Which onsets and seeds `cwcc find-window` tries. It knows no runs, so simulations can call it too."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.edges import Edges

# The experiments under which the runs are stored.
SCAN, SCOUTS, CONFIRMATION = "find_window", "find_window_scouts", "find_window_confirmation"
MOST_ONSETS = 20
SCOUT_SEEDS = 6
FRESH_SEEDS = 12  # at least; with fewer, even a large gain is seldom shown to be above 0


class Finding(NamedTuple):
    """A scan's gains over no window, with a row for each seed and a column for each onset, and its edges."""

    gains: pd.DataFrame
    edges: Edges

    def advice(self) -> int:
        """Return the earliest onset whose mean gain is within a tenth of the best. Early runs are shorter."""
        means = self.gains.mean()
        return int(means.index[means >= 0.9 * means.max()].min())


# Runs a scan, given its experiment, seeds and onsets, and the confidence of its intervals.
Scanner = Callable[[str, Sequence[int], Sequence[int], float], Finding]


@dataclass(frozen=True)
class Search:
    """A search among the multiples of `resolution` below `last`, and `last` itself.

    It looks at the first so many of `seeds` for each count in `looks`. `confidence` holds for all the looks.
    """

    last: int
    resolution: int
    seeds: tuple[int, ...]
    looks: tuple[int, ...]
    confidence: float = 0.95
    level: float = 0.5  # the share of the plateau that marks an edge

    def _on_grid(self, onset: float) -> int:
        return int(onset // self.resolution) * self.resolution

    def tenths(self, *indices: int) -> list[int]:
        """Return the onsets at so many tenths of the range.

        >>> Search(15_000, 100, (0,), (1,)).tenths(0, 1, 4, 10)
        [0, 1500, 6000, 15000]
        """
        return sorted({self.last if i == 10 else self._on_grid(self.last * i / 10) for i in indices})

    def most_steps(self, length: int) -> int:
        """Return a bound on the steps trained, if a probe lasts `length` steps from its onset."""
        # A later onset and its reference retrace the trunk from the one before, at most half of a gap each.
        # With the scouts, that is under 7 times the range for 20 onsets.
        searching = 8 * self.last + (MOST_ONSETS + 8) * length
        return len(self.seeds) * searching + max(len(self.seeds), FRESH_SEEDS) * (self.last + 2 * length)

    def _confidences(self) -> list[float]:
        """The first look gets four fifths of the risk, because a second one doubles the cost of a scan."""
        risk, later = 1 - self.confidence, len(self.looks) - 1
        if not later:
            return [self.confidence]
        return [1 - 0.8 * risk] + [1 - 0.2 * risk / later] * later

    def _splits(self, finding: Finding) -> Iterator[int]:
        """Yield an onset in each gap that holds all of an edge's interval, or most of a wide one.

        Otherwise the interval is as wide as it is because the seeds differ, and more onsets would not help.
        """
        edges = finding.edges
        opens = edges.opens, edges.opens_low, edges.opens_high
        closes = edges.closes, edges.closes_low, edges.closes_high
        for edge, low, high in (opens, closes):
            if math.isnan(edge):
                continue
            low, high = max(low, 0), min(high, self.last)
            for start, end in pairwise(finding.gains.columns):
                overlap = min(end, high) - max(start, low)
                if overlap == high - low or overlap > max((high - low) / 2, 4 * self.resolution):
                    # Training changes fastest at first, so a gap near 0 is split early.
                    middle = min((start + end) / 2, max(2 * start, end / 4 + self.resolution / 2))
                    yield max(self._on_grid(middle), min(start + self.resolution, end))

    def _refined(self, scan: Scanner, finding: Finding, confidence: float) -> Finding:
        while True:
            onsets = sorted({*finding.gains.columns, *self._splits(finding)})
            if not finding.gains.shape[1] < len(onsets) <= MOST_ONSETS:
                return finding
            finding = scan(SCAN, list(finding.gains.index), onsets, confidence)

    def run(self, scan: Scanner) -> Finding:
        """Return the last scan of the search. Every seed of it has every onset."""
        onsets = self.tenths(0, 1, 4, 10)
        for count, confidence in zip(self.looks, self._confidences(), strict=True):
            seeds = self.seeds[:count]
            finding = scan(SCAN, seeds, onsets, confidence)
            if finding.edges.verdict in ("undecided", "no_window") and count == self.looks[0]:
                # A narrow window may lie between those onsets.
                scouts = scan(SCOUTS, seeds[:SCOUT_SEEDS], self.tenths(*range(11)), confidence)
                onsets = sorted({*onsets, scouts.gains.mean().idxmax()})
                finding = scan(SCAN, seeds, onsets, confidence)
            if finding.edges.verdict == "window":
                finding = self._refined(scan, finding, confidence)
            if finding.edges.verdict != "undecided":
                break
            onsets = list(finding.gains.columns)
        return finding
