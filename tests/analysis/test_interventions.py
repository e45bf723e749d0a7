"""Interventions, the optimizer's further settings and custom metrics, in frames, tables and figures."""

from dataclasses import replace

import numpy as np
import pytest

from cwcc import analysis
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.overview import training_overview
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import Found, each_once
from cwcc.analysis.summary import headline, readable
from cwcc.spec import SGD, RunSpec
from cwcc.spec.interventions import Freeze, ScaleRate
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Run

PLAIN = RunSpec(steps=100, schedule=NoDecay())
SCAN = [replace(PLAIN, intervention=ScaleRate(start, 20)) for start in (0, 40)]
SHARPNESS = {"metrics": {"sharpness": {"_target_": "mine.sharpness"}}}


@pytest.fixture(autouse=True)
def _no_windows():
    with offscreen():
        yield


def found(spec, accuracy=0.5, changes=None, **metrics):
    config, scores = spec.to_dict() | (changes or {}), {"train_acc": 1.0, "ood_acc": accuracy, **metrics}
    return Found(None, Run(f"{spec.run_id}{changes}", "done", config, 2, spec.steps, scores, [], 0.0))


def frame(*specs):
    """The runs score 0.1, 0.2 and so on."""
    return runs_frame([found(spec, (index + 1) / 10) for index, spec in enumerate(specs)])


def ticks(figure):
    return [label.get_text().replace("\n", " ") for label in figure.axes[0].get_xticklabels()]


def test_a_scan_of_an_intervention_is_drawn_like_a_scan_of_decay():
    runs = frame(PLAIN, *SCAN)
    figure = analysis.auto_figure(runs)
    assert ticks(figure) == ["no intervention", "0", "40"]
    assert figure.axes[0].get_xlabel() == "Step at which scaled lr begins"
    assert [0.2, 0.3] in [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert readable(analysis.summary_table(runs))["intervention onset"].tolist() == ["–", "0", "40"]
    assert headline(runs).endswith("against 0.10 for the baseline (no intervention).")


@pytest.mark.parametrize("baseline", ["none", {"schedule.kind": "none"}, {"arm": "plain"}])
def test_a_run_with_an_intervention_is_never_the_baseline(baseline):
    runs = frame(PLAIN, *SCAN, replace(PLAIN, schedule=Window(0, 20))).assign(
        arm=["plain", "lr", "lr", "decay"]
    )
    assert sorted(analysis.paired_difference(runs, baseline)["difference"]) == pytest.approx([0.1, 0.2, 0.3])


def test_an_intervention_beside_a_scan_of_decay_is_named():
    windows = [replace(PLAIN, schedule=Window(start, 20)) for start in (0, 40)]
    assert ticks(analysis.auto_figure(frame(SCAN[0], *windows))) == ["no decay scaled lr", "0", "40"]
    both = analysis.auto_figure(frame(PLAIN, *SCAN, *windows))
    np.testing.assert_allclose(
        both.axes[0].collections[0].get_array().reshape(2, 2), [[0.2, 0.3], [0.4, 0.5]]
    )


def test_an_axis_that_two_interventions_share_names_neither():
    frozen = [replace(PLAIN, intervention=Freeze(start, 20)) for start in (0, 40)]
    figure = analysis.auto_figure(frame(PLAIN, *SCAN, *frozen))
    assert figure.axes[0].get_xlabel() == "Step at which the intervention begins"


def test_curves_shade_both_windows_and_show_a_custom_metric():
    spec = replace(PLAIN, schedule=Window(10, 50), intervention=Freeze(30, 20))
    run = runs_frame([found(spec, changes=SHARPNESS, sharpness=7.0)])
    curves = run.loc[[0, 0, 0]].assign(step=[0, 50, 100], sharpness=[3.0, np.nan, 7.0])
    accuracy, sharpness = training_overview(curves).axes
    assert [(each.get_x(), each.get_width()) for each in accuracy.patches] == [(10, 50), (30, 20)]
    assert sharpness.lines[-1].get_xydata().tolist() == [[0, 3], [100, 7]]
    assert readable(analysis.summary_table(run))["sharpness"].tolist() == [7.0]


@pytest.mark.parametrize(
    ("other", "baseline", "labels"),
    [
        ({"batch_size": "full"}, {"batch_size": 128}, ["128", "full"]),
        (
            {"optimizer": SGD(lr_schedule="cosine")},
            {"optimizer.lr_schedule": "constant"},
            ["constant", "cosine"],
        ),
        ({"optimizer": SGD(clip=1.0)}, {"optimizer.clip": None}, ["no clipping", "1"]),
    ],
)
def test_the_settings_of_training_are_drawn_and_compared(other, baseline, labels):
    first = replace(PLAIN, optimizer=SGD())
    runs = frame(first, replace(first, **other))
    assert ticks(analysis.auto_figure(runs)) == labels
    assert analysis.paired_difference(runs, baseline)["difference"].tolist() == pytest.approx([0.1])


def test_an_old_run_lines_up_with_new_ones_and_a_measured_copy_counts_once():
    old = found(PLAIN)
    del old.run.config["intervention"], old.run.config["metrics"]
    for key in ("lr_schedule", "lr_steps", "clip", "weight_decay"):
        del old.run.config["optimizer"][key]
    new = found(replace(PLAIN, seed=1))
    assert analysis.estimate(runs_frame([old, new]))["seeds"].tolist() == [2]
    measured = found(PLAIN, changes=SHARPNESS, sharpness=7.0)
    kept, _ = each_once([old, new, measured])
    assert [each.run for each in kept] == [measured.run, new.run]
    assert analysis.estimate(runs_frame(kept))["seeds"].tolist() == [2]


def test_background_decay_is_not_called_no_decay():
    decayed = replace(PLAIN, optimizer=SGD(weight_decay=0.1))
    runs = frame(decayed, *(replace(decayed, schedule=Window(start, 20)) for start in (0, 40)))
    assert ticks(analysis.auto_figure(runs))[0] == "background decay = 0.1"
    assert "no decay" not in headline(runs)
