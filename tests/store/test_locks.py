import os
import shutil
import subprocess
import sys
import time

import pytest

from cwcc.store import locks
from cwcc.store.locks import LEASE, Lock, is_held

ELSEWHERE = '{"host": "elsewhere"}'
COUNTER = """
import os, sys
from pathlib import Path
from cwcc.store.locks import Lock
path, taken = Path(sys.argv[1]), 0
while taken < 40:
    if lock := Lock.take(path):
        counter, taken = path.with_name("counter"), taken + 1
        counter.write_text(str(int(counter.read_text()) + 1))
        if taken % 2:
            lock.release()
        else:  # as if this process had died: the file stays and the kernel lets go
            lock._released.set()
            os.close(lock._descriptor)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lock"


def test_one_holder_at_a_time_even_while_dead_locks_are_taken_over(tmp_path, path):
    (tmp_path / "counter").write_text("0")
    racers = [subprocess.Popen([sys.executable, "-c", COUNTER, path]) for _ in range(3)]
    assert [racer.wait(120) for racer in racers] == [0, 0, 0]
    assert (tmp_path / "counter").read_text() == "120"


def test_a_live_holder_keeps_its_lock_however_old_but_a_copy_holds_nothing(tmp_path, path):
    with Lock.take(path):
        os.utime(path, (0, 0))
        assert Lock.take(path) is None
        assert is_held(path)
        shutil.copy(path, tmp_path / "copy")
        assert not is_held(tmp_path / "copy")
    assert not path.exists()


@pytest.mark.parametrize("clock_error", [0, -300, 300])
@pytest.mark.parametrize(
    ("content", "age", "free"),
    [
        (ELSEWHERE, LEASE / 4, False),
        (ELSEWHERE, LEASE + 1, True),
        (ELSEWHERE, -3600, True),  # its clock was wrong
        ("", 10, True),
        ("[1", 10, True),
    ],
)
def test_a_lock_that_the_kernel_cannot_vouch_for_ages_by_the_file_systems_clock(
    path, monkeypatch, clock_error, content, age, free
):
    now = time.time()
    path.write_text(content)
    os.utime(path, (now - age,) * 2)
    monkeypatch.setattr(time, "time", lambda: now + clock_error)
    assert is_held(path) != free
    lock = Lock.take(path)
    assert (lock is not None) == free
    if lock:
        lock.release()


def test_a_holder_renews_its_lease(path, monkeypatch):
    monkeypatch.setattr(locks, "_RENEW_EVERY", 0.01)
    with Lock.take(path):
        os.utime(path, (0, 0))
        deadline = time.monotonic() + 30
        while path.stat().st_mtime == 0:
            assert time.monotonic() < deadline
            time.sleep(0.01)
