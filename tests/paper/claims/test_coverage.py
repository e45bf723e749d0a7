"""The intervals behind the verdicts, on seeded bimodal outcomes."""

import numpy as np
import pytest
from scipy import stats

from cwcc.paper.claims.catalogue import PRIMARY_ERROR_RATE
from cwcc.paper.claims.measures import MEASURES

TRIALS = 200
SCORES = {"level": lambda a, b: a, "gap": np.subtract, "share_gap": lambda a, b: (a > 0.5) * 1.0 - (b > 0.5)}


def draw(random, shape, share):
    """Two arms of one seed share their luck. The baseline reasons in a fifth of the seeds."""
    luck = (random.normal(size=shape) + random.normal(size=(2, *shape))) / np.sqrt(2)
    return [
        np.where(side < stats.norm.ppf(chance), random.beta(23, 2, shape), random.beta(5, 25, shape))
        for side, chance in zip(luck, (share, 0.2), strict=True)
    ]


def covers(measure, score, risk, seeds, share):
    random = np.random.default_rng([seeds, round(100 * share)])
    truth = (np.median if measure == "gap" else np.mean)(score(*draw(random, (100_000,), share)))
    samples = score(*draw(random, (TRIALS, seeds), share))
    intervals = [MEASURES[measure].interval(sample, confidence=1 - risk) for sample in samples]
    return sum(not each.low <= truth <= each.high for each in intervals) <= stats.binom.ppf(
        0.99, TRIALS, risk
    )


@pytest.mark.extended
@pytest.mark.parametrize("risk", [0.05, PRIMARY_ERROR_RATE])
@pytest.mark.parametrize("seeds", [3, 8, 12])
@pytest.mark.parametrize("measure", SCORES)
def test_intervals_hold_their_coverage(measure, seeds, risk):
    assert all(covers(measure, SCORES[measure], risk, seeds, share) for share in (0.5, 0.85))


def test_the_simulation_catches_students_interval():
    assert not covers("tokens", SCORES["level"], 0.05, 8, 0.85)
