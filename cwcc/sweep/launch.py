"""Run sweeps: see what the store holds, plan what is missing, and follow the workers until it is trained."""

import os
import queue
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cwcc.errors import InputError
from cwcc.store import Run, Store
from cwcc.store.files import write_json
from cwcc.store.launches import Launch, keep_inputs, make_outputs, open_launch, writable
from cwcc.store.manifests import remember_command, write_manifest
from cwcc.sweep.events import Event
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.jobs.round import Round
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.progress import Progress
from cwcc.sweep.signals import caught
from cwcc.sweep.sweep import Sweep, specs_of
from cwcc.sweep.text import count, one_line

CHECKPOINT_SECONDS = 20.0
_IDLE_ROUNDS = 3  # rounds of jobs in a row that advance no run

OnRun = Callable[[Store, Run], None]


@dataclass(frozen=True)
class Outcome:
    """How a call of `run_sweeps` ended."""

    status: int  # 0: every run is done or diverged; 1: some run is not; 130: interrupted
    directories: tuple[Path, ...]  # one for each sweep
    steps_trained: int  # by this call


def run_sweeps(
    sweeps: Sequence[Sweep], output_dir: Path, launcher: Launcher | None = None, on_run: OnRun | None = None
) -> Outcome:
    """Train whatever `output_dir` lacks of `sweeps`, sharing trunks among them all, and say how it ended.

    With no `launcher`, every core of this machine is used. `on_run(store, run)` is called in this thread as
    each run is done, diverges or fails, and for those that finished before this call. If it raises, the user
    gets a warning and the sweep goes on. In the main thread, Ctrl-C checkpoints and returns.
    """
    store, launcher = Store(output_dir), launcher or Launcher()
    found = Inventory(store.root, specs_of(sweeps))
    launcher.prepare(found.unfinished)
    with writable(store.root):  # for a sweep that is finished, none of this writes anything
        make_outputs(store.root)
        commands = {_write_manifest(store.root, sweep): sweep.command for sweep in sweeps}
        keep_inputs(store, found.specs.values())
    progress = Progress(found, commands, sweeps[0].metric.removeprefix("-") if sweeps else "")
    with caught(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        supervisor = _Supervisor(store, launcher, progress, signals, on_run)
        if found.unfinished:
            for directory, command in commands.items():
                remember_command(directory, command)
            supervisor.train(found)
        while supervisor.report_one_run():
            pass
        status = progress.conclude(interrupted=bool(signals))
    if status == 0:
        for directory in commands:
            remember_command(directory, None)
    return Outcome(130 if signals else status, tuple(commands), progress.steps_trained)


def _write_manifest(root: Path, sweep: Sweep) -> Path:
    members = [(member.arm, member.spec) for member in sweep.members]
    labels = sweep.name, sweep.tags, sweep.metric, sweep.margin
    return write_manifest(root, sweep.experiment, sweep.command, members, *labels)


@dataclass
class _Supervisor:
    """The command's side of a sweep: it starts rounds of jobs and reads their events."""

    store: Store
    launcher: Launcher
    progress: Progress
    signals: list[float]
    on_run: OnRun | None

    @property
    def _insisted(self) -> bool:
        """One signal can come twice within a moment: to the process group, and through a wrapper."""
        return bool(self.signals) and self.signals[-1] - self.signals[0] > 0.5

    def train(self, found: Inventory) -> None:
        """Train the plan of `found`. One round is the rule. More follow where jobs are lost or time out."""
        progress, root = self.progress, self.store.root
        jobs = self.launcher.jobs(found)
        for warning in found.warnings:
            progress.say(warning)
        place = count(jobs, "worker") if self.launcher.local else self.launcher.name
        progress.say(
            f"Training {count(len(progress.pending), 'run')} on {place}: "
            f"{found.plan.steps:,} of the nominal {count(found.nominal_steps, 'step')}"
        )
        idle = 0
        while True:
            before = progress.steps_trained, len(progress.pending)
            with open_launch(root) as launch:
                self._write_plan(launch, found)
                self._follow(Round(launch, self.launcher, jobs))
                if launch.deleted:
                    raise InputError(f"output_dir={root} was deleted while the sweep ran; start it again")
            found = Inventory(
                root, {spec.run_id: spec for spec in found.unfinished if spec.run_id in progress.pending}
            )
            for run in found.finished.values():  # by another sweep, or its last event was lost
                progress.handle(Event(run.status, "", run.run_id, run.step))
            idle = idle + 1 if before == (progress.steps_trained, len(progress.pending)) else 0
            if not progress.pending or self.signals or progress.fatal or idle == _IDLE_ROUNDS:
                return
            jobs = self.launcher.jobs(found)

    def report_one_run(self) -> bool:
        """Hand the next run that has ended to `on_run`. Return whether there was one."""
        waiting = self.progress.ended or (None if self.signals else self.progress.ended_earlier)
        if not (self.on_run and waiting) or self._insisted:
            return False
        try:
            if run := self.store.run(waiting.popleft()):
                self.progress.show("")  # it may print, so take the bar away
                self.on_run(self.store, run)
        except Exception as error:
            self.progress.say(f"warning: a logger or callback failed: {one_line(error)}")
        return True

    def _write_plan(self, launch: Launch, found: Inventory) -> None:
        settings = {
            "jobs": list(map(vars, found.plan.jobs)),
            "metric": self.progress.metric,
            "checkpoint_seconds": CHECKPOINT_SECONDS,
            "report_seconds": 0.2 if self.launcher.local else 2.0,  # spare a shared file system
        }
        with writable(self.store.root):
            found.reopen_damaged(launch)
            write_json(launch.plan_path, vars(found.plan) | settings, sync=False)

    def _follow(self, jobs: Round) -> None:
        progress = self.progress
        with caught(signal.SIGTSTP) as suspensions:
            while not jobs.over:
                with suppress(queue.Empty):
                    event = jobs.events.get(timeout=0.05)
                    progress.handle(event)
                    if event.kind == "output" and event.text and self.launcher.settings.get("verbose"):
                        progress.show(event.text + "\n")
                if jobs.events.empty():
                    self.report_one_run()
                if self.signals:
                    progress.say("Stopping at a checkpoint. Ctrl-C again stops at once.")
                if self.signals or progress.fatal or not progress.pending:
                    jobs.stop(force=self._insisted)
                if suspensions:  # Ctrl-Z reaches only this process
                    suspensions.clear()
                    jobs.signal(signal.SIGSTOP)
                    os.kill(os.getpid(), signal.SIGSTOP)
                    jobs.signal(signal.SIGCONT)
                progress.refresh()
