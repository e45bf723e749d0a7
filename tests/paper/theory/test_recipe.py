import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis.columns import config_columns
from cwcc.paper.theory.measured import measured_window
from cwcc.paper.theory.recipe import readings, recipe_window
from cwcc.paper.theory.tables import measured_text
from cwcc.spec import SGD, ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay, Window
from cwcc.spec.weights import initial_weights
from cwcc.tasks.anchor import Anchor

SPEC = RunSpec()


def test_the_recipe_reads_the_runs_own_embeddings():
    spec = RunSpec(seed=3, model=ModelSpec(dim=32, gamma=0.5))
    keys = initial_weights(spec.model, spec.task.build(), 3)["token.weight"][:16].astype(float)
    sigma = np.linalg.svd(keys / np.linalg.norm(keys, axis=1)[:, None], compute_uv=False)[-1] ** 2
    first = readings(spec, 0.1)[0]
    assert first.t1 == pytest.approx(math.log(10) / sigma / 3e-3)
    assert first.t2 == pytest.approx(first.t1 * 32 / 0.5**2)


@pytest.mark.parametrize(
    ("t1", "t2", "window"),
    [
        (100.2, 1100.4, Window(100, 1000, 0.02)),
        (10_000, 1e9, Window(10_000, 10_000, 0.002)),
        (20_000, 1e9, None),
        (500, 400, None),
    ],
)
def test_the_window_ends_with_the_run_and_keeps_the_budget(t1, t2, window):
    assert recipe_window(SPEC, readings(SPEC, 0.25)[0]._replace(t1=t1, t2=t2)) == window


def runs(accuracies, spec=SPEC, status="done", width=5000):
    """Three seeds for each onset, where None is no decay."""
    rows = []
    for onset, values in accuracies.items():
        schedule = NoDecay() if onset is None else Window(onset, width)
        for seed, value in enumerate(values):
            config = replace(spec, seed=seed, task=Anchor(seed=seed), schedule=schedule).to_dict()
            rows.append(config_columns(config) | {"status": status, "train_acc": 1.0, "ood_acc": value})
    return pd.DataFrame(rows)


LOW, HIGH = (0.1, 0.2, 0.9), (0.9, 0.9, 0.2)


def test_the_measured_window_is_bracketed_by_the_onsets_tried():
    scan = runs({None: LOW, 0: LOW, 100: LOW, 400: HIGH, 9000: HIGH, 15_000: LOW})
    others = [
        runs({0: HIGH, 50: HIGH}, width=2000),
        runs({0: HIGH, 60: HIGH}, RunSpec(model=ModelSpec(gamma=0.5))),
        runs({0: HIGH, 70: HIGH}, RunSpec(optimizer=SGD())),
        runs({80: HIGH}, status="running"),
    ]
    measured = measured_window(pd.concat([*others, scan], ignore_index=True), SPEC)
    assert (measured.opens, measured.closes, measured.needs_decay) == ((100, 400), (9000, 15_000), True)
    assert "between onsets 100 and 400" in measured_text(measured, readings(SPEC, 0.25)[0])


@pytest.mark.parametrize(
    ("accuracies", "said"),
    [
        ({0: LOW, 400: LOW}, "No onset works"),
        ({0: HIGH, 400: HIGH}, "not by onset 400, the last tried"),
        ({None: HIGH, 0: HIGH, 400: HIGH}, "without decay too"),
    ],
)
def test_a_scan_without_an_edge_says_so(accuracies, said):
    assert said in measured_text(measured_window(runs(accuracies), SPEC), readings(SPEC, 0.25)[0])


@pytest.mark.parametrize(
    "frame", [runs({None: LOW}), runs({400: HIGH}), runs({0: LOW, 400: HIGH}, RunSpec(steps=1000))]
)
def test_other_runs_are_no_scan_of_this_config(frame):
    assert measured_window(frame, SPEC) is None
