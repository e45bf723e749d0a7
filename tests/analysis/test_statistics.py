import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cwcc import analysis
from cwcc.analysis import Thresholds, classify, estimate, paired_difference
from cwcc.analysis.intervals import interval
from cwcc.errors import InputError

ACCURACY = np.random.default_rng(0).uniform(0.6, 1, (3, 2, 6))  # by setting, initial scale and seed


@pytest.fixture
def runs():
    """No decay and two windows, at two initial scales, on six seeds."""
    levels = [None, 0, 5000], [0.5, 1.0], range(6)
    frame = pd.DataFrame(product(*levels), columns=["schedule.start", "model.gamma", "seed"])
    frame["arm"] = frame["schedule.kind"] = ["none"] * 12 + ["window"] * 24
    return frame.assign(status="done", train_acc=1.0, ood_acc=ACCURACY.ravel(), run_id=range(36))


def test_outcomes():
    frame = pd.DataFrame(
        {
            "train_acc": [1, 1, 0.07, 0.0, 1, 1],
            "ood_acc": [0.9, 0.5, 0.06, 0.0, 0.9, 0.7],
            "chance": [1 / 16] * 5 + [0.5],
            "status": ["done", "done", "done", "diverged", "running", "done"],
        }
    )
    expected = ["reasoning", "memorising", "unfitted", "diverged", "unfinished", "memorising"]
    assert classify(frame)["outcome"].tolist() == expected
    moved = classify(frame, Thresholds(reasoning=0.4, fitted=0.05))["outcome"].tolist()
    assert moved == ["reasoning", "reasoning", "memorising", "diverged", "unfinished", "reasoning"]
    with pytest.raises(InputError, match="threshold"):
        Thresholds(reasoning=50)
    with pytest.raises(InputError, match="thresholds"):
        classify(frame, 0.5)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("metric", 3, "metric"),
        ("metric", "status", "metric"),
        ("margin", -1, "margin"),
        ("baseline", "window", "schedule.start"),
        ("baseline", "nothing", "none, window"),
        ("baseline", "schedule.start=7", "schedule.start=7"),
    ],
)
def test_a_bad_argument_is_named(runs, name, value, named):
    with pytest.raises(InputError, match=named):
        paired_difference(runs, **{name: value})


def test_settings_are_never_pooled_unasked(runs):
    table = estimate(pd.concat([runs, runs]), by="arm")
    assert table["seeds"].tolist() == [6] * 6
    assert table["mean"].iloc[-1] == pytest.approx(ACCURACY[2, 1].mean())
    pooled = estimate(runs[runs["arm"] == "window"], across="schedule.start").iloc[0]
    assert (pooled["seeds"], pooled["low"]) == pytest.approx(
        (6, interval(ACCURACY[1:, 0].mean(0), bounds=(0, 1)).low)
    )


@pytest.mark.parametrize(("key", "other"), [("task.seed", "init_seed"), ("batch_seed", "task.seed")])
def test_a_fixed_part_of_the_seed_is_a_setting(key, other):
    grid = pd.DataFrame([{"seed": s, other: s, key: t, "ood_acc": 0.5} for s in range(3) for t in (0, 1)])
    assert estimate(grid)[[key, "seeds"]].values.tolist() == [[0, 3], [1, 3]]
    following = pd.DataFrame({"seed": [5, 6], key: [5, 6], "ood_acc": 0.5})
    assert estimate(pd.concat([grid, following]))["seeds"].tolist() == [2, 3, 3]


@pytest.mark.parametrize(
    ("columns", "seeds"),
    [
        ({"revised": [None, True]}, [1, 1]),
        ({"engine": ["native", "torch"]}, [2]),
        ({"engine": ["native", "torch"], "seed": 0}, [1, 1]),
        ({"metrics.mine.power": [1, 2], "seed": 0, "step": [0, 100]}, [1, 1]),
    ],
)
def test_which_runs_are_repeats(columns, seeds):
    assert estimate(pd.DataFrame({"seed": [0, 1], "ood_acc": 0.5} | columns))["seeds"].tolist() == seeds


def test_a_diverged_run_gets_the_worst_score_and_an_unfinished_one_none(runs):
    runs.loc[[34, 35], ["status", "ood_acc"]] = [["diverged", 0.7], ["running", 0.3]]
    row = estimate(runs).iloc[-1]
    assert (row["seeds"], row["diverged"], row["unfinished"]) == (5, 1, 1)
    assert row["mean"] == pytest.approx(ACCURACY[2, 1, :4].sum() / 5)
    share = analysis.share_reasoning(runs).iloc[-1][["seeds", "reasoning", "share", "low"]]
    assert share.tolist() == pytest.approx([5, 4, 0.8, stats.beta.ppf(0.025, 4, 2)])
    assert paired_difference(runs, "none").iloc[-1][["seeds", "unpaired", "diverged"]].tolist() == [5, 1, 1]
    assert estimate(runs.assign(status="diverged"))["mean"].eq(0).all()
    assert "mean" in estimate(runs.iloc[:0])


def test_differences_pair_by_seed_with_the_baseline_of_equal_settings(runs):
    table = paired_difference(runs.sample(frac=1, random_state=0), method="t")
    expected = stats.ttest_1samp((ACCURACY[1:] - ACCURACY[0]).reshape(4, 6), 0, axis=1)
    np.testing.assert_allclose(
        table[["low", "high", "p_value"]].T, [*expected.confidence_interval(), expected.pvalue], 1e-4
    )


def test_a_baseline_may_be_settings_or_a_frame(runs):
    for baseline, scores in [
        ({"schedule.start": 0}, (1, 1)),
        (runs[12:24], (1, 1)),
        ("model.gamma=0.5", (2, 0)),
    ]:
        difference = paired_difference(runs, baseline)["difference"].iloc[-1]
        assert difference == pytest.approx((ACCURACY[2, 1] - ACCURACY[scores]).mean())
    table = analysis.probability_of_improvement(runs[24:], runs[12:24].assign(ood_acc=0.1))
    assert table[["wins", "probability"]].values.tolist() == [[6, 1]] * 2


@pytest.mark.parametrize(
    ("overrides", "matched"),
    [
        ("+experiment=window_scan schedule.start=0 schedule.strength=1e-3,4e-3", "budget"),
        ("+experiment=grokking schedule.strength=1,2", "schedule.strength"),
    ],
)
def test_each_window_meets_the_constant_that_was_matched_to_it(made_up, overrides, matched):
    runs = made_up(f"{overrides} seed=0").query("arm != 'none'")
    scores = runs.pivot(index=matched, columns="arm", values="ood_acc")
    expected = (scores["window"] - scores["constant"]).tolist()
    assert paired_difference(runs, "constant")["difference"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("baseline", ["none", "schedule=none", "plain"])
def test_a_run_with_an_intervention_is_never_the_baseline(made_up, baseline):
    runs = pd.concat(map(made_up, ["schedule=none intervention=none,lr intervention.start=0,40", ""]))
    runs = runs.assign(arm=["plain", "lr", "lr", "decay"], ood_acc=[0, 0.1, 0.2, 0.3])
    assert sorted(paired_difference(runs, baseline).difference) == [0.1, 0.2, 0.3]


def test_a_missing_baseline_is_never_guessed(runs):
    assert paired_difference(runs[6:])["seeds"].tolist() == [0, 6, 0, 6]


def test_spearman_pools_only_what_is_named(runs):
    runs["bridge"] = np.random.default_rng(1).random(36)
    assert len(analysis.spearman(runs, "bridge")) == 6
    row = analysis.spearman(runs, "bridge", across=["schedule", "model"]).iloc[0]
    assert (row["seeds"], row["runs"]) == (6, 36)
    assert row["rho"] == pytest.approx(stats.spearmanr(runs["bridge"], runs["ood_acc"]).statistic)


def curves(grok_at):
    return pd.DataFrame(
        {"run_id": f"r{seed}", "seed": seed, "steps": 1000, "onset": 100, "step": step}
        | {"ood_acc": 0.95 * (step == at), "condensation": step + seed, "bridge": 0.0, "weight_norm_sq": 1.0}
        for seed, at in enumerate(grok_at)
        for step in range(0, 1001, 100)
    )


def test_runs_that_never_grok_rank_last():
    row = analysis.time_to_grok(curves([300, 700, None])).iloc[0]
    assert row[["seeds", "grokked", "never", "median", "since_onset"]].tolist() == [3, 2, 1, 700, 600]
    assert analysis.time_to_grok(curves([300, None, None]))["median"].item() == math.inf


def test_early_diagnostics_and_frames_of_curves():
    frame = curves([300, 700])
    early = analysis.with_early_diagnostics(pd.DataFrame({"run_id": ["r1", "r0"]}), frame)
    assert early["early_condensation"].tolist() == [201, 200]
    with pytest.raises(InputError, match="by='step'"):
        estimate(frame)
    assert estimate(frame, by="step")["seeds"].tolist() == [2] * 11


def test_seeds_needed_gives_the_power_asked_for():
    needed = analysis.seeds_needed(0.1, 0.2).set_index("method")["seeds"]
    assert needed["t"] == 34  # the textbook size of a paired t test at d = 0.5
    samples = np.random.default_rng(0).normal(0.1, 0.2, (300, needed["bounded"])).clip(-1, 1)
    assert np.mean([interval(s, bounds=(-1, 1)).low > 0 for s in samples]) == pytest.approx(0.8, abs=0.08)


def test_paper_values_select_by_the_columns_of_runs():
    values = analysis.paper_values("optimizers").set_index(["optimizer.kind", "arm"])["value"]
    assert values["adamw", "middle"] - values["adamw", "early"] == pytest.approx(0.82)  # section C.3's gap
    assert analysis.paper_values("grokking").empty
