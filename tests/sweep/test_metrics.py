"""Metrics that only some runs or some rows have."""

import csv
import math

import pytest

from cwcc.engines.metrics import METRICS, custom_metrics
from cwcc.spec import RunSpec
from cwcc.store import Checkpoint
from cwcc.store.checkpoints import read_checkpoint

pytestmark = pytest.mark.usefixtures("inline")


def column(lab, spec, name):
    with lab.store.metrics_path(spec.run_id).open() as file:
        return {
            int(row["step"]): float(row[name])
            for row in csv.DictReader(file)
            if row.get(name, "nan") != "nan"
        }


def add_metric(monkeypatch, name, applies=lambda spec: True):
    """A copy of the training loss, so that the right values are known."""

    def copy(evaluation):
        return {name: METRICS[0](evaluation)["train_loss"]} if applies(evaluation.spec) else {}

    built_in = [metric for metric in METRICS if metric is not custom_metrics]
    monkeypatch.setattr("cwcc.engines.metrics.METRICS", [*built_in, copy])


def test_a_metric_added_later_is_recorded_from_the_fork_or_the_resumption_on(lab, monkeypatch):
    lab.run([lab.spec(), lab.spec(20)])
    add_metric(monkeypatch, "copy")
    forked, longer = lab.spec(20, width=5), lab.spec(steps=50)
    assert lab.run([forked, longer]).steps_trained == 20 + 10
    for spec, steps in ((forked, (20, 30, 40)), (longer, (40, 50))):
        losses = column(lab, spec, "train_loss")
        assert column(lab, spec, "copy") == {step: losses[step] for step in steps}
        assert lab.runs()[spec.run_id].metrics["copy"] == losses[spec.steps]


def test_a_metric_that_a_run_asks_for_has_no_gaps_and_reaches_no_other_run(lab, monkeypatch):
    def asks(spec):
        return spec.steps == 50

    monkeypatch.setattr(RunSpec, "extra_metrics", property(lambda spec: {"key": 20} if asks(spec) else {}))
    add_metric(monkeypatch, "key:copy", asks)
    lab.run([lab.spec(), lab.spec(30)])
    asking = [lab.spec(steps=50), lab.spec(30, steps=50), lab.spec(30, width=5, steps=50)]
    assert lab.run(asking[:2]).steps_trained == 50 + 20  # no stored row has the metric
    assert lab.run([asking[2], lab.spec(30, width=7)]).steps_trained == 20 + 10
    for spec in asking:
        losses = column(lab, spec, "train_loss")
        assert column(lab, spec, "copy") == {step: losses[step] for step in (0, 20, 40, 50)}
    lab.check([lab.spec(30, width=7)])


def test_a_checkpoint_tells_a_missing_value_from_nan(tmp_path):
    rows = {0: {"train_loss": 1.0, "old": 2.0}, 5: {"train_loss": 0.5, "new": math.nan}}
    (tmp_path / "file").write_bytes(Checkpoint("trunk", 5, {}, rows).to_bytes())
    assert repr(read_checkpoint(tmp_path / "file").rows) == repr(rows)
