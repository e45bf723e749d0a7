"""What workers tell the process that launched them: one line of JSON for each event."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple, cast

from cwcc.store import Run

Kind = Literal[
    "claimed",  # a worker holds the run and starts from `step`
    "reached",  # it has trained up to `step`
    "paused",  # it has checkpointed at `step` and let go
    "done",
    "diverged",
    "failed",  # `text` says why
    "notice",  # `text` is for the user
    "output",  # `text` is for the log
    "fatal",  # `text` says why no run can go on
]

STOPPED = 130  # the exit status of a worker, or a sweep, that was told to stop
_MARK = "\x1e"  # sets events apart from whatever else a worker prints


class Event(NamedTuple):
    """Something that happened in a worker."""

    kind: Kind
    run_id: str = ""
    step: int = 0
    text: str = ""

    @classmethod
    def ending(cls, run: Run) -> "Event":
        """Return the event that ended a stored `run`, which is done, diverged or failed."""
        return cls(cast(Kind, run.status), run.run_id, run.step, run.error or "")

    def encode(self) -> bytes:
        """Return the event as one line of a worker's output."""
        return f"{_MARK}{json.dumps(self)}\n".encode()


Emit = Callable[[Event], None]


def decode(line: bytes) -> list[Event]:
    """Return the events in one `line` of a worker's output. Ordinary text becomes an `output` event."""
    printed, _, content = line.decode(errors="replace").partition(_MARK)
    events = [Event("output", text=printed.rstrip())] if printed.strip() else []
    try:
        return [*events, Event(*json.loads(content))]
    except (ValueError, TypeError):  # no event, or one that a kill cut short
        return events
