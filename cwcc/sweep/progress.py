"""A launch as the user sees it: a bar on a terminal or in a notebook, plain lines elsewhere, and a log."""

import sys
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cwcc.store.runs import FINISHED, LOG, run_directory
from cwcc.sweep.events import Event
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.text import count, duration, labels, printable

# Between plain lines. Once a tenth of the time so far is longer, that is used, up to five minutes.
_LINE_SECONDS = 10.0


class Progress:
    """Follows the events of the runs in `found`, and logs to the sweeps' `directories` under `root`.

    Text goes to standard error, which leaves standard output to the results.
    """

    def __init__(self, root: Path, directories: Sequence[Path], found: Inventory) -> None:
        self._root, self._directories, self._found = root, directories, found
        self._jobs = {job.run_id: job for job in found.plan.jobs}
        self._total = found.plan.steps
        self._positions: dict[str, int] = {}  # of the runs being trained now
        self._covered: dict[str, int] = {}  # planned steps that need no more training, by run
        self._covered_sum = 0
        self._said: set[str] = set()
        self._began = self._last_line = time.monotonic()
        self._training_since: float | None = None
        self._live: Live | None = None
        self._notebook: Any = None  # IPython's handle on the displayed bar
        self.ended = deque(found.finished)  # ids in the order that the runs ended, for whoever takes them
        self.statuses = {run_id: run.status for run_id, run in found.finished.items()}
        self.steps_trained = 0
        self.fatal = False

    def __enter__(self) -> Self:
        console = Console(stderr=True)
        if self._jobs and console.is_jupyter:  # rich's own live display would need ipywidgets
            self._notebook = import_module("IPython.display").display(self._bar(), display_id=True)
        elif self._jobs and sys.stderr.isatty() and not console.is_dumb_terminal:
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._notebook:
            self.refresh()
        if self._live:
            with suppress(OSError):
                self._live.stop()

    @property
    def pending(self) -> list[str]:
        """The ids of the runs that have not ended."""
        return [run_id for run_id in self._jobs if run_id not in self.statuses]

    @property
    def complete(self) -> bool:
        """Whether every run has ended."""
        return len(self.statuses) == len(self._found.specs)

    def handle(self, event: Event) -> None:
        """Count `event`, and tell the user if it matters."""
        kind, run_id, step, text = event
        if kind == "output":
            if text:
                self.log(text)
        elif kind in ("notice", "fatal"):
            self.fatal |= kind == "fatal"
            if text not in self._said:
                self._said.add(text)
                self.say(f"error: {text}" if kind == "fatal" else text)
        elif kind == "claimed":
            self._positions[run_id] = step
            self._training_since = self._training_since or time.monotonic()
        else:
            self.steps_trained += max(step - self._positions.get(run_id, step), 0)
            self._positions[run_id] = step
            job = self._jobs[run_id]
            covered = max(step - job.begin, 0) if kind in ("reached", "paused") else job.steps
            self._covered_sum += covered - self._covered.get(run_id, 0)
            self._covered[run_id] = covered
            if kind != "reached":
                del self._positions[run_id]
            if kind in ("done", "diverged", "failed") and self.statuses.get(run_id) not in (kind, *FINISHED):
                self.statuses[run_id] = kind
                self.ended.append(run_id)
                self._announce(event)

    def refresh(self) -> None:
        """Draw the bar again, or print a line if there is no bar and one is due."""
        now = time.monotonic()
        if self._notebook:
            self._notebook.update(self._bar())
        elif self._live:
            with suppress(OSError):
                self._live.update(self._bar(), refresh=True)
        elif now - self._last_line >= min(max(_LINE_SECONDS, (now - self._began) / 10), 300):
            self._last_line = now
            self.say(self._line())

    def say(self, text: str) -> None:
        """Show `text` and log it."""
        self.log(text)
        self.show(text)

    def show(self, text: str) -> None:
        """Print `text` above the bar."""
        with suppress(OSError):  # the terminal may be gone, and the sweep should still end in order
            if self._live:
                self._live.console.print(Text(printable(text)), soft_wrap=True)
            else:
                print(printable(text), file=sys.stderr, flush=True)

    def log(self, text: str) -> None:
        """Add `text` to each sweep's log."""
        text = text.replace(f"{self._root.absolute()}/", "")
        for directory in self._directories:
            with suppress(OSError), (directory / LOG).open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")

    def conclude(self, commands: Sequence[str], *, interrupted: bool) -> int:
        """Say how the launch ended, and repeat its `commands` if work is left. Return 1 if so, or else 0."""
        if self._jobs:
            work = f"{count(self.steps_trained, 'step')} in {duration(time.monotonic() - self._began)}"
            self.say(f"{'Interrupted after' if interrupted else 'Trained'} {work}: {self._tally()}")
        else:
            self.say(f"Nothing to train: {self._tally()}")
        if self.pending and not interrupted and not self.fatal:
            self.say(f"error: {count(len(self.pending), 'run')} could not be trained: see the sweep's log")
        if not self.pending and "failed" not in self.statuses.values():
            return 0
        lines = "".join(f"\n  {command}" for command in dict.fromkeys(commands))
        self.show(f"To {'continue' if interrupted else 'retry'}, run the same command again:{lines}")
        return 1

    def _bar(self) -> Table:
        bar = Table.grid(padding=(0, 1))
        bar.add_row(ProgressBar(max(self._total, 1), self._covered_sum, width=14), Text(self._line()))
        return bar

    def _tally(self) -> str:
        counts = Counter(self.statuses.values())
        parts = [f"{counts['done']:,}/{count(len(self._found.specs), 'run')} done"]
        parts += [f"{counts[name]:,} {name}" for name in ("diverged", "failed") if counts[name]]
        return ", ".join(parts)

    def _line(self) -> str:
        line = f"{self._covered_sum:,}/{self._total:,} steps, {self._tally()}"
        if self.complete:
            return line
        if self._training_since and self._covered_sum:
            pace = (time.monotonic() - self._training_since) / self._covered_sum
            return f"{line}, {duration(pace * (self._total - self._covered_sum))} left"
        return line if self._positions else f"{line}, waiting to start"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return labels({run_id: spec.to_dict() for run_id, spec in self._found.specs.items()})

    def _announce(self, event: Event) -> None:
        if event.kind == "done":
            self.log(f"run {event.run_id} is done")
            return
        name = f"run {event.run_id} ({self._labels[event.run_id]})"
        if event.kind == "diverged":
            self.say(f"warning: {name} diverged at step {event.step:,}")
            return
        log = run_directory(self._root, event.run_id) / LOG
        if not (log.is_file() and log.stat().st_size):
            log = self._directories[0] / LOG
        self.say(f"error: {name} failed: {event.text}\n  log: {log}")
