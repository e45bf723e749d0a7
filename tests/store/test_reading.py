"""`format_1/` was written by the first release. Never regenerate it: every later version must read it."""

import math
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from cwcc.engines.trainer import Trainer
from cwcc.spec.schedules import Window
from cwcc.store import Store
from cwcc.store.cleaning import unneeded
from cwcc.store.manifests import portable
from cwcc.store.runs import Auditor

NONE, WINDOW, DIVERGED, FAILED = (
    "3631025214be3650",
    "1f56a258e05e8bb5",
    "05a83d1632ed1490",
    "310c61995cdb6752",
)


@pytest.fixture
def store(tmp_path):
    return Store.open(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "outputs"))


def test_format_1_opens(store):
    (manifest,) = store.manifests()
    assert (manifest.experiment, manifest.run_ids) == ("sample", [NONE, WINDOW, DIVERGED, FAILED])
    assert [member.arm for member in manifest.members] == ["none", "window", "unstable", "broken"]
    runs = store.runs(manifest.run_ids)
    assert [(run.status, run.step, run.steps_trained) for run in runs] == [
        ("done", 20, 20),
        ("done", 20, 10),
        ("diverged", 10, 10),
        ("failed", 20, 20),
    ]
    assert math.isnan(runs[2].metrics["train_loss"])
    assert runs[3].error.startswith("IsADirectoryError")
    for run in runs:
        assert run.spec.run_id == run.run_id
        assert yaml.safe_load((store.run_directory(run.run_id) / "config.yaml").read_text()) == run.config
        assert Auditor(store.root).damage(run) == []
    rows = [line.split(",") for line in store.read_metrics(runs[1]).decode().splitlines()]
    assert [row[:2] for row in rows] == [["step", "lambda"], ["0", "0.0"], ["10", "0.004"], ["20", "0.0"]]
    assert float(rows[-1][2]) == runs[1].metrics["train_loss"]
    assert store.skipped == []


@pytest.mark.extended
def test_its_checkpoints_are_found_and_load(store):
    run = store.run(WINDOW)
    found = [store.nearest_checkpoint(run.spec, step) for step in (9, 10, 19, 20)]
    assert [checkpoint and checkpoint.step for checkpoint in found] == [None, 10, 10, 20]
    assert store.nearest_checkpoint(replace(run.spec, steps=50), 50).step == 20
    assert store.nearest_checkpoint(replace(run.spec, schedule=Window(15)), 20).step == 10
    assert store.nearest_checkpoint(replace(run.spec, schedule=Window(5)), 20) is None

    trainer = Trainer(run.spec)
    trainer.restore(found[1].state, 10)
    trainer.advance(20)
    np.testing.assert_allclose(trainer.metrics()["train_loss"], run.metrics["train_loss"], rtol=1e-4)


def test_unreadable_files_are_named_and_the_rest_is_read(store):
    result = store.run_directory(NONE) / "result.json"
    result.write_text(result.read_text()[:100])
    newer = store.run_directory(DIVERGED) / "result.json"
    newer.write_text(newer.read_text().replace('"format": 1', '"format": 7'))
    shutil.copytree(store.run_directory(WINDOW), store.root / "runs" / "renamed")
    metrics = store.metrics_path(WINDOW)
    metrics.write_text(metrics.read_text().replace("0.004", "0.005"))
    (store.root / "runs" / "notes.txt").write_text("mine")

    assert [run.run_id for run in store.runs()] == [WINDOW, FAILED]
    assert store.read_metrics(store.run(WINDOW)) is None
    expected = [
        (newer, "upgrade cwcc"),
        (result, "cut short"),
        ("renamed", "describe"),
        (metrics, "checksum"),
    ]
    for line, (path, cause) in zip(store.skipped, expected, strict=True):
        assert str(path) in line and cause in line


def test_cleaning_keeps_every_result_and_last_checkpoint(store):
    assert [path.parent.parent.name for path in unneeded(store)] == ["trunks"]


def test_reading_imports_nothing_heavy():
    program = "import sys, cwcc.store; print(*{'torch', 'hydra', 'omegaconf', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("train -m 'seed=range(3)' task.train=data/a.txt", "train -m 'seed=range(3)' task.train=data/a.txt"),
        ("train output_dir=/a/b ++output_dir=c seed=1", "train seed=1"),
        (
            "train --config-dir {here}/ 'task.train={here}/my a.txt,{here}/my a.txt'",
            "train --config-dir data 'task.train=my a.txt,my a.txt'",
        ),
        ("train a={here}/data b={here}", "train a=data/data b=data"),
        ("train hydra/launcher=ray task.separator=/ a=/x/y/ b=c/", None),
    ],
)
def test_a_manifest_command_has_no_absolute_path(tmp_path, typed, kept):
    (tmp_path / "data" / "data").mkdir(parents=True)
    (tmp_path / "data" / "my a.txt").touch()
    assert portable(typed.format(here=tmp_path / "data")) == (kept or typed)
