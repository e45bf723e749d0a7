"""A sweep as the user sees it: a bar on a terminal or in a notebook, plain lines elsewhere, and a log."""

import sys
import time
from collections import Counter, deque
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from cwcc.store.runs import LOG, run_directory
from cwcc.store.writer import append_to_log
from cwcc.sweep.events import Event
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.text import WIDTH, count, duration, labels, printable

_MOST_SHOWN = 8  # of the runs in hand, under the bar


def show(text: str) -> None:
    """Print `text` on standard error, above the bar. That leaves standard output to the results."""
    with suppress(OSError):  # the terminal may be gone, and the sweep should still end in order
        print(printable(text), file=sys.stderr, flush=True)


class Progress:
    """Follows the events of the runs in `found`, and shows their `metric`.

    `commands` has each sweep's command under its directory, which gets a log.
    """

    def __init__(self, found: Inventory, commands: dict[Path, str], metric: str) -> None:
        self._found, self._commands, self.metric = found, commands, metric
        self._left = {job.run_id: job.steps for job in found.plan.jobs}  # the steps still to train
        self.pending = set(self._left)  # the runs that have not ended
        self._in_hand: dict[str, Event] = {}  # the latest event of each run that is being trained
        self._statuses = Counter(run.status for run in found.finished.values())
        self._said: set[str] = set()
        self._began = self._drawn = time.monotonic()
        self._training_since = 0.0
        self._bar: Any = None  # rich's live display, or IPython's handle on one
        self.ended, self.ended_earlier = deque[str](), deque(found.finished)  # ids, for whoever takes them
        self.steps_trained = 0
        self.fatal = False

    def close(self) -> None:
        """End the bar."""
        with suppress(OSError):
            if isinstance(self._bar, Live):
                self._bar.stop()
            elif self._bar:
                self._bar.update(self._picture())

    def begin(self, place: str) -> None:
        """Say what will be trained on `place`, and start the bar."""
        found = self._found
        for warning in found.warnings:
            self.handle(Event("notice", warning))
        earlier = f" ({len(found.finished):,} more finished earlier)" if found.finished else ""
        self._say(
            f"Training {count(len(self.pending), 'run')}{earlier} on {place}: "
            f"{found.plan.steps:,} of the nominal {count(found.nominal_steps, 'step')}"
        )
        console = Console(stderr=True, soft_wrap=True)
        if console.is_jupyter:  # rich's own live display would need ipywidgets
            self._bar = import_module("IPython.display").display(self._picture(), display_id=True)
        elif sys.stderr.isatty() and not console.is_dumb_terminal:
            self._bar = Live(console=console, transient=True, redirect_stdout=False)
            self._bar.start()

    def handle(self, event: Event) -> None:
        """Count `event`, and tell the user if it matters."""
        if event.run_id in self.pending:
            self._advance(event)
        elif event.kind == "output" and event.text:
            self._log(event.text)
        elif event.kind in ("notice", "fatal") and event.text not in self._said:
            self._said.add(event.text)
            self.fatal |= event.kind == "fatal"
            self._say(f"error: {event.text}" if event.kind == "fatal" else event.text)

    def refresh(self) -> None:
        """Draw the bar again if that is due. Where there is none, print a line, ever less often."""
        now = time.monotonic()
        if now - self._drawn < (0.2 if self._bar else min(max(10, (now - self._began) / 10), 300)):
            return
        self._drawn = now
        if self._bar:
            self._bar.update(self._picture())
            return
        scores = [event.score for event in self._in_hand.values() if event.score is not None]
        spread = f", {self.metric} {min(scores):.3g} to {max(scores):.3g}" if scores else ""
        self._say(self._line() + spread)

    def conclude(self, *, interrupted: bool) -> int:
        """Say how the sweep ended, and repeat its commands if work is left. Return 1 if so, or else 0."""
        if self._left:
            work = f"{count(self.steps_trained, 'step')} in {duration(time.monotonic() - self._began)}"
            self._say(f"{'Interrupted after' if interrupted else 'Trained'} {work}: {self._tally()}")
        else:
            self._say(f"Nothing to train: {self._tally()}")
        if self.pending and not interrupted and not self.fatal:
            self._say(f"error: {count(len(self.pending), 'run')} could not be trained: see the sweep's log")
        if not self.pending and not self._statuses["failed"]:
            return 0
        show(f"To {'continue' if interrupted else 'retry'}, run the same command again:")
        for command in dict.fromkeys(self._commands.values()):
            show(f"  {command}")
        return 1

    def _advance(self, event: Event) -> None:
        kind, _, run_id, step, _ = event
        if kind != "claimed":
            self.steps_trained += max(step - self._in_hand.get(run_id, event).step, 0)
        self._training_since = self._training_since or time.monotonic()
        self._left[run_id] = min(self._left[run_id], self._found.specs[run_id].steps - step)
        self._in_hand[run_id] = event
        if kind not in ("claimed", "reached"):
            del self._in_hand[run_id]
        if kind in ("done", "diverged", "failed"):
            self.pending.remove(run_id)
            self._left[run_id] = 0
            self._statuses[kind] += 1
            self.ended.append(run_id)
            self._announce(event)

    def _announce(self, event: Event) -> None:
        if event.kind == "done":
            self._log(f"run {event.run_id} is done")
            return
        name = f"run {event.run_id} ({self._labels[event.run_id]})"
        if event.kind == "diverged":
            self._say(f"warning: {name} diverged at step {event.step:,}")
            return
        log = run_directory(self._found.root, event.run_id) / LOG
        if not (log.is_file() and log.stat().st_size):
            log = next(iter(self._commands)) / LOG
        self._say(f"error: {name} failed: {event.text}\n  log: {log}")

    def _say(self, text: str) -> None:
        self._log(text)
        show(text)

    def _log(self, text: str) -> None:
        for directory in self._commands:
            append_to_log(directory, text.replace(f"{self._found.root.absolute()}/", ""))

    def _picture(self) -> Group:
        """Return the bar, and a line for each of the first few runs in hand."""
        total = self._found.plan.steps
        lines = [f" {self._line()}"]
        for event in list(self._in_hand.values())[:_MOST_SHOWN]:
            score = "" if event.score is None else f"{self.metric} {event.score:<7.3g}"
            lines.append(f"  step {event.step:>7,}  {score} {printable(self._labels[event.run_id])}"[:WIDTH])
        bar = ProgressBar(max(total, 1), total - sum(self._left.values()), width=14)
        return Group(bar, Text("\n".join(lines)))

    def _tally(self) -> str:
        counts = self._statuses
        parts = [f"{counts['done']:,}/{count(len(self._found.specs), 'run')} done"]
        parts += [f"{counts[name]:,} {name}" for name in ("diverged", "failed") if counts[name]]
        return ", ".join(parts)

    def _line(self) -> str:
        total, left = self._found.plan.steps, sum(self._left.values())
        line = f"{total - left:,}/{total:,} steps, {self._tally()}"
        if 0 < left < total:
            pace = (time.monotonic() - self._training_since) / (total - left)
            return f"{line}, {duration(pace * left)} left"
        return line if self._training_since else f"{line}, waiting to start"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return labels({run_id: spec.to_dict() for run_id, spec in self._found.specs.items()})
