"""Run sweeps: see what the store holds, plan what is missing, and follow the workers until it is trained."""

import queue
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cwcc.engines.selection import require_engines
from cwcc.errors import InputError
from cwcc.store import Run, Store
from cwcc.store.files import Unreadable, write_json
from cwcc.store.launches import Launch, keep_datasets, keep_sources, make_outputs, open_launch, writable
from cwcc.store.manifests import remember_command, write_manifest
from cwcc.store.runs import Auditor, read_run
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import STOPPED, Event
from cwcc.sweep.inventory import Inventory, take_inventory
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.pool import Pool
from cwcc.sweep.progress import Progress
from cwcc.sweep.queue import damage_notice
from cwcc.sweep.signals import counted
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import count
from cwcc.sweep.upgrades import upgrade_notices

CHECKPOINT_SECONDS = 20.0
_IDLE_ROUNDS = 3  # rounds of workers in a row that advance no run

OnRun = Callable[[Store, Run], None]


@dataclass(frozen=True)
class Outcome:
    """How a call of `run_sweeps` ended."""

    status: int  # 0: every run is done or diverged; 1: some run is not; 130: interrupted
    directories: tuple[Path, ...]  # one for each sweep
    steps_trained: int  # by this call


class Workers(Protocol):
    """One round of workers: a `Pool` on this machine, or a `Batch` of cluster jobs."""

    def run(self) -> None:
        """Work until no run is left or `stop` has taken effect."""

    def stop(self, *, force: bool = False) -> None:
        """Tell the workers to checkpoint and exit or, with `force`, kill them."""


def run_sweeps(
    sweeps: Sequence[Sweep], output_dir: Path, launcher: Launcher | None = None, on_run: OnRun | None = None
) -> Outcome:
    """Train whatever `output_dir` lacks of `sweeps`, sharing trunks among them all, and say how it ended.

    With no `launcher`, every core of this machine is used. `on_run(store, run)` is called in this thread for
    each run that is done, diverged or failed, including those that finished before this call. If it raises,
    the user gets a warning and the sweep goes on. In the main thread, Ctrl-C checkpoints and returns.
    """
    store, launcher = Store(output_dir), launcher or Launcher()
    found = take_inventory(sweeps, store)
    if launcher.local:
        require_engines(found.unfinished)
    elif found.unfinished:
        from cwcc.sweep.cluster.batch import prepare_cluster

        prepare_cluster(launcher, found.unfinished)
    with writable(store.root):  # for a sweep that is finished, none of this writes anything
        make_outputs(store.root)
        directories = tuple(_write_manifest(store.root, sweep) for sweep in sweeps)
        keep_datasets(store, list(found.specs.values()))
        keep_sources(store, list(found.specs.values()))
    with (
        counted(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
        Progress(store.root, directories, found) as progress,
    ):
        for notice in upgrade_notices(sweeps, store):
            progress.say(notice)
        for damage in found.damage.values():
            progress.handle(damage_notice(store.root, damage))
        supervisor = _Supervisor(store, launcher, found, progress, signals, on_run)
        if found.unfinished:
            for sweep, directory in zip(sweeps, directories, strict=True):
                remember_command(directory, sweep.command)
            with open_launch(store.root) as launch:
                supervisor.train(launch)
        while supervisor.report_one_run():
            pass
        status = progress.conclude([sweep.command for sweep in sweeps], interrupted=bool(signals))
    for directory in directories if status == 0 else ():
        remember_command(directory, None)
    return Outcome(STOPPED if signals else status, directories, progress.steps_trained)


def _write_manifest(root: Path, sweep: Sweep) -> Path:
    members = [(member.arm, member.spec) for member in sweep.members]
    labels = sweep.name, sweep.tags, sweep.metric, sweep.margin
    return write_manifest(root, sweep.experiment, sweep.command, members, *labels)


@dataclass
class _Supervisor:
    """The launching process's side of a sweep: it starts rounds of workers and reads their events."""

    store: Store
    launcher: Launcher
    found: Inventory
    progress: Progress
    signals: list[int]
    on_run: OnRun | None

    def train(self, launch: Launch) -> None:
        found, progress = self.found, self.progress
        with writable(self.store.root):
            for run_id in found.damaged_runs:
                self._reopen(launch, run_id)
            write_json(launch.plan_path, found.plan.to_dict() | {"checkpoint_seconds": CHECKPOINT_SECONDS})
        place = count(self._pool_size(), "worker") if self.launcher.local else self.launcher.name
        earlier = f" ({len(found.finished):,} more finished earlier)" if found.finished else ""
        progress.say(
            f"Training {count(len(found.plan.jobs), 'run')}{earlier} on {place}: "
            f"{found.plan.steps:,} of the nominal {count(found.nominal_steps, 'step')}"
        )
        idle = 0
        # One round is the rule. More follow where a cluster pre-empted its jobs or their time ran out.
        while progress.pending and not self.signals and not progress.fatal and idle < _IDLE_ROUNDS:
            before = progress.steps_trained, len(progress.pending)
            try:
                self._follow_round(launch)
            except OSError as error:
                if not launch.deleted:
                    progress.handle(Event("fatal", text=f"workers cannot be started: {error}"))
            if launch.deleted:
                raise InputError(
                    f"output_dir={self.store.root} was deleted while the sweep ran; start it again"
                )
            self._catch_up(launch)
            idle = idle + 1 if before == (progress.steps_trained, len(progress.pending)) else 0

    def report_one_run(self) -> bool:
        """Hand the next run that has ended to `on_run`. Return whether there was one."""
        if self.on_run is None or self.signals or not self.progress.ended:
            return False
        try:
            if run := self.store.run(self.progress.ended.popleft()):
                self.on_run(self.store, run)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            self.progress.handle(Event("notice", text=f"warning: a logger or callback failed: {cause}"))
        return True

    def _pool_size(self) -> int:
        return min(self.launcher.workers(self.found.unfinished), len(self.progress.pending))

    def _reopen(self, launch: Launch, run_id: str) -> None:
        if (lock := launch.lock(run_id)) is None:
            return
        with lock:
            with suppress(Unreadable):  # another sweep may have mended it since the inventory
                if (run := read_run(launch.root, run_id)) and not Auditor(launch.root).damage(run):
                    return
            RunWriter(launch.root, self.found.specs[run_id]).reopen()

    def _follow_round(self, launch: Launch) -> None:
        progress, signals, events = self.progress, self.signals, queue.SimpleQueue[Event]()
        workers: Workers
        if self.launcher.local:
            workers = Pool(launch, self._pool_size(), events.put, self.launcher.environment)
        else:
            from cwcc.sweep.cluster.batch import Batch

            workers = Batch(launch, self.launcher, self.found, progress.pending, events.put)
        asked_at, drawn, deleted = None, 0.0, False
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(workers.run)
            running.add_done_callback(lambda _: events.put(Event("output")))  # wakes the loop
            try:
                while not (running.done() and events.empty()):
                    try:
                        progress.handle(events.get(timeout=0.05))
                    except queue.Empty:
                        self.report_one_run()
                    now = time.monotonic()
                    if asked_at is None and (signals or deleted or progress.fatal or progress.complete):
                        asked_at = now
                        if signals:
                            progress.show("Stopping at a checkpoint. Ctrl-C again stops at once.")
                        workers.stop()
                    # One signal can come twice within a moment: to the process group, and through a wrapper.
                    elif asked_at is not None and len(signals) > 1:
                        if now - asked_at > 0.5:
                            workers.stop(force=True)
                        del signals[1:]
                    if now - drawn > 0.2:
                        progress.refresh()
                        drawn, deleted = now, launch.deleted
            finally:
                workers.stop()
            running.result()

    def _catch_up(self, launch: Launch) -> None:
        """Count the runs that another sweep has finished, or whose last event was lost."""
        for run_id in self.progress.pending:
            with suppress(Unreadable):
                run = read_run(launch.root, run_id)
                if run and (run.finished or (run.status, run.launch) == ("failed", launch.name)):
                    self.progress.handle(Event.ending(run))
