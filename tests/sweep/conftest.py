"""Tiny real runs, the same runs trained with no sweep and no store, and sweeps as processes."""

import json
import math
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest
import safetensors.numpy

from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Store
from cwcc.store.files import read_json
from cwcc.sweep import launch
from cwcc.sweep.plan import Plan
from cwcc.sweep.sweep import Member, Sweep
from cwcc.sweep.training import WorkerContext
from cwcc.sweep.worker import Worker
from cwcc.tasks.anchor import Anchor

TINY = RunSpec(
    steps=40,
    eval_every=10,
    batch_size=8,
    task=Anchor(4, 3),
    model=ModelSpec(dim=16, causal=False),
    schedule=NoDecay(),
)


@cache
def _alone(spec):
    trainer, rows = Trainer(spec), []
    for step in sorted({*range(0, spec.steps, spec.eval_every), spec.steps}):
        trainer.advance(step)
        metrics = trainer.metrics()
        rows.append([step, spec.schedule(step), *metrics.values()])
        if not math.isfinite(metrics["train_loss"]):
            break
    status = "done" if math.isfinite(metrics["train_loss"]) else "diverged"
    final = [spec.schedule(step), *trainer.final_scores()["metrics"].values()]
    return status, rows, [value if math.isfinite(value) else math.nan for value in final], trainer.state()


class Lab:
    """One outputs directory, and the processes started on it."""

    def __init__(self, root):
        self.root = root
        self.started = []

    @staticmethod
    def spec(onset=None, width=10, **changes):
        schedule = NoDecay() if onset is None else Window(onset, width, 4e-3)
        return replace(TINY, **{"schedule": schedule, **changes})

    def scan(self, onsets=(None, 1000, 2000, 3000), steps=5000):
        """Long enough to be caught in the act."""
        return [self.spec(onset, 1000, steps=steps, eval_every=500) for onset in onsets]

    @staticmethod
    def sweep(specs, experiment=None):
        return Sweep(experiment, "train these", tuple(Member(None, spec) for spec in specs))

    def run(self, specs, launcher=None, on_run=None):
        return launch.run_sweeps([self.sweep(specs)], self.root, launcher, on_run)

    def start(self, specs, prefix=(), **options):
        configs = json.dumps([spec.to_dict() for spec in specs])
        return self.spawn(
            [*prefix, sys.executable, Path(__file__).with_name("sweep_process.py"), self.root, configs],
            **options,
        )

    def command(self, *words, steps=5000, **options):
        """The real command line, with the settings of `scan`."""
        tiny = "task.keys=4 task.anchors=3 model.dim=16 batch_size=8 eval_every=500 schedule.width=1000"
        settings = [*tiny.split(), f"steps={steps}", f"output_dir={self.root}"]
        return self.spawn([sys.executable, "-m", "cwcc.train", *words, *settings], **options)

    def spawn(self, command, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        self.started.append(subprocess.Popen(command, start_new_session=True, **options))
        return self.started[-1]

    @staticmethod
    def finish(process):
        _, printed = process.communicate(timeout=240)
        assert "Traceback" not in printed
        return process.returncode, printed

    @staticmethod
    def until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return value

    def runs(self, status=None):
        return {run.run_id: run for run in Store(self.root).runs() if status in (None, run.status)}

    def processes(self, word=""):
        """Those that name this directory. A zombie has no command line."""
        commands = [
            (process, " ".join(process.info["cmdline"] or ())) for process in psutil.process_iter(["cmdline"])
        ]
        return [process for process, command in commands if str(self.root) in command and word in command]

    def freeze_a_worker(self):
        """(worker, run id) for a worker that is stopped in the middle of a run."""

        def attempt():
            for run_id in self.runs("running"):
                with suppress(OSError, ValueError, psutil.Error):
                    worker = psutil.Process(json.loads((self.root / ".locks" / run_id).read_text())["pid"])
                    worker.suspend()
                    self.until(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED)
                    if run_id in self.runs("running"):
                        return worker, run_id
                    worker.resume()

        return self.until(attempt)

    def check(self, specs):
        """Every row and every weight is, bit for bit, that of a plain loop over `Trainer`."""
        store = Store(self.root)
        for spec in specs:
            status, rows, final, state = _alone(spec)
            run = store.run(spec.run_id)
            assert (run.status, run.step) == (status, rows[-1][0])
            lines = store.read_metrics(run).decode().splitlines()[1:]
            np.testing.assert_array_equal([list(map(float, line.split(","))) for line in lines], rows)
            np.testing.assert_array_equal(list(run.metrics.values()), final)
            (checkpoint,) = store.run_directory(spec.run_id).glob("*.safetensors")
            saved = safetensors.numpy.load_file(checkpoint)
            for name, array in state.items():
                assert np.array_equal(saved[name], array, equal_nan=True), name
        assert store.skipped == []


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "out")
    yield lab
    for process in lab.started:
        process.kill()
    for process in lab.processes():  # workers of ours that a failed test left
        with suppress(psutil.Error):
            process.kill()


@pytest.fixture
def inline(monkeypatch):
    """One real worker in this process, for tests of what is trained and not of who trains it."""

    class Inline:
        def __init__(self, the_launch, size, emit, environment):
            plan = Plan.from_dict(read_json(the_launch.plan_path))
            self.run = Worker(
                WorkerContext(the_launch, plan, launch.CHECKPOINT_SECONDS, emit, threading.Event())
            ).work

        def stop(self, force=False):
            pass

    monkeypatch.setattr(launch, "Pool", Inline)
