import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

from cwcc import analysis
from cwcc.errors import InputError


def simulated(seeds, *, informative=True, first_seed=0):
    """Runs whose true chance of reasoning peaks at a condensation of 30, and has nothing to do with λ."""
    random = np.random.default_rng(first_seed)
    index = pd.MultiIndex.from_product(
        [range(first_seed, first_seed + seeds), [0.5, 0.8, 1.1], [0, 1e-4, 1e-3, 1e-2]],
        names=["seed", "model.gamma", "schedule.strength"],
    )
    runs, count = index.to_frame(index=False), len(index)
    condensation = random.uniform(20, 44, count)
    chance = 1 / (1 + np.exp((condensation - 30) ** 2 / 10 - 2)) if informative else np.full(count, 0.4)
    return runs.assign(
        early_condensation=condensation,
        early_bridge=random.uniform(0.1, 0.4, count),
        early_weight_norm_sq=random.lognormal(6, 1, count),
        chance_of_reasoning=chance,
        train_acc=1.0,
        ood_acc=np.where(random.random(count) < chance, 0.9, 0.1),
    )


def test_it_recovers_a_chance_that_rises_and_falls():
    new = analysis.predict_reasoning(simulated(5, first_seed=500), simulated(200))
    assert (new["probability"] - new["chance_of_reasoning"]).abs().mean() < 0.03
    assert (new["note"] == "").all()


def test_it_reads_nothing_after_a_fifth_of_training_and_no_held_out_score(made_up):
    curves = made_up("seed=range(30)", "steps=100", "eval_every=20", curves=True)
    before = analysis.predict_reasoning(curves, curves)["probability"]
    changed = curves.assign(ood_acc=0.0, ood_loss=9.0)
    changed.loc[changed["step"] > 20, ["condensation", "bridge", "weight_norm_sq"]] = 7.0
    assert before.nunique() == 30
    assert list(analysis.predict_reasoning(changed, curves)["probability"]) == list(before)

    running = curves[curves["step"] <= 20].assign(status="running")
    assert list(analysis.predict_reasoning(running, curves)["probability"]) == list(before)
    too_early = analysis.predict_reasoning(running[running["step"] == 0], curves)
    assert too_early["probability"].isna().all()
    assert too_early["note"].str.contains("a fifth").all()


def test_runs_unlike_those_it_learnt_from_are_noted():
    known = simulated(10).assign(**{"model.dim": 64})
    new = simulated(1).assign(**{"model.dim": [64, 128] * 6, "model.gamma": 0.6})
    notes = analysis.predict_reasoning(new, known)["note"]
    assert list(notes) == ["", "no run it learnt from has this model.dim"] * 6
    own = simulated(1).assign(**{"model._target_": "recurrent.GRU", "model.hidden": 32})
    assert set(analysis.predict_reasoning(own, known)["note"]) == {
        "no run it learnt from has this model._target_"
    }


def test_a_model_with_no_bridge_is_predicted_from_the_rest():
    new = analysis.predict_reasoning(simulated(5, first_seed=500).assign(early_bridge=np.nan), simulated(200))
    assert (new["probability"] - new["chance_of_reasoning"]).abs().mean() < 0.03


def test_runs_with_one_outcome_teach_nothing():
    with pytest.raises(InputError, match="some runs that reason and some that do not"):
        analysis.predict_reasoning(simulated(1), simulated(3).assign(ood_acc=0.9))


@pytest.mark.parametrize("hold_out", [(), "model.gamma"])
def test_a_forecast_never_sees_its_own_seed_or_held_out_setting(hold_out):
    runs = simulated(4)
    mine = (runs["seed"] == 0) & (runs["model.gamma"] == 0.5)
    hidden = (runs["seed"] == 0) | ((runs["model.gamma"] == 0.5) & bool(hold_out))
    forecasters = ["diagnostics", "band", "strength", "base_rate"]

    def forecasts(flipped):
        changed = runs.assign(ood_acc=runs["ood_acc"].mask(flipped, 1 - runs["ood_acc"]))
        return analysis.held_out_forecasts(changed, hold_out).loc[mine, forecasters]

    nothing = pd.Series(False, runs.index)
    pd.testing.assert_frame_equal(forecasts(hidden), forecasts(nothing))
    assert (forecasts(~hidden) != forecasts(nothing)).any().all()


def test_one_seed_cannot_be_held_out():
    with pytest.raises(InputError, match="holding out seed leaves no run"):
        analysis.held_out_forecasts(simulated(1))


@pytest.mark.parametrize("informative", [True, False])
def test_the_diagnostics_win_only_where_they_say_something(informative):
    forecasts = analysis.held_out_forecasts(simulated(30, informative=informative))
    scores = analysis.forecast_scores(forecasts).set_index("forecaster")
    assert (scores.loc["strength", "low"] > 0) == informative
    for name, brier in scores["brier"].items():
        assert brier == pytest.approx(brier_score_loss(forecasts["reasoned"], forecasts[name]))


def test_calibration_counts_every_run_once_and_shows_overconfidence():
    forecasts = pd.DataFrame({"diagnostics": [0.0, 0.1] * 10 + [1.0] * 20, "reasoned": [False, True] * 20})
    low, high = analysis.calibration(forecasts).to_dict("records")
    assert (low["runs"], low["predicted"], low["share"]) == (20, pytest.approx(0.05), 0.5)
    assert (high["from"], high["to"], high["runs"]) == (0.8, 1.0, 20)
    assert high["high"] < high["predicted"]


def test_by_default_it_knows_constant_decay_on_the_anchor_task_and_nothing_else(made_up):
    curves = made_up("schedule=constant,window", "steps=15000", "seed=7", "model.gamma=0.6", curves=True)
    runs = analysis.predict_reasoning(curves).set_index("schedule.kind")
    assert runs["probability"].between(0, 1).all()
    assert runs.loc["constant", "note"] == ""
    assert runs.loc["window", "note"] == "no run it learnt from has this schedule.kind"
