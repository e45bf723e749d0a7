"""Signals as a count to poll, so that no handler interrupts a write."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def counted(*numbers: int) -> Iterator[list[int]]:
    """Catch these signals, and yield a list that grows as they arrive. Only the main thread gets any.

    A signal that is being ignored, as under `nohup`, stays ignored, unless it is Ctrl-C.
    """
    received: list[int] = []
    earlier = {}
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
                earlier[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
