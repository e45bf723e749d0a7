"""Interventions, the optimizer's further settings and custom metrics, in frames, tables and figures."""

from dataclasses import replace

import numpy as np
import pytest

from cwcc import analysis
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.overview import training_overview
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import Found, each_once
from cwcc.analysis.summary import readable
from cwcc.spec import SGD, RunSpec
from cwcc.spec.interventions import Freeze, ScaleRate
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Run

PLAIN = RunSpec(steps=100, schedule=NoDecay(), optimizer=SGD())
SCAN = [replace(PLAIN, intervention=ScaleRate(start, 20)) for start in (0, 40)]
WINDOWS = [replace(PLAIN, schedule=Window(start, 20)) for start in (0, 40)]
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
    figure = analysis.auto_figure(frame(PLAIN, *SCAN))
    assert ticks(figure) == ["no intervention", "0", "40"]
    assert [0.2, 0.3] in [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert ticks(analysis.auto_figure(frame(SCAN[0], *WINDOWS))) == ["no decay scaled lr", "0", "40"]


@pytest.mark.parametrize("baseline", ["none", "schedule=none", "plain"])
def test_a_run_with_an_intervention_is_never_the_baseline(baseline):
    runs = frame(PLAIN, *SCAN, WINDOWS[0]).assign(arm=["plain", "lr", "lr", "decay"])
    assert sorted(analysis.paired_difference(runs, baseline)["difference"]) == pytest.approx([0.1, 0.2, 0.3])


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
        ({"batch_size": "full"}, "batch_size=128", ["128", "full"]),
        ({"optimizer": SGD(lr_schedule="cosine")}, "optimizer.lr_schedule=constant", ["constant", "cosine"]),
        ({"optimizer": SGD(clip=1.0)}, "optimizer.clip=null", ["no clipping", "1"]),
    ],
)
def test_the_settings_of_training_are_drawn_and_compared(other, baseline, labels):
    runs = frame(PLAIN, replace(PLAIN, **other))
    assert ticks(analysis.auto_figure(runs)) == labels
    assert analysis.paired_difference(runs, baseline)["difference"].tolist() == pytest.approx([0.1])


def test_an_old_run_lines_up_with_new_ones_and_a_measured_copy_counts_once():
    old, new = found(PLAIN), found(replace(PLAIN, seed=1))
    for key in ("intervention", "metrics", "init_seed"):
        del old.run.config[key]
    del old.run.config["optimizer"]["clip"]
    measured = found(PLAIN, changes=SHARPNESS, sharpness=7.0)
    assert each_once([old, new, measured])[0] == [measured, new]
    for runs in ([old, new], [measured, new]):
        assert analysis.estimate(runs_frame(runs))["seeds"].tolist() == [2]


def test_background_decay_is_not_called_no_decay():
    runs = frame(PLAIN, *WINDOWS).assign(**{"optimizer.weight_decay": 0.1})
    assert ticks(analysis.auto_figure(runs))[0] == "background decay = 0.1"
