"""Run sweeps: survey the store, plan what is missing, and see workers through it."""

import queue
import signal
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from joblib import effective_n_jobs

from cwcc.engines.selection import require_engines
from cwcc.store import Store
from cwcc.store.files import Unreadable, write_json
from cwcc.store.launches import Launch, keep_datasets, keep_sources, open_launch, writable
from cwcc.store.manifests import write_manifest
from cwcc.store.runs import Auditor, read_run
from cwcc.store.writer import RunWriter
from cwcc.sweep.events import STOPPED, Emit, Event
from cwcc.sweep.inventory import Inventory, take_inventory
from cwcc.sweep.pool import Pool
from cwcc.sweep.progress import Progress
from cwcc.sweep.queue import damage_notice
from cwcc.sweep.signals import counted
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import count, duration

if TYPE_CHECKING:
    from cwcc.sweep.launcher import Launcher

CHECKPOINT_SECONDS = 20.0
_BARREN_ROUNDS = 3  # rounds of workers in a row that advance no run


@dataclass(frozen=True)
class Outcome:
    status: int  # 0: every run is done or diverged; 1: some run is not; 130: interrupted
    directories: tuple[Path, ...]  # one for each sweep
    steps_trained: int  # by this call


class Workforce(Protocol):
    def run(self) -> None: ...

    def stop(self, *, force: bool = False) -> None: ...


def local_workers(launcher: "Launcher | None") -> int | None:
    """How many workers this machine gets, or None if the work goes to a cluster."""
    if launcher is None:
        return effective_n_jobs(-1)
    if launcher.name == "joblib":
        return effective_n_jobs(launcher.settings.get("n_jobs", -1))
    return 1 if launcher.name == "basic" else None


def run_sweeps(sweeps: Sequence[Sweep], output_dir: Path, launcher: "Launcher | None" = None) -> Outcome:
    """Train what `output_dir` lacks of the sweeps, as one tree. With no launcher, on every core here."""
    store = Store(output_dir)
    found = take_inventory(sweeps, store)
    if launcher and not local_workers(launcher):
        from cwcc.sweep.cluster.batch import check_cluster

        check_cluster(launcher)
    else:
        require_engines(found.specs[job.run_id] for job in found.plan.jobs)
    with open_launch(store.root) as launch:
        with writable(store.root):
            directories = tuple(_write_manifest(store.root, sweep) for sweep in sweeps)
            keep_datasets(store, list(found.specs.values()))
            keep_sources(store, list(found.specs.values()))
            for run_id in found.damaged_runs:
                _reopen(launch, found, run_id)
            write_json(launch.plan_path, found.plan.to_dict() | {"checkpoint_seconds": CHECKPOINT_SECONDS})
        with (
            counted(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
            Progress(store.root, directories, found) as progress,
        ):
            for damage in found.damage.values():
                progress.handle(damage_notice(store.root, damage))
            if found.plan.jobs:
                _train(launch, launcher, found, progress, signals)
            status = _conclude(sweeps, progress, found, interrupted=bool(signals))
    return Outcome(status, directories, progress.steps_trained)


def _write_manifest(root: Path, sweep: Sweep) -> Path:
    members = [(member.arm, member.spec) for member in sweep.members]
    return write_manifest(root, sweep.experiment, sweep.command, members, sweep.name, sweep.tags)


def _reopen(launch: Launch, found: Inventory, run_id: str) -> None:
    if (lock := launch.lock(run_id)) is None:
        return
    with lock:
        with suppress(Unreadable):  # another sweep may have mended it since the survey
            if (run := read_run(launch.root, run_id)) and not Auditor(launch.root).damage(run):
                return
        RunWriter(launch.root, found.specs[run_id]).reopen()


def _train(
    launch: Launch, launcher: "Launcher | None", found: Inventory, progress: Progress, signals: list[int]
) -> None:
    plan, workers = found.plan, local_workers(launcher)
    place = count(min(workers, len(plan.jobs)), "worker") if workers else getattr(launcher, "name", "")
    earlier = f" ({len(found.finished):,} more finished earlier)" if found.finished else ""
    progress.say(
        f"Training {count(len(plan.jobs), 'run')}{earlier} on {place}: "
        f"{plan.steps:,} of the nominal {count(found.nominal_steps, 'step')}"
    )
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    barren = 0
    # One round is the rule. More follow where a cluster pre-empted its jobs or their time ran out.
    while (pending := progress.pending) and not signals and not progress.fatal and barren < _BARREN_ROUNDS:
        before = progress.steps_trained, len(pending)
        try:
            _follow(_workforce(launch, launcher, found, pending, events.put), events, progress, signals)
        except OSError as error:
            progress.handle(Event("fatal", text=f"workers cannot be started: {error}"))
        for run_id in progress.pending:  # finished by another sweep, or its last event was lost
            with suppress(Unreadable):
                run = read_run(launch.root, run_id)
                if run and run.finished:
                    progress.handle(Event("done" if run.status == "done" else "diverged", run_id, run.step))
                elif run and (run.status, run.launch) == ("failed", launch.name):
                    progress.handle(Event("failed", run_id, text=run.error or ""))
        barren = barren + 1 if before == (progress.steps_trained, len(progress.pending)) else 0


def _workforce(
    launch: Launch, launcher: "Launcher | None", found: Inventory, pending: list[str], emit: Emit
) -> Workforce:
    if workers := local_workers(launcher):
        return Pool(launch, min(workers, len(pending)), emit)
    from cwcc.sweep.cluster.batch import Batch

    assert launcher is not None
    return Batch(launch, launcher, found, pending, emit)


def _follow(
    workforce: Workforce, events: "queue.SimpleQueue[Event]", progress: Progress, signals: list[int]
) -> None:
    asked_at = None
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(workforce.run)
        running.add_done_callback(lambda _: events.put(Event("output")))  # wakes the loop
        try:
            drawn = 0.0
            while not (running.done() and events.empty()):
                with suppress(queue.Empty):
                    progress.handle(events.get(timeout=0.05))
                now = time.monotonic()
                if asked_at is None and (signals or progress.fatal or progress.complete):
                    asked_at = now
                    if signals:
                        progress.show("Stopping at a checkpoint. Ctrl-C again stops at once.")
                    workforce.stop()
                # One signal can come twice within a moment: to the process group, and through a wrapper.
                elif asked_at is not None and len(signals) > 1:
                    if now - asked_at > 0.5:
                        workforce.stop(force=True)
                    del signals[1:]
                if now - drawn > 0.2:
                    progress.refresh()
                    drawn = now
        finally:
            workforce.stop()
        running.result()


def _conclude(sweeps: Sequence[Sweep], progress: Progress, found: Inventory, *, interrupted: bool) -> int:
    unfinished = len(progress.pending) + list(progress.statuses.values()).count("failed")
    if not found.plan.jobs:
        progress.say(f"Nothing to train: {progress.tally()}")
    else:
        work = f"{count(progress.steps_trained, 'step')} in {duration(progress.elapsed)}"
        progress.say(f"{'Interrupted after' if interrupted else 'Trained'} {work}: {progress.tally()}")
    if progress.pending and not interrupted and not progress.fatal:
        progress.say(
            f"error: {count(len(progress.pending), 'run')} could not be trained: see the sweep's log"
        )
    if unfinished:
        commands = "".join(f"\n  {command}" for command in dict.fromkeys(sweep.command for sweep in sweeps))
        progress.show(f"To {'continue' if interrupted else 'retry'}, run the same command again:{commands}")
    return STOPPED if interrupted else int(unfinished > 0)
