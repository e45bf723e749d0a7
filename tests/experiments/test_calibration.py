"""The calibration's table and its rule, on made-up runs."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from experiments import calibrate_readings as calibration
from experiments.calibrate_readings import PAPER, SEEDS


def test_each_distinct_run_is_trained_once_and_a_second_call_continues(tmp_path, monkeypatch):
    trained = []
    monkeypatch.setattr(calibration, "RUNS", tmp_path / "runs.csv")
    monkeypatch.setattr(calibration, "measure", lambda spec: trained.append(spec) or (spec.seed, 0.5))
    with parallel_config("threading"):
        calibration.train(["base", "one_task_seed"])
        calibration.train(["base", "decay_all"])
    rows = pd.read_csv(tmp_path / "runs.csv")
    assert (
        len(rows) == len(rows.drop_duplicates()) == 3 * 12 * 5
        and (rows["condensation"] == rows["seed"]).all()
    )
    assert (
        len(trained) == len(set(trained)) == len(rows) - 5 - 12
    )  # seed 0 of one task, and λ = 0 of all targets


@pytest.mark.parametrize(
    ("gaps", "seeds", "adopted"),
    [((0.1, 1), 12, ["yes"]), ((0.1, 3), 12, ["no"]), ((0.3, 0.2), 12, ["no"]), ((0.1, 1), 11, [])],
)
def test_a_reading_must_be_closer_in_accuracy_and_no_further_in_condensation(gaps, seeds, adopted):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(SEEDS), *PAPER.shape))

    def runs(reading, gaps, seeds):
        rows = [(PAPER + (gaps + noise[seed])).assign(reading=reading, seed=seed) for seed in range(seeds)]
        return pd.concat(rows).rename_axis("strength").reset_index()

    table = calibration.compare(pd.concat([runs("base", (0.2, 1.1), 12), runs("tied_head", gaps, seeds)]))
    assert list(table.get("adopted", []))[2:] == adopted
    for text in table.get("gain in accuracy", [])[2:]:
        assert float(text.split()[0]) == pytest.approx(0.2 - gaps[0], abs=0.01)
