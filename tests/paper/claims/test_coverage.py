"""The intervals behind the verdicts, on seeded bimodal outcomes."""

import numpy as np
import pytest
from scipy import stats

from cwcc.paper.claims.catalogue import PRIMARY_ERROR_RATE
from cwcc.paper.claims.measures import bounded_mean, median, student

TRIALS = 200


def draw(random, shape, share):
    """Two arms of one seed share their luck. The baseline reasons in a fifth of the seeds."""
    luck = (random.normal(size=shape) + random.normal(size=(2, *shape))) / np.sqrt(2)
    return [
        np.where(side < stats.norm.ppf(chance), random.beta(23, 2, shape), random.beta(5, 25, shape))
        for side, chance in zip(luck, (share, 0.2), strict=True)
    ]


def misses(method, truth, values, seeds, share):
    random = np.random.default_rng([seeds, round(100 * share)])
    target = truth(values(*draw(random, (100_000,), share)))
    ends = np.array([method(sample)[1:3] for sample in values(*draw(random, (TRIALS, seeds), share))])
    return int(((ends[:, 0] > target) | (ends[:, 1] < target)).sum())


CASES = {
    "level": (0.95, lambda v, c: bounded_mean(v, c), np.mean, lambda a, b: a),
    "gap": (0.95, lambda v, c: median(v, c, (-1, 1)), np.median, lambda a, b: a - b),
    "primary gap": (
        1 - PRIMARY_ERROR_RATE,
        lambda v, c: median(v, c, (-1, 1)),
        np.median,
        lambda a, b: a - b,
    ),
    "share gap": (
        1 - PRIMARY_ERROR_RATE,
        lambda v, c: bounded_mean(v, c, (-1, 1)),
        np.mean,
        lambda a, b: (a > 0.5) * 1.0 - (b > 0.5),
    ),
}


@pytest.mark.parametrize("seeds", [3, 8, 12])
@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_their_coverage(case, seeds):
    confidence, method, truth, values = CASES[case]
    for share in (0.5, 0.85):
        count = misses(lambda sample: method(sample, confidence), truth, values, seeds, share)
        assert count <= stats.binom.ppf(0.99, TRIALS, 1 - confidence)


def test_the_simulation_catches_an_interval_that_does_not():
    count = misses(lambda sample: student(sample, 0.95), np.mean, lambda a, b: a, 8, 0.85)
    assert count > stats.binom.ppf(0.99, TRIALS, 0.05)
