"""Tiny real runs, the same runs trained with no sweep and no store, and sweeps as processes."""

import json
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

from cwcc.config.request import read_request
from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Store
from cwcc.store.files import read_json
from cwcc.sweep import launch
from cwcc.sweep.events import Event
from cwcc.sweep.plan import Plan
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
    """The rows, the last scores and the state that a plain loop over `Trainer` gives."""
    trainer, rows = Trainer(spec), {}
    for step in [*range(0, spec.steps, spec.eval_every), spec.steps]:
        trainer.advance(step)
        rows[step] = {"lambda": spec.schedule(step), **trainer.metrics()}
        if not np.isfinite(rows[step]["train_loss"]):
            break
    return rows, rows[step] | trainer.final_scores()["metrics"], trainer.state()


class Lab:
    """One outputs directory, and the processes started on it."""

    alone = staticmethod(_alone)

    def __init__(self, root):
        self.root = root

    @property
    def store(self):
        return Store(self.root)

    def read(self, line):
        """The runs of a command line."""
        (sweep,) = read_request(shlex.split(f"output_dir={self.root} {line}")).sweeps
        return [member.spec for member in sweep.members]

    def only(self, pattern):
        (path,) = self.root.glob(pattern)
        return path

    @staticmethod
    def spec(onset=None, width=10, **changes):
        schedule = NoDecay() if onset is None else Window(onset, width, 4e-3)
        return replace(TINY, **{"schedule": schedule, **changes})

    def scan(self, onsets=(None, 2000, 3000), steps=5000):
        """Long enough to be caught in the act."""
        return [self.spec(onset, 1000, steps=steps, eval_every=500) for onset in onsets]

    @staticmethod
    def sweep(specs, experiment=None):
        return Sweep(experiment, "train these", tuple(Member(None, spec) for spec in specs))

    def run(self, specs, launcher=None, on_run=None):
        return launch.run_sweeps([self.sweep(specs)], self.root, launcher, on_run)

    def expect(self, specs, steps, twin=lambda spec: spec):
        """Train `specs`, which must take `steps` steps and give the results of lone runs."""
        outcome = self.run(specs)
        assert (outcome.status, outcome.steps_trained) == (0, steps)
        self.check(specs, twin)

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
    def finish(process, status, *phrases):
        """Wait for the sweep to end with `status`, having printed `phrases`. Return all that it printed."""
        _, printed = process.communicate(timeout=240)
        assert process.returncode == status and "Traceback" not in printed, printed
        for phrase in phrases:
            assert phrase in printed
        return printed

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return value

    def runs(self, status=None):
        return {run.run_id: run for run in self.store.runs() if status in (None, run.status)}

    def obstruct(self, spec):
        """Make the run fail, until the directory that this returns is removed."""
        obstacle = self.root / "runs" / spec.run_id / "config.yaml"
        obstacle.mkdir(parents=True)
        return obstacle

    def credited(self):
        return sum(run.steps_trained for run in self.runs().values())

    def files(self, pattern="**/*"):
        return {path: path.read_bytes() for path in self.root.glob(pattern) if path.is_file()}

    def processes(self):
        """All that descend from what `spawn` started. A zombie has no environment."""
        found = psutil.process_iter(["environ"])
        return [process for process in found if (process.info["environ"] or {}).get("LAB") == str(self.root)]

    def until_all_end(self):
        self.until(lambda: not self.processes())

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

    def check(self, specs, twin=lambda spec: spec):
        """Every row and every weight is, bit for bit, that of the run's `twin` trained alone."""
        store = self.store
        for spec in specs:
            rows, final, state = _alone(twin(spec))
            run = store.run(spec.run_id)
            assert (run.status, run.step) == (
                "done" if np.isfinite(final["train_loss"]) else "diverged",
                max(rows),
            )
            table = np.loadtxt(store.metrics_path(run.run_id), delimiter=",", skiprows=1, ndmin=2)
            np.testing.assert_equal(table, [[step, *row.values()] for step, row in rows.items()])
            np.testing.assert_equal(
                run.metrics, {name: np.where(np.isinf(value), np.nan, value) for name, value in final.items()}
            )
            (checkpoint,) = store.run_directory(spec.run_id).glob("*.safetensors")
            saved = safetensors.numpy.load_file(checkpoint)
            np.testing.assert_equal({name: saved[name] for name in state}, state)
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
            Worker(the_launch, Plan.from_dict(read_json(the_launch.plan_path)), 0, []).work()

        def stop(self, force):
            pass

    monkeypatch.setattr(launch, "Round", Inline)
