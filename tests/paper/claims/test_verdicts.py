import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cwcc.paper.claims import CLAIMS, judge, rules
from cwcc.paper.values import EXPERIMENTS, VALUES
from cwcc.search.looks import Looks


def verdicts(experiment, table, looks=None):
    claims = [claim for claim in CLAIMS if claim.experiment == experiment]
    return judge({experiment: table}, claims, {experiment: looks}).set_index("claim")


def at(table, start):
    return table["schedule.start"] == start


def test_the_claims_cover_the_paper():
    assert (len(CLAIMS), sum(claim.calibration for claim in CLAIMS)) == (71, 51)
    for finding in ("(i)", "(ii)", "(iii)", "(iv)"):
        assert any(claim.primary and finding in claim.section for claim in CLAIMS)
    assert not any(math.isnan(claim.paper) for claim in CLAIMS if claim.rule.kind != "direction")


def test_the_pooled_spread_is_the_papers():
    stated = [value.sd for values in VALUES.values() for value in values if not math.isnan(value.sd)]
    assert math.sqrt(np.mean(np.square(stated))) == pytest.approx(rules.PAPER_SD, abs=1e-3)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize("real", [True, False])
def test_every_claim_follows_its_effect(made_up, experiment, real):
    found = verdicts(experiment, made_up(experiment, 100, real))["verdict"]
    expected = dict.fromkeys(found.index, "reproduced" if real else "not reproduced")
    if experiment == "window_scan":  # the paper's two values for the late window cannot both hold
        expected["E2a.late_level_introduction"] = "not reproduced" if real else "reproduced"
    assert found.to_dict() == expected


@pytest.mark.parametrize("experiment", ["condensation", "grokking", "gamma_scan", "scan_jump"])
@pytest.mark.parametrize(
    ("seeds", "change", "cause"),
    [
        (1, {}, "one seed"),
        (12, {"train_acc": 0.3}, "fitted"),
        (12, {"status": "diverged"}, "diverged"),
        (12, {"status": "failed"}, "failed"),
    ],
)
def test_some_runs_decide_nothing(made_up, experiment, seeds, change, cause):
    found = verdicts(experiment, made_up(experiment, seeds).assign(**change))
    assert set(found["verdict"]) <= {"", "inconclusive"}
    assert found["note"].str.contains(cause).all()


def test_an_effect_of_the_wrong_size_keeps_its_direction(made_up):
    table = made_up("budget")
    table.loc[table["arm"].str.startswith("early"), "ood_acc"] += 0.4
    found = verdicts("budget", table)["verdict"]
    assert found["E2b.middle_beats_early"] == "reproduced"
    assert found["E2b.wide_ratio"] == found["E2b.narrow_ratio"] == "not reproduced"


@pytest.mark.parametrize(
    ("early", "verdict"),
    [
        ([0.15] * 4, "reproduced"),
        ([0.0, 0.9] * 2, "inconclusive"),  # a difference that is not significant is no equivalence
        ([0.95, 0.15, 0.15, 0.15], "inconclusive"),  # the median is 0, but the mean is 0.2
    ],
)
def test_an_equivalence_must_hold_for_the_median_and_the_mean(made_up, early, verdict):
    table = made_up("window_scan", 48).assign(ood_acc=0.15)
    table.loc[at(table, 0), "ood_acc"] = early * 12
    assert verdicts("window_scan", table).loc["E2a.early_matches_none", "verdict"] == verdict


def test_a_window_does_not_match_constant_decay_where_neither_does_anything(made_up):
    table = made_up("window_scan", 48).assign(ood_acc=0.15)
    row = verdicts("window_scan", table).loc["E2a.window_matches_constant"]
    assert (row["low"], row["high"], row["verdict"]) == (0, 0, "not reproduced")
    assert "E2a.window_beats_none" in row["note"]


def test_a_primary_claim_needs_more_evidence(made_up):
    table = made_up("onset_fine")
    table.loc[at(table, 100) & (table["seed"] < 2), "ood_acc"] = 0.05
    table.loc[at(table, 400) & table["seed"].isin([2, 3]), "ood_acc"] = 0.05
    found = verdicts("onset_fine", table)  # each effect shows in 10 seeds of 12
    assert 0.05 / 6 < stats.binomtest(10, 12).pvalue < 0.05
    assert found.loc["E7.100_beats_0", "verdict"] == "inconclusive"
    assert found.loc["E7.400_beats_100", "verdict"] == "reproduced"


def test_a_missing_arm_is_named_and_two_settings_are_never_pooled(made_up):
    table = made_up("window_scan")
    notes = verdicts("window_scan", pd.concat([table[~at(table, 7500)], table[at(table, 0)]]))["note"]
    assert notes["E2a.every_middle_window_helps"] == "no run has schedule.start=7500"
    assert "several runs" in notes["E2a.early_level"]


def test_a_diverged_run_counts_at_chance_and_an_unfinished_one_is_left_out(made_up):
    table = made_up("window_scan", 4).assign(ood_acc=0.9)
    table.loc[at(table, 5000) & (table["seed"] == 0), ["status", "ood_acc"]] = "diverged", math.nan
    table.loc[at(table, 5000) & (table["seed"] == 1), "status"] = "interrupted"
    row = verdicts("window_scan", table).loc["E2a.middle_level"]
    assert (row["seeds"], row["ours"]) == (3, pytest.approx((1 / 16 + 1.8) / 3))
    assert "1 of 4 runs diverged" in row["note"]
    assert "1 of 4 runs failed or did not finish" in row["note"]


def test_a_shorter_version_is_judged_by_shares(made_up):
    table = made_up("window_scan")
    short = table.assign(steps=2000, **{"schedule.start": table["schedule.start"] / 10})
    assert verdicts("window_scan", short).equals(verdicts("window_scan", table))


def test_grokking_is_compared_at_the_best_constant_strength(made_up):
    table = made_up("grokking", 3)
    table.loc[table["schedule.strength"] == 0.3, "grok_step"] = [500] * 3 + [math.inf] * 3
    row = verdicts("grokking", table).loc["E4.delay"]
    assert row["ours"] == pytest.approx(20_000 / 500)
    assert "λ=0.3" in row["note"]
    assert "3 window runs never grokked" in row["note"]


def test_a_look_has_half_the_error_rate_and_a_settled_claim_stays(made_up):
    table = made_up("onset_fine", 24)

    def seen(seeds, looks=(12, 24)):
        row = verdicts("onset_fine", table[table["seed"] < seeds], looks and Looks(looks)).loc[
            "E7.400_beats_100"
        ]
        return f"{row.verdict} on {row.seeds} at {row.confidence}: {row.why_open}"

    table.loc[at(table, 400) & (table["seed"] >= 12), "ood_acc"] = 0.05
    assert seen(24) == "reproduced on 12 at 0.975: "
    assert seen(11) == "inconclusive on 11 at 0.975: it waits for its look at 12 seeds"
    table.loc[at(table, 400) & (table["seed"] < 2), "ood_acc"] = 0.05  # 10 seeds of 12 give p = 0.039
    assert seen(12, None) == "reproduced on 12 at 0.95: "
    assert seen(20) == "inconclusive on 12 at 0.975: it waits for its look at 24 seeds"
    assert seen(24).endswith("edge of its margin")


def test_ties_are_named_as_the_reason(made_up):
    found = verdicts("gamma_scan", made_up("gamma_scan").assign(ood_acc=0.9), Looks((12,)))
    assert found.loc["E5.larger_gamma_opens_earlier", "why_open"].endswith("because of ties")
