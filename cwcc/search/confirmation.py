"""One test of the advised onset, on seeds that took no part in choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import binomtest

from cwcc.search.edges import Prober, count_reasoning


@dataclass(frozen=True)
class Confirmation:
    """How many of the fresh `seeds` reasoned at the advised onset, and how many with no window."""

    seeds: tuple[int, ...]
    reasoned: int
    reasoned_without_decay: int
    chance: tuple[float, float]  # of reasoning, by Clopper and Pearson
    confirmed: bool  # the whole interval is above the level


def confirm(
    prober: Prober, onset: int, seeds: Sequence[int], level: float, confidence: float
) -> Confirmation:
    """Probe `onset` on `seeds`, and test at `confidence` whether its chance of reasoning is above `level`."""
    reasoned = count_reasoning(prober, [None, onset], seeds)
    low, high = map(float, binomtest(reasoned[onset], len(seeds)).proportion_ci(confidence))
    return Confirmation(tuple(seeds), reasoned[onset], reasoned[None], (low, high), low > level)
