"""Signals as a list to poll, so that no handler interrupts a write."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def caught(*numbers: int) -> Iterator[list[float]]:
    """Catch these signals, and yield a list that gains the time of each. Only the main thread gets any.

    A signal that is being ignored, as under `nohup`, stays ignored, unless it is Ctrl-C.
    """
    times: list[float] = []
    with ExitStack() as restore:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
                earlier = signal.signal(number, lambda *_: times.append(time.monotonic()))
                restore.callback(signal.signal, number, earlier or signal.SIG_DFL)
        yield times
