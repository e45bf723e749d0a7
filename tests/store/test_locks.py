import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from cwcc.store import locks
from cwcc.store.locks import LEASE, Lock, holder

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


def test_one_holder_at_a_time_even_while_dead_locks_are_taken_over(tmp_path):
    (tmp_path / "counter").write_text("0")
    racers = [subprocess.Popen([sys.executable, "-c", COUNTER, tmp_path / "lock"]) for _ in range(3)]
    assert [racer.wait(120) for racer in racers] == [0, 0, 0]
    assert (tmp_path / "counter").read_text() == "120"


def test_a_live_holder_keeps_its_lock_however_old_but_a_copy_holds_nothing(tmp_path):
    with Lock.take(tmp_path / "lock", "me"):
        os.utime(tmp_path / "lock", (0, 0))
        assert Lock.take(tmp_path / "lock") is None
        assert holder(tmp_path / "lock")["owner"] == "me"
        shutil.copy(tmp_path / "lock", tmp_path / "copy")
        assert holder(tmp_path / "copy") is None
    assert not (tmp_path / "lock").exists()


@pytest.mark.parametrize(
    ("content", "age", "free"),
    [
        (json.dumps({"host": "elsewhere"}), LEASE / 4, False),
        (json.dumps({"host": "elsewhere"}), LEASE + 1, True),
        (json.dumps({"host": "elsewhere"}), -3600, True),  # its clock was wrong
        ("", 10, True),
        ("[1", 10, True),
    ],
)
def test_a_lock_that_the_kernel_cannot_vouch_for(tmp_path, content, age, free):
    path = tmp_path / "lock"
    path.write_text(content)
    os.utime(path, (time.time() - age,) * 2)
    lock = Lock.take(path)
    assert (lock is not None) == free
    if lock:
        lock.release()


def test_a_holder_renews_its_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_RENEW_EVERY", 0.01)
    with Lock.take(tmp_path / "lock"):
        os.utime(tmp_path / "lock", (0, 0))
        deadline = time.monotonic() + 30
        while (tmp_path / "lock").stat().st_mtime == 0:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize("error", [-300, 300])
def test_a_host_with_a_wrong_clock_measures_ages_on_the_file_systems(tmp_path, monkeypatch, error):
    path, now = tmp_path / "lock", time.time()
    path.write_text(json.dumps({"host": "elsewhere"}))
    monkeypatch.setattr(time, "time", lambda: now + error)
    assert Lock.take(path) is None
    os.utime(path, (now - 2 * LEASE,) * 2)
    assert holder(path) is None
