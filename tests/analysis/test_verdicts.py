import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import estimate, paired_difference, summary_table
from cwcc.analysis.references import pairs
from cwcc.analysis.verdicts import can_settle, judge

LOOK = 1 - 0.05 / 3  # the confidence of one of three looks


def paired(a, b, metric="ood_acc", margin=None, **columns):
    runs = {"arm": ["a"] * len(a) + ["b"] * len(b), "seed": [*range(len(a))] * 2, metric.lstrip("-"): a + b}
    return paired_difference(pd.DataFrame(runs | columns), "b", metric, margin=margin).iloc[0]


def first_verdict(values, reference):
    looks = (judge(values[:seeds], reference[:seeds], confidence=LOOK) for seeds in (12, 24, 48))
    return next(((look.verdict, look.seeds) for look in looks if look.settled), ("unsettled", 48))


def test_seeds_that_go_from_memorizing_to_reasoning_are_seen():
    random = np.random.default_rng(0)
    reference, luck = random.normal(0.15, 0.02, (100, 48)), random.random((100, 48))
    few, most = (list(map(first_verdict, 0.15 + 0.8 * (luck < share), reference)) for share in (0.25, 0.75))
    assert sum(verdict == "no different" for verdict, _ in few) <= 5
    assert most.count(("better", 12)) + most.count(("better", 24)) >= 95


def test_equal_scores_are_no_different_and_rounding_decides_nothing():
    assert first_verdict([0.15] * 48, [0.15] * 48) == ("no different", 48)
    assert judge([0.05, 0.2] * 24, [0.2] * 48).verdict == judge([0.2, 0.35] * 24, [0.35] * 48).verdict
    assert paired([0.1 + 0.2] * 8, [0.3] * 8, "loss")["verdict"] == "unsettled"
    for low in (0.05, 0.2):
        assert paired([low] * 8, [low + 0.15] * 8, "mine", margin=0.225)["verdict"] == "worse"
    assert [can_settle(seeds, confidence=LOOK) for seeds in (6, 7)] == [False, True]  # 2^-7 < 0.05 / 6


def test_p_is_small_exactly_when_the_interval_leaves_out_zero():
    rows = [paired([0.15 + gain] * 8, [0.15] * 8) for gain in (0, 0.1, 0.58, 0.59, 0.8, -0.1)]
    assert [row["low"] > 0 for row in rows] == [row["p_value"] < 0.05 for row in rows] == [0, 0, 0, 1, 1, 0]
    assert paired([1.0] * 8, [0.0] * 8)["p_value"] == pytest.approx(2 / 2**8, rel=1e-4)


ONE_DIVERGED = ["diverged"] + ["done"] * 23


@pytest.mark.parametrize(
    ("a", "b", "options", "verdict", "note"),
    [
        (0.0, 0.0, {}, "no verdict", "0 in every run"),
        (0.1, 0.1, {"train_acc": 0.1}, "no verdict", "either side fitted"),
        (0.0, 0.9, {"train_acc": [0.1] * 12 + [1] * 12}, "worse", ""),
        (0.9, 0.1, {"status": ["diverged"] * 6 + ["done"] * 18}, "unsettled", "6 of 24 runs diverged"),
        (0.9, 0.1, {"ood_acc": [np.nan] + [0.9] * 11 + [0.1] * 12}, "unsettled", "no finite number in 1"),
        (0.1, 0.1, {"train_acc": [0.1] * 12 + [1] * 12, "margin": 0.5}, "no verdict", "one side"),
        (1.0, 2.0, {"metric": "ood_loss"}, "better", ""),
        (1.0, 2.0, {"metric": "mine"}, "worse", ""),
        (1.0, 2.0, {"metric": "-mine"}, "better", ""),
        (1.0, 2.0, {"metric": "mine", "margin": 3}, "no different", ""),
        (1.0, 2.0, {"metric": "ood_loss", "status": ONE_DIVERGED}, "unsettled", "1 of 24"),
    ],
)
def test_verdicts(a, b, options, verdict, note):
    row = paired([a] * 12, [b] * 12, **options)
    assert row["verdict"] == verdict and note in row["note"]
    assert row["seeds"] == (11 if "finite" in note else 12)


def test_a_setting_that_diverges_gets_the_worst_loss_of_the_whole_frame():
    status = ["done"] + ["diverged"] * 3 + ["done"] * 4
    runs = pd.DataFrame({"arm": list("aaaabbbb"), "seed": [*range(4)] * 2, "status": status})
    runs = runs.assign(ood_loss=[1.0] * 4 + [2.0] * 4, ood_acc=0.5, train_acc=1.0)
    assert estimate(runs, "ood_loss")["mean"].tolist() == [1.75, 2]
    assert summary_table(runs, metric="ood_loss")["ood_loss"].tolist() == [1.75, 2]


def test_diverging_is_no_gain_where_guessing_beats_the_reference():
    assert paired([0.5] * 12, [0.5] * 12, status=ONE_DIVERGED, chance=0.75)["difference"] < 0


SETTINGS = pd.DataFrame(
    [("none", None, None, 0), ("none", None, None, 0.1), ("constant", None, 1, 0)]
    + [("window", start, 1, 0) for start in (0, 10)],
    columns=["schedule.kind", "schedule.start", "schedule.strength", "optimizer.weight_decay"],
).assign(seed=0, row=range(5))


@pytest.mark.parametrize(
    ("rows", "reference", "expected"),
    [
        ([0, 1, 2, 3], None, [0, 0, 0]),
        ([2, 3, 4], "constant", [2, 2]),
        ([0, 3, 4], "schedule.start=0", [3, 3]),
    ],
)
def test_a_reference_is_matched_before_any_training(rows, reference, expected):
    assert [pair.references["row"].item() for pair in pairs(SETTINGS.loc[rows], reference)] == expected


def test_a_strength_of_zero_is_no_decay():
    runs = SETTINGS[3:].assign(**{"schedule.strength": [0, 1], "decay.mode": ["coupled", "shrink"]})
    assert [pair.references["row"].item() for pair in pairs(runs)] == [3]
