"""A sweep as the user sees it: a bar on a terminal or in a notebook, plain lines elsewhere, and a log."""

import shutil
import sys
import time
from collections import Counter, deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from textwrap import shorten

from cwcc.store.runs import LOG, run_directory
from cwcc.store.writer import append_to_log
from cwcc.sweep.events import Event
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.text import WIDTH, count, duration, labels, printable


class Progress:
    """Follows the events of the runs in `found`, and shows their `metric`.

    `commands` has each sweep's command under its directory, which gets a log. Text goes to standard error,
    which leaves standard output to the results.
    """

    def __init__(self, found: Inventory, commands: dict[Path, str], metric: str) -> None:
        self._found, self._commands, self.metric = found, commands, metric
        self._left = {job.run_id: job.steps for job in found.plan.jobs}  # the steps still to train
        self.pending = set(self._left)  # the runs that have not ended
        self._in_hand: dict[str, Event] = {}  # the latest event of each run that is being trained
        self._statuses = Counter(run.status for run in found.finished.values())
        self._said: set[str] = set()
        self._began = self._drawn = time.monotonic()
        self._redraws = sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__
        self._bar = ""  # what is on the last line of the screen
        self.ended, self.ended_earlier = deque[str](), deque(found.finished)  # ids, for whoever takes them
        self.steps_trained = 0
        self.fatal = False

    def handle(self, event: Event) -> None:
        """Count `event`, and tell the user if it matters."""
        if event.run_id in self.pending:
            self._advance(event)
        elif event.kind == "output" and event.text:
            self._log(event.text)
        elif event.kind in ("notice", "fatal"):
            self.fatal |= event.kind == "fatal"
            self.say(event.text)

    def refresh(self) -> None:
        """Draw the bar again if that is due. Where there is none, print a line, ever less often."""
        now = time.monotonic()
        if now - self._drawn < (0.2 if self._redraws else min(10 + (now - self._began) / 10, 300)):
            return
        self._drawn, total, left = now, self._found.plan.steps, sum(self._left.values())
        line = f"{total - left:,}/{total:,} steps, {self._tally()}"
        if left < total:
            line += f", {duration((now - self._began) * left / (total - left))} left"
        if scores := [f"{event.score:.3g}" for event in self._in_hand.values() if event.score is not None]:
            line += f", {self.metric} {' '.join(scores)}"
        line = shorten(line, min(shutil.get_terminal_size((WIDTH, 0)).columns, WIDTH) - 12, placeholder=" …")
        if self._redraws:
            self.show("", bar=f"{'━' * (10 - 10 * left // max(total, 1)):─<10} {line}")
        else:
            self.say(line)

    def say(self, text: str) -> None:
        """Show `text` and log it, unless it has been said before."""
        if text not in self._said:
            self._said.add(text)
            self._log(text)
            self.show(f"{text}\n")

    def show(self, text: str, bar: str = "") -> None:
        """Print `text` and then `bar`, in place of the last bar."""
        erase = f"\r{' ' * len(self._bar)}\r" if self._bar else ""
        self._bar = bar
        with suppress(OSError):  # the terminal may be gone, and the sweep should still end in order
            print(erase + printable(text + bar), end="", file=sys.stderr, flush=True)

    def conclude(self, *, interrupted: bool) -> int:
        """Say how the sweep ended, and repeat its commands if work is left. Return 1 if so, or else 0."""
        work = f"{count(self.steps_trained, 'step')} in {duration(time.monotonic() - self._began)}"
        work = f"Interrupted after {work}" if interrupted else f"Trained {work}"
        self.say(f"{work if self._left else 'Nothing to train'}: {self._tally()}")
        if self.pending and not interrupted and not self.fatal:
            self.say(f"error: {count(len(self.pending), 'run')} could not be trained: see the sweep's log")
        if not self.pending and not self._statuses["failed"]:
            return 0
        commands = "\n  ".join(dict.fromkeys(self._commands.values()))
        self.show(f"To continue, run the same command again:\n  {commands}\n")
        return 1

    def _advance(self, event: Event) -> None:
        kind, cause, run_id, step, _ = event
        if kind != "claimed":
            self.steps_trained += max(step - self._in_hand.get(run_id, event).step, 0)
        self._left[run_id] = min(self._left[run_id], self._found.specs[run_id].steps - step)
        self._in_hand[run_id] = event
        if kind in ("claimed", "reached"):
            return
        del self._in_hand[run_id]
        if kind == "paused":
            return
        self.pending.remove(run_id)
        self._left[run_id] = 0
        self._statuses[kind] += 1
        self.ended.append(run_id)
        if kind == "diverged":
            self.say(f"warning: run {run_id} ({self._labels[run_id]}) diverged at step {step:,}")
        elif kind == "failed":
            log = run_directory(self._found.root, run_id) / LOG
            self.say(f"error: run {run_id} ({self._labels[run_id]}) failed: {cause}\n  log: {log}")

    def _log(self, text: str) -> None:
        for directory in self._commands:
            append_to_log(directory, text.replace(f"{self._found.root.absolute()}/", ""))

    def _tally(self) -> str:
        parts = [f"{self._statuses['done']:,}/{count(len(self._found.specs), 'run')} done"]
        parts += [f"{number:,} {status}" for status, number in self._statuses.items() if status != "done"]
        return ", ".join(parts)

    @cached_property
    def _labels(self) -> dict[str, str]:
        return labels({run_id: spec.to_dict() for run_id, spec in self._found.specs.items()})
