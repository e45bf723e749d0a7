import math

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import paired_difference, window_edges, window_sentence
from cwcc.analysis.edges import edge_difference, find_edges
from experiments.window_coverage import SHAPES, measure

ONSETS = (0, 100, 200, 300, 400)


def scan(gains, seeds=12, part="schedule", base=0.1, **columns):
    """Every seed gains the same, at each of `ONSETS`."""
    rows = [
        ("none", math.nan, base),
        *(("window", start, base + gain) for start, gain in zip(ONSETS, gains, strict=True)),
    ]
    runs = pd.DataFrame(rows, columns=[f"{part}.kind", f"{part}.start", "ood_acc"])
    defaults = {"schedule.kind": runs.get("schedule.kind", "none"), "train_acc": 1.0}
    return runs.assign(**defaults | columns).merge(pd.DataFrame({"seed": range(seeds)}), how="cross")


@pytest.mark.parametrize("shape", ["soft edges", "closes out of range", "no window, all luck"])
def test_intervals_cover_and_are_useful(shape):
    result = measure(SHAPES[shape], 16, trials=60)
    assert (result.drop(["window", "width"]) >= 0.93).all()
    if shape.startswith("no window"):
        assert result["window"] <= 0.05
    else:
        assert result["window"] >= 0.7 and result["width"] <= 600  # two standard deviations of the soft edges


@pytest.mark.parametrize("part", ["schedule", "intervention"])
def test_each_scan_has_its_edges(part):
    first = scan([0, 0.2, 0.8, 0.8, 0], part=part, **{"model.gamma": 1})
    second = scan([0.6] * 5, part=part, **{"model.gamma": 2})
    closed, wide = window_edges(pd.concat([first, second])).to_dict("records")
    assert [closed["model.gamma"], closed["verdict"], closed["gain"]] == [1, "window", pytest.approx(0.8)]
    assert "opens at step 133 (100 to 200) and closes at step 350 (300 to 400)" in window_sentence(closed)
    ends = [wide[f"{edge}{end}"] for edge in ("opens", "closes") for end in ("", "_low", "_high")]
    np.testing.assert_equal(ends, [math.nan, -math.inf, 0, math.nan, 400, math.inf])


@pytest.mark.parametrize(
    ("runs", "verdict", "said"),
    [
        (scan([0, 0.8, 0.8, 0.8, 0.8], seeds=3), "undecided", "more seeds are needed"),
        (scan([0, 0.2, 0.2, 0.2, 0.2]), "undecided", "A possible window"),
        (scan([0] * 5), "undecided", "No window shows yet"),
        (scan([0, 0, 0, -0.1, 0], seeds=24), "no_window", "There is no window"),
        (scan([0] * 5, seeds=24, base=0), "undecided", "No window shows yet"),
        (scan([0] * 5, base=0.9), "reasons_without_decay", "reason without"),
        (scan([0] * 5, train_acc=0.2), "unfitted", "did not fit"),
        (scan([0] * 5, base=0.9, status=["diverged"] + ["done"] * 5), "undecided", "A possible window"),
        (scan([0.8] * 5).dropna(), "undecided", "add none"),
    ],
)
def test_verdicts(runs, verdict, said):
    (row,) = window_edges(runs).to_dict("records")
    assert row["verdict"] == verdict and said in window_sentence(row)
    assert math.isnan(row["gain_low"]) == (row["seeds"] < 6)


def test_a_window_of_harm_is_called_a_fall():
    runs = scan([0.6, 0.6, 0, 0, 0])
    runs["ood_acc"] = 1 - runs["ood_acc"]
    (row,) = window_edges(runs, metric="-ood_acc").to_dict("records")
    assert row["verdict"] == "window" and "a fall in OOD acc of 0.6 " in window_sentence(row)


def test_under_recovery_each_onset_meets_a_reference_of_its_length():
    windows = scan([0, 0, 0.5, 0.5, 0.5]).dropna().assign(**{"schedule.width": 50})
    windows["steps"] = windows["schedule.start"] + 80
    plain = windows[["seed", "steps", "train_acc"]].assign(ood_acc=0.1, **{"schedule.kind": "none"})
    runs = pd.concat([windows, plain])
    runs["ood_loss"] = 1000 / runs["steps"] - runs["ood_acc"]
    row = window_edges(runs, metric="ood_loss").iloc[0]
    assert row[["gain", "opens"]].tolist() == pytest.approx([0.5, 150])
    assert paired_difference(pd.concat([windows, plain[:12]]))["seeds"].tolist() == [12, 0, 0, 0, 0]
    assert paired_difference(windows, "schedule.start=0")["difference"].tolist() == [0, 0.5, 0.5, 0.5]


def test_a_strength_that_follows_the_budget_and_two_windows_that_move_together_make_one_scan():
    runs = scan([0, 0.8, 0.8, 0.8, 0], budget=[0] + [5] * 5, **{"schedule.strength": range(6)})
    assert window_edges(runs)["opens"].tolist() == pytest.approx([50])
    both = runs.assign(**{f"intervention.{key}": runs[f"schedule.{key}"] for key in ("kind", "start")})
    assert window_edges(both)["opens"].tolist() == pytest.approx([50])
    assert window_edges(runs[:24]).empty


def test_missing_runs_and_paired_edges():
    gains = pd.DataFrame([[0, 0, 0, 0.8, 0.8]] * 9 + [[0] * 5] * 3, columns=ONSETS, dtype=float)
    earlier = gains[[0, 300, 300, 300, 400]].set_axis(ONSETS, axis=1)
    assert edge_difference(gains, earlier, "opens")[:3] == pytest.approx((200, 100, 300))
    gains.loc[3:, 200] = math.nan  # three seeds show nothing
    assert find_edges(ONSETS, gains)[6:8] == (100, 300)
