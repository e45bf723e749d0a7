"""Exact binomial tests of whether the chance of reasoning is above a level, from one outcome a seed."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import binom

Side = Literal["inside", "outside", "undecided"]


@dataclass(frozen=True)
class Rule:
    """The test of one onset: how many seeds must reason to put it inside or outside the window."""

    inside: int  # this many reasoning seeds, or more, show a chance above the level
    outside: int  # this many, or fewer, show that it is not
    confidence: float  # that none of the tests errs; less than was asked for if the seeds are too few

    def side(self, reasoned: int) -> Side:
        """Return which side of the window's edge an onset is on, if `reasoned` of the seeds reason there."""
        if reasoned >= self.inside:
            return "inside"
        return "outside" if reasoned <= self.outside else "undecided"


def make_rule(seeds: int, level: float, confidence: float, tests: int) -> Rule:
    """Return the rule under which `tests` tests on `seeds` seeds all hold with `confidence`.

    Each test gets an equal share of the risk. If the seeds are too few for that, they must all agree.
    """
    risk, counts = (1 - confidence) / tests, np.arange(seeds + 1)
    at_least, at_most = binom.sf(counts - 1, seeds, level), binom.cdf(counts, seeds, level)
    inside = int(counts[at_least <= risk].min(initial=seeds))
    outside = int(counts[at_most <= risk].max(initial=0))
    worst = float(max(at_least[inside], at_most[outside]))
    return Rule(inside, outside, confidence if worst <= risk else max(1 - tests * worst, 0.0))


def fewest_seeds(level: float, confidence: float, tests: int) -> int:
    """Return the fewest seeds whose agreement settles a test, when `tests` tests share the risk."""
    return math.ceil(math.log((1 - confidence) / tests) / math.log(max(level, 1 - level)))
