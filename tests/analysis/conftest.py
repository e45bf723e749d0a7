import shutil

import numpy as np
import pytest

from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.selection import Found
from cwcc.config.request import read_request
from cwcc.store import Manifest, Run, Store
from cwcc.store.writer import RunWriter
from cwcc.sweep.launch import run_sweeps

TINY = ["-m", "steps=80", "eval_every=16", "batch_size=16", "model.dim=16"]


@pytest.fixture(scope="session")
def train():
    def run(directory, *overrides):
        return run_sweeps(read_request([*TINY, *overrides]).sweeps, directory).directories[0]

    return run


@pytest.fixture(scope="session")
def outputs(tmp_path_factory, train):
    """Real runs, for reading only: a window scan, and a sweep of learning rates in which one diverges."""
    root = tmp_path_factory.mktemp("real") / "outputs"
    train(root, "+experiment=window_scan", "seed=0,1", "schedule.start=0,20,40")
    train(root, "seed=0,1", "schedule=none", "optimizer=sgd", "optimizer.lr=0.1,1e20")
    return root


@pytest.fixture
def copy(outputs, tmp_path):
    return shutil.copytree(outputs, tmp_path / "copy")


@pytest.fixture(scope="session")
def made_up_sweep(tmp_path_factory):
    """The manifest and members of any command line, with seeded noise for metrics and no training."""

    def make(*overrides, status="done", curves=False):
        (sweep,) = read_request(["-m", *overrides]).sweeps
        store, random, found = Store(tmp_path_factory.mktemp("made_up")), np.random.default_rng(0), []
        names = ["train_loss", "train_acc", "ood_loss", "ood_acc", "condensation", "bridge", "weight_norm_sq"]
        for member in sweep.members:
            spec = member.spec
            columns = [*names, "ood_token_acc"] if spec.task.kind == "scan" else names
            steps = range(0, spec.steps + 1, spec.steps // 5)
            rows = {step: dict(zip(columns, random.random(len(columns)), strict=True)) for step in steps}
            if curves:
                writer = RunWriter(store.root, spec)
                writer.begin(0)
                writer.save(spec.steps, {}, rows)
            run = Run(spec.run_id, status, spec.to_dict(), 1, spec.steps, rows[spec.steps], [], 0.0, 1 / 16)
            found.append(Found(store, run, sweep.experiment, member.arm))
        return Manifest("made_up", sweep.experiment, sweep.command, "", ()), found

    return make


@pytest.fixture(scope="session")
def made_up(made_up_sweep):
    """The runs, or the curves, of `made_up_sweep`."""

    def frames(*overrides, status="done", curves=False):
        _, found = made_up_sweep(*overrides, status=status, curves=curves)
        return metrics_frame(found) if curves else runs_frame(found)

    return frames
