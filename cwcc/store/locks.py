"""Locks that cannot outlive their holder, on a laptop or on a file system that many hosts share.

A lock is a file that names its host. On that host the kernel says, through `flock`, whether the holder
lives. Other hosts cannot rely on that, so the holder also renews the file's time, and they take over a lock
that has gone `LEASE` seconds without. Two holders at once would waste work but harm nothing: runs are
deterministic and files atomic.
"""

import fcntl
import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

LEASE = 60.0
_RENEW_EVERY = 5.0
_UNSIGNED_FOR = 2.0  # a holder may have made its file and not yet written to it


class Lock:
    def __init__(self, path: Path, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self._released = threading.Event()
        threading.Thread(target=self._renew, daemon=True).start()

    @classmethod
    def take(cls, path: Path, owner: str = "") -> Self | None:
        """The lock, or None while another holds it. It never waits."""
        for _ in range(3):
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            except FileExistsError:
                if holder(path, evict=True) is not None:
                    return None
                continue
            with suppress(OSError):  # a file system without flock has the lease alone
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            lock = cls(path, descriptor)
            signature = {"host": socket.gethostname(), "pid": os.getpid(), "owner": owner}
            try:
                os.write(descriptor, json.dumps(signature).encode())
            except OSError:
                lock.release()
                raise
            return lock
        return None

    def _renew(self) -> None:
        while not self._released.wait(_RENEW_EVERY):
            with suppress(OSError):
                os.utime(self._descriptor)

    def release(self) -> None:
        if not self._released.is_set():
            self._released.set()
            _remove(self._path, self._descriptor)
            os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def holder(path: Path, *, evict: bool = False) -> dict[str, Any] | None:
    """The live holder's `host`, `pid` and `owner`, or None. `evict` removes a dead holder's file."""
    try:
        # Over NFS an exclusive flock needs a file open for writing.
        descriptor = os.open(path, os.O_RDWR if evict and os.access(path, os.W_OK) else os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        signature = _signature(descriptor)
        age = abs(time.time() - os.fstat(descriptor).st_mtime)
        locked = _is_flocked(descriptor, exclusive=evict)
        if not signature:
            alive = bool(locked) or age < _UNSIGNED_FOR
        elif signature.get("host") == socket.gethostname() and locked is not None:
            alive = locked
        else:
            alive = age < LEASE
        if not alive and evict:
            _remove(path, descriptor)
        return signature if alive else None
    finally:
        os.close(descriptor)


def _signature(descriptor: int) -> dict[str, Any]:
    try:
        return dict(json.loads(os.read(descriptor, 4096)))
    except (ValueError, TypeError, OSError):
        return {}


def _is_flocked(descriptor: int, *, exclusive: bool) -> bool | None:
    """None where the file system cannot say. An exclusive probe also keeps a second evictor out."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def _remove(path: Path, descriptor: int) -> None:
    """Unless the name has passed to a new holder's file."""
    with suppress(OSError):
        if os.path.samestat(path.stat(), os.fstat(descriptor)):
            path.unlink()
