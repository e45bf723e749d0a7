import pandas as pd
import pytest
from scipy import stats

from cwcc.config.request import read_request
from cwcc.paper.claims import CLAIMS, judge
from cwcc.paper.claims.training import ExperimentRuns
from cwcc.search.looks import Looks
from cwcc.search.rounds import settings_frame

LOOKS = Looks((12, 24))


def verdict(name, table, looks=LOOKS):
    (claim,) = [claim for claim in CLAIMS if claim.name == name]
    return judge({claim.experiment: table}, [claim], looks and {claim.experiment: looks}).iloc[0]


def test_a_look_has_half_the_error_rate_and_a_settled_claim_stays(made_up):
    table = made_up("onset_fine", 24)
    later = table["schedule.start"] == 400
    table.loc[later & (table["seed"] >= 12), "ood_acc"] = 0.05
    row = verdict("E7.400_beats_100", table)
    assert (row["verdict"], row["seeds"], row["confidence"]) == ("reproduced", 12, 0.975)

    table.loc[later & (table["seed"] < 2), "ood_acc"] = 0.05
    assert 0.025 < stats.binomtest(10, 12).pvalue < 0.05
    assert verdict("E7.400_beats_100", table.query("seed < 12"), None)["verdict"] == "reproduced"
    row = verdict("E7.400_beats_100", table.query("seed < 20"))
    assert (row["verdict"], row["seeds"]) == ("inconclusive", 12)
    assert row["why_open"] == "it waits for its look at 24 seeds"
    assert "edge of its margin" in verdict("E7.400_beats_100", table)["why_open"]


def test_nothing_is_settled_before_the_first_look(made_up):
    table = made_up("onset_fine", 11)
    assert verdict("E7.400_beats_100", table, None)["verdict"] == "reproduced"
    assert verdict("E7.400_beats_100", table)["verdict"] == "inconclusive"


def test_ties_are_named_as_the_reason(made_up):
    table = made_up("gamma_scan", 24).assign(ood_acc=0.9)
    assert verdict("E5.larger_gamma_opens_earlier", table)["why_open"].endswith("because of ties")


def test_grokking_picks_its_strength_once_and_only_that_gets_more_seeds(tmp_path):
    (sweep,) = read_request(["+experiment=grokking", "seed=range(24)", f"output_dir={tmp_path}"]).sweeps
    runs, every = ExperimentRuns(sweep, LOOKS), settings_frame(sweep)
    every = every.assign(status="done", chance=0.01, ood_acc=every["seed"] % 2, grok_step=2000.0)
    best = every["schedule.strength"] == 0.3
    every.loc[best, "grok_step"] = every["seed"].map(lambda seed: 700.0 if seed < 3 else 9000.0)

    def table(run_ids):
        return every[every["run_id"].isin(run_ids)]

    first = table(runs.next_round(None))
    assert (len(first), set(first["seed"])) == (30, {0, 1, 2})
    held = first
    for count in LOOKS.counts:
        wanted = table(runs.next_round(held))
        assert wanted.equals(every[best & (every["seed"] < count)])
        held = pd.concat([held, wanted]).drop_duplicates("run_id")
        assert len(runs.up_to(count)) == len(held)
    assert not runs.next_round(held)
    assert verdict("E4.both_grok", held)["note"] == "compared at λ=0.3"


@pytest.mark.parametrize(("name", "calibration"), [("E2a.early_level", True), ("E9.none_tokens", False)])
def test_a_claim_on_a_value_that_chose_a_reading_is_marked(name, calibration):
    marked = {claim.name: claim.calibration for claim in CLAIMS}
    assert marked[name] == calibration
    assert all(marked[other] for other in marked if other.startswith(("E2a.", "E3.", "E7.")))
    assert sum(marked.values()) == 51
