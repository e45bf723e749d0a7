"""Locks that cannot outlive their holder, on a laptop or on a file system that many hosts share.

A lock is a file that names its host. On that host the kernel says, through `flock`, whether the holder
lives. Other hosts cannot rely on that, so the holder also renews the file's time, and they take over a lock
that has gone `LEASE` seconds without, by the file system's own clock. A holder that was only asleep may
therefore wake without its lock, and must call `check` before it writes.
"""

import fcntl
import json
import os
import socket
import tempfile
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from cwcc.store.files import retry_stale

LEASE = 60.0
_RENEW_EVERY = 5.0
_UNSIGNED_FOR = 2.0  # a holder may have made its file and not yet written to it


class LockLost(Exception):
    """Another process has taken over the lock, or its file has been deleted."""


class Lock:
    """A new lock at `path`, held for `owner`. Use `take` where there may be one already."""

    def __init__(self, path: Path, owner: str = "") -> None:
        self._path, self._released = path, threading.Event()
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(OSError):  # a file system without flock has the lease alone
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        try:
            os.write(self._descriptor, signature(os.getpid(), owner))
        except OSError:
            self.release()
            raise
        threading.Thread(target=self._renew, daemon=True).start()

    @classmethod
    def take(cls, path: Path, owner: str = "") -> Self | None:
        """Return the lock at `path`, signed for `owner`, or None while another holds it. It never waits."""
        for _ in range(3):
            with suppress(FileExistsError):
                return cls(path, owner)
            if is_held(path, evict=True):
                break
        return None

    def _renew(self) -> None:
        while not self._released.wait(_RENEW_EVERY):
            with suppress(OSError):
                os.utime(self._descriptor)

    @property
    def held(self) -> bool:
        """Whether the lock is still this process's."""
        return not self._released.is_set() and _is_at(self._path, self._descriptor)

    def check(self) -> None:
        """Raise `LockLost` unless the lock is still this process's."""
        if not self.held:
            raise LockLost(self._path.name)

    def release(self) -> None:
        """Let go of the lock. Calling it again does nothing."""
        if not self._released.is_set():
            self._released.set()
            _remove(self._path, self._descriptor)
            os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def signature(pid: int, owner: str) -> bytes:
    """Return the content of a lock that the process `pid` on this host holds for `owner`."""
    return json.dumps({"host": socket.gethostname(), "pid": pid, "owner": owner}).encode()


@lru_cache(maxsize=16)
def _clock_offset(directory: Path, _period: float) -> float:
    """Return how far the file system's clock is ahead of ours. A file server stamps files with its own."""
    with suppress(OSError), tempfile.TemporaryFile(prefix=".", dir=directory) as probe:
        os.utime(probe.fileno())
        return os.fstat(probe.fileno()).st_mtime - time.time()
    return 0.0  # a directory that we can only read


@retry_stale
def is_held(path: Path, *, evict: bool = False) -> bool:
    """Return whether the lock at `path` has a live holder. `evict` removes a dead holder's file."""
    try:
        # Over NFS an exclusive flock needs a file open for writing.
        descriptor = os.open(path, os.O_RDWR if evict and os.access(path, os.W_OK) else os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        signed = {}
        with suppress(ValueError, TypeError, OSError):
            signed = dict(json.loads(os.read(descriptor, 4096)))
        alive = _is_flocked(descriptor, exclusive=evict)
        # The kernel's word is final only for a lock that is signed by this host.
        if alive is None or signed.get("host") != socket.gethostname():
            now = time.time()
            age = now + _clock_offset(path.parent, now // _RENEW_EVERY) - os.fstat(descriptor).st_mtime
            alive = abs(age) < LEASE if signed else alive or abs(age) < _UNSIGNED_FOR
        if not alive and evict:
            _remove(path, descriptor)
        return alive
    finally:
        os.close(descriptor)


def _is_flocked(descriptor: int, *, exclusive: bool) -> bool | None:
    """None where the file system cannot say. An exclusive probe also keeps a second evictor out."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(retry_stale(path.stat)(), os.fstat(descriptor))
    except OSError:
        return False


def _remove(path: Path, descriptor: int) -> None:
    """Unless the name has passed to a new holder's file."""
    if _is_at(path, descriptor):
        with suppress(OSError):
            path.unlink()
