"""A user's own model and task through real sweeps."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from cwcc import cli
from cwcc.analysis import load_metrics, load_model, load_runs
from cwcc.analysis.summary import summary_table
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError

pytestmark = pytest.mark.usefixtures("inline")

ROOT = Path(__file__).parents[2]
NET = """
import os, random, torch
from torch import nn
from parts.gains import gain

if os.environ.get("FORBID_OWN_CODE"):
    raise RuntimeError("own code ran")
NOISE = torch.randn(8)

class Net(nn.Module):
    def __init__(self, vocabulary, positions, dropout=0.3):
        super().__init__()
        self.embed, self.norm = nn.Embedding(vocabulary, 8), nn.BatchNorm1d(8)
        self.sometimes, self.head = nn.Linear(8, 8), nn.Linear(8, vocabulary)
        self.drop, self.scale = nn.Dropout(dropout), nn.Parameter(torch.tensor(1.0))
        self.register_buffer("calls", torch.tensor(0), persistent=False)

    def forward(self, tokens):
        self.calls += 1
        x = self.embed(tokens).cumsum(1) * gain() * self.scale + NOISE / self.calls
        x = self.drop(self.norm(x.mT).mT)
        return self.head(self.sometimes(x) if random.random() < 0.5 else x)
"""
TASK = """
import random

def copy(seed):
    words = [random.sample("abcdefgh", 3) for _ in range(20)]
    return [(word, word[0]) for word in words[:12]], [(word, word[0]) for word in words[12:]]
"""
FILES = {
    "net.py": NET,
    "parts/gains.py": "def gain():\n    from .values import GAIN\n    return GAIN\n",
    "parts/values.py": "GAIN = 1.0\n",
    "words.py": TASK,
    "model/net.yaml": "_target_: net.Net\n",
    "task/copy.yaml": "_target_: words.copy\nseed: ${seed}\n",
}


@pytest.fixture
def mine(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "my" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my" / name).write_text(text)
    return tmp_path / "my"


@pytest.fixture
def specs(mine, lab):
    tiny = "steps=12 eval_every=4 batch_size=8 schedule.start=5 schedule.width=4 schedule.strength=0.1"
    return lambda line: lab.read(f"--config-dir {mine} {tiny} {line}")


def test_forks_with_dropout_and_buffers_are_the_runs_alone(lab, specs):
    runs = specs("model=net task.keys=4 task.anchors=3 schedule.start=5,7 optimizer=adamw,sgd")
    lab.expect(runs, 2 * (12 + 7))
    unwatched, before = Trainer(runs[0]), torch.get_rng_state()
    unwatched.advance(9)
    assert torch.equal(before, torch.get_rng_state())
    model = load_model(lab.root, runs[0].run_id, 9)
    assert (model.calls, model.norm.num_batches_tracked, model.training) == (9, 9, False)
    assert np.array_equal(model.norm.running_mean, unwatched.state()["buffer.norm.running_mean"])
    assert np.array_equal(model.head.weight.detach(), unwatched.state()["head.weight"])


@pytest.mark.extended
def test_an_edit_makes_new_runs_and_never_reaches_the_old(lab, specs, mine):
    (old,) = specs("model=net task=copy")
    (mine / "parts/values.py").write_bytes(b"\xef\xbb\xbfGAIN = 1.0\r\n")
    (mine / "unrelated.py").write_text("x = 1")
    assert specs("model=net task=copy") == [old]
    (mine / "parts/values.py").write_text("GAIN = -1.0\n")
    (new,) = specs("model=net task=copy")
    (mine / "words.py").write_text(f"{TASK}# edited")
    assert len({old.run_id, new.run_id, specs("model=net task=copy")[0].run_id}) == 3
    (mine / "parts/values.py").unlink()
    lab.expect([old, new], 24)
    assert load_runs(lab.root)["train_loss"].nunique() == 2

    stored = lab.root / "code" / f"{old.model.source_digest}.json"
    stored.write_text(stored.read_text().replace("1.0", "2.0"))
    with pytest.raises(InputError, match="missing or damaged"):
        load_model(lab.root, old.run_id)
    assert lab.run([old]).steps_trained == 0
    assert load_model(lab.root, old.run_id).calls == 12


def test_a_task_runs_on_the_native_engine_and_its_seeds_are_repeats(lab, specs):
    runs = specs("task=copy model.dim=16 engine=native seed=0,1")
    assert runs == specs("task=copy model.dim=16 engine=native seed=0,1")
    assert runs[0].task.digest != runs[1].task.digest
    lab.run(runs)
    lab.check(runs)
    assert summary_table(load_runs(lab.root))["seeds"].tolist() == [2]


@pytest.mark.extended
def test_reading_a_directory_runs_none_of_it(lab, specs, monkeypatch):
    runs = specs("model=net,two_layer task=copy model.dim=16")
    lab.run(runs)
    monkeypatch.setenv("FORBID_OWN_CODE", "1")
    assert set(load_metrics(lab.root)["model._target_"].dropna()) == {"net.Net"}
    for command in ("status", "report", "clean"):
        assert cli.main([command, str(lab.root)]) == 0
    with pytest.raises(RuntimeError, match="own code ran"):
        load_model(lab.root, runs[0].run_id)


@pytest.mark.extended
def test_the_how_to(lab):
    (command,) = re.findall(r"```sh\npython (.*)\n", (ROOT / "docs/how-to/own-model.md").read_text())
    words = [sys.executable, *shlex.split(command), f"output_dir={lab.root}"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stdout + done.stderr, done.stdout + done.stderr
    runs = load_runs(lab.root)
    assert (len(runs), runs["steps_trained"].sum()) == (4, 700)
    assert (runs["train_loss"] < load_metrics(lab.root).query("step == 0")["train_loss"].min() / 2).all()


@pytest.mark.extended
def test_find_window_takes_them(lab, mine):
    line = "model=net task=copy steps=16 batch_size=8 seed=0,1 --resolution 4"
    assert cli.main(["find-window", "--config-dir", str(mine), f"output_dir={lab.root}", *line.split()]) == 0
    assert set(load_runs(lab.root)["model._target_"]) == {"net.Net"}
