"""Tiny real runs, the same runs trained with no sweep and no store, and sweeps as processes."""

import json
import math
import os
import queue
import shlex
import subprocess
import sys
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
from cwcc.sweep import launch
from cwcc.sweep.events import Event
from cwcc.sweep.sweep import Member, Sweep
from cwcc.sweep.worker import Worker
from cwcc.tasks.anchor import Anchor

SCRIPT = Path(__file__).with_name("sweep_process.py")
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
        return self.spawn([*prefix, sys.executable, SCRIPT, self.root, configs], **options)

    def command(self, words, **options):
        """The real command line, with the settings of `scan`."""
        tiny = "task.keys=4 task.anchors=3 model.dim=16 batch_size=8 eval_every=500 schedule.width=1000"
        return self.spawn(
            [sys.executable, "-m", "cwcc.train", *shlex.split(f"{words} {tiny} output_dir={self.root}")],
            **options,
        )

    def spawn(self, command, env=None, stderr=subprocess.PIPE, **options):
        env = os.environ | {"LAB": str(self.root)} | (env or {})
        return subprocess.Popen(command, env=env, stderr=stderr, text=True, start_new_session=True, **options)

    @staticmethod
    def finish(process):
        _, printed = process.communicate(timeout=240)
        assert "Traceback" not in printed
        return process.returncode, printed

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return value

    def runs(self, status=None):
        return {run.run_id: run for run in Store(self.root).runs() if status in (None, run.status)}

    def credited(self):
        return sum(run.steps_trained for run in self.runs().values())

    def files(self, pattern="**/*"):
        return {path: path.read_bytes() for path in self.root.glob(pattern) if path.is_file()}

    def processes(self):
        """All that descend from what `spawn` started. A zombie has no environment."""
        found = psutil.process_iter(["environ"])
        return [process for process in found if (process.info["environ"] or {}).get("LAB") == str(self.root)]

    def freeze_a_worker(self):
        """(worker, run id) for a worker that is stopped in the middle of a run."""

        def attempt():
            for run_id in self.runs("running"):
                with suppress(OSError, ValueError, psutil.Error):
                    worker = psutil.Process(json.loads((self.root / ".locks" / run_id).read_text())["pid"])
                    worker.suspend()
                    time.sleep(0.05)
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
    for process in lab.processes():  # what a failed test left
        with suppress(psutil.Error):
            process.kill()


@pytest.fixture
def inline(monkeypatch):
    """One real worker in this process, for tests of what is trained and not of who trains it."""

    class Inline:
        over = property(lambda self: self.events.empty())

        def __init__(self, the_launch, launcher, jobs):
            self.events = queue.SimpleQueue()
            monkeypatch.setattr(Event, "send", lambda event: self.events.put(event))
            Worker(the_launch, 0, lambda: False).work()

        def stop(self, force):
            pass

    monkeypatch.setattr(launch, "Round", Inline)
