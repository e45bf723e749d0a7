import shutil
from functools import cache

import numpy as np
import pytest

from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.load import METRICS, metrics_frame, runs_frame
from cwcc.analysis.selection import Found
from cwcc.config.request import read_request
from cwcc.store import Manifest, Run, Store
from cwcc.store.writer import RunWriter
from cwcc.sweep.launch import run_sweeps

TINY = "-m steps=80 eval_every=16 batch_size=16 model.dim=16"


@pytest.fixture(autouse=True)
def _no_windows():
    with offscreen():
        yield


@pytest.fixture(scope="session")
def train():
    def run(directory, overrides):
        run_sweeps(read_request(f"{TINY} {overrides}".split()).sweeps, directory)

    return run


@pytest.fixture(scope="session")
def outputs(tmp_path_factory, train):
    """Real runs, for reading only: a window scan, and a sweep of learning rates in which one diverges."""
    root = tmp_path_factory.mktemp("real") / "outputs"
    train(root, "+experiment=window_scan seed=0,1 schedule.start=0,20,40")
    train(root, "seed=0,1 schedule=none optimizer=sgd optimizer.lr=0.1,1e20")
    return root


@pytest.fixture
def copy(outputs, tmp_path):
    return shutil.copytree(outputs, tmp_path / "copy")


@pytest.fixture(scope="session")
def made_up_sweep(tmp_path_factory):
    """The manifest and members of any command line, with seeded noise for metrics and no training."""

    read = cache(lambda overrides: read_request(["-m", *overrides.split()]))

    def make(overrides, status="done", curves=False):
        (sweep,) = read(overrides).sweeps
        store, random, found = Store(tmp_path_factory.mktemp("made_up")), np.random.default_rng(0), []
        for member in sweep.members:
            spec = member.spec
            steps = range(0, spec.steps + 1, spec.steps // 5)
            rows = {step: {name: random.random() for name in METRICS[1:]} for step in steps}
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

    def frames(overrides="", status="done", curves=False):
        _, found = made_up_sweep(overrides, status, curves)
        return metrics_frame(found) if curves else runs_frame(found)

    return frames


@pytest.fixture(scope="session")
def condensation_curves(made_up):
    return made_up("+experiment=condensation seed=0,1", curves=True)
