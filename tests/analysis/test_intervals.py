import math

import numpy as np
import pytest
from scipy import stats

from cwcc.analysis.intervals import improvement_interval, interval, share_interval, spearman_interval
from cwcc.errors import InputError

SAMPLE = np.array([0.12, 0.97, 0.93, 0.2, 0.99, 0.88, 0.91, 0.15, 0.95, 0.96, 0.61, 0.9])


@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.999])
@pytest.mark.parametrize(("ones", "count"), [(0, 1), (1, 1), (0, 3), (2, 3), (12, 12), (7, 30), (50, 400)])
def test_bounded_mean_of_zeros_and_ones_is_clopper_pearson(ones, count, confidence):
    result = interval(np.arange(count) < ones, confidence=confidence, bounds=(0, 1))
    expected = stats.binomtest(ones, count).proportion_ci(confidence, "exact")
    assert (result.low, result.high) == pytest.approx(tuple(expected), abs=1e-8)


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE[:3], np.array([0, 0, 0.5, 0.5, 1]), np.tile(SAMPLE, 9)])
def test_bounded_mean_agrees_with_drawing_the_weights(sample):
    weights = np.random.default_rng(1).dirichlet(np.ones(len(sample) + 1), 60_000)
    low, high = (np.quantile(weights @ np.append(sample, end), q) for end, q in ((0, 0.025), (1, 0.975)))
    result = interval(sample, bounds=(0, 1))
    assert result[:3] == pytest.approx((sample.mean(), low, high), abs=0.005)


def test_bounded_median_is_the_sign_tests():
    expected = stats.quantile_test(SAMPLE).confidence_interval(0.95)
    assert interval(SAMPLE, "median")[:3] == (np.median(SAMPLE), expected.low, expected.high)
    assert interval(SAMPLE[:5], "median", bounds=(0, 1))[1:3] == (0, 1)


def test_bounded_iqm_of_equal_values_has_a_closed_form():
    # The added seed's weight is Beta(1, n); what exceeds a quarter falls into the middle half.
    weight = stats.beta.ppf(0.975, 1, 6)
    result = interval([0.8] * 6, "iqm", bounds=(0, 1))
    expected = 0.8 * (1 - 2 * (weight - 0.25)), 0.8 + 0.2 * 2 * (weight - 0.25)
    assert result[1:3] == pytest.approx(expected, abs=0.01)
    assert interval(SAMPLE, "iqm", bounds=(0, 1)).estimate == pytest.approx(np.sort(SAMPLE)[3:9].mean())


def test_t_and_percentile_match_scipy_and_carry_a_caveat():
    student = interval(SAMPLE, confidence=0.9)
    assert student[1:3] == pytest.approx(tuple(stats.ttest_1samp(SAMPLE, 0).confidence_interval(0.9)))
    drawn = stats.bootstrap((SAMPLE,), np.mean, method="percentile", rng=5).confidence_interval
    percentile = interval(SAMPLE, method="percentile")
    assert percentile[1:3] == pytest.approx(tuple(drawn), abs=0.015)
    assert "covers less" in student.note and "covers less" in percentile.note


def test_wilson_has_its_closed_form():
    z, share = stats.norm.ppf(0.975), 8 / 12
    centre = (share + z**2 / 24) / (1 + z**2 / 12)
    reach = z * math.sqrt(share * (1 - share) / 12 + z**2 / 576) / (1 + z**2 / 12)
    assert share_interval(8, 12)[:3] == pytest.approx((share, centre - reach, centre + reach))


def test_improvement_is_mann_whitney():
    base = np.append(SAMPLE[::-1][:-1] * 0.9, SAMPLE[0])
    assert improvement_interval(SAMPLE, base).estimate == pytest.approx(
        stats.mannwhitneyu(SAMPLE, base).statistic / 144
    )
    # With every pair won, the lower end is the squared weight that the real seeds keep.
    assert improvement_interval(SAMPLE + 1, SAMPLE)[:3] == pytest.approx((1, 0.025 ** (2 / 12), 1), abs=0.01)


def test_spearman_matches_scipy_and_copies_of_a_seed_add_no_certainty():
    other = SAMPLE + np.random.default_rng(0).normal(0, 0.4, 12)
    alone = spearman_interval(SAMPLE, other, np.arange(12))
    assert alone.estimate == pytest.approx(stats.spearmanr(SAMPLE, other).statistic)
    copied = spearman_interval(np.tile(SAMPLE, 20), np.tile(other, 20), np.tile(np.arange(12), 20))
    assert copied.high - copied.low > 0.7 * (alone.high - alone.low)


@pytest.mark.parametrize("seeds", [3, 8, 12])
def test_bounded_mean_covers_bimodal_data_where_t_does_not(seeds):
    random = np.random.default_rng(seeds)
    samples = np.where(random.random((200, seeds)) < 0.88, 0.92, 0.15) + random.uniform(
        -0.05, 0.05, (200, seeds)
    )
    truth = 0.88 * 0.92 + 0.12 * 0.15

    def coverage(method):
        results = [interval(sample, bounds=(0, 1), method=method) for sample in samples]
        return np.mean([result.low <= truth <= result.high for result in results])

    assert coverage("bounded") >= 0.95 > 0.9 > coverage("t")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 95}, "confidence must be below 1"),
        ({"method": "bca"}, "method must be one of"),
        ({"method": "bounded"}, "needs the lowest and highest"),
        ({"bounds": (0, 0.5)}, "do not lie within"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        interval(SAMPLE, **options)
