"""What workers tell the command: one line of JSON for each event, on their standard output."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

_MARK = "\x1e"  # sets events apart from whatever else a worker prints


class Event(NamedTuple):
    """Something that happened in a worker. Its `kind` is one of these:

    - `claimed`, `reached`, `paused`: the worker starts a run from `step`, is there, or lets go of it there.
    - `done`, `diverged`, `failed`: the run has ended. `text` says why it failed.
    - `notice`, `output`, `fatal`: `text` is for the user, is for the log, or says why no run can go on.
    """

    kind: str
    text: str = ""
    run_id: str = ""
    step: int = 0
    score: float | None = None  # the sweep's metric, at the run's latest evaluation

    def send(self) -> None:
        """Write the event to standard output."""
        with suppress(OSError):
            os.write(1, f"{_MARK}{json.dumps(self)}\n".encode())
            os.fsync(1)  # on a cluster that is a file, which the command's host must see now


def decode(line: bytes) -> list[Event]:
    """Return the events in one `line` of a worker's output. Ordinary text becomes an `output` event."""
    printed, _, content = line.decode(errors="replace").partition(_MARK)
    events = [Event("output", printed.rstrip())]
    with suppress(ValueError, TypeError):  # no event, or one that a kill cut short
        events.append(Event(*json.loads(content)))
    return events
