"""Real sweeps with real workers, killed and signalled. The results must not show it."""

import json
import os
import pty
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cwcc.cli import main
from cwcc.errors import InputError
from cwcc.store.locks import LEASE
from cwcc.sweep.launcher import Launcher

TREE = 5000 + 4000 + 3000 + 2000  # the steps of `lab.scan()`, with its trunk trained once


def credited(lab):
    return sum(run.steps_trained for run in lab.runs().values())


def test_kill_of_the_whole_sweep_at_random_moments(lab):
    moments = random.Random(0)
    for _ in range(5):
        before = credited(lab)
        sweep = lab.start(lab.scan())
        lab.until(lambda sweep=sweep, before=before: credited(lab) > before or sweep.poll() is not None)
        time.sleep(moments.uniform(0, 0.08))
        with suppress(ProcessLookupError):
            os.killpg(sweep.pid, signal.SIGKILL)
        sweep.wait()
        lab.until(lambda: not lab.processes() and not lab.runs("running"))
        assert not lab.runs("failed")
    outcome = lab.run(lab.scan())
    assert outcome.status == 0 and outcome.steps_trained < TREE
    lab.check(lab.scan())
    assert not list((lab.root / ".launches").iterdir())


def test_a_killed_worker_costs_one_run_until_the_next_invocation(lab):
    sweep = lab.start(lab.scan())
    worker, run_id = lab.freeze_a_worker()
    worker.kill()
    status, printed = lab.finish(sweep)
    assert status == 1
    assert f"run {run_id} " in printed and "failed: its worker was killed" in printed
    assert "was killed" in (lab.root / "runs" / run_id / "log.txt").read_text()
    assert list(lab.runs("failed")) == [run_id] and len(lab.runs("done")) == 3
    assert lab.run(lab.scan()).status == 0
    lab.check(lab.scan())


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_checkpoints_and_leaves_no_worker(lab, send, number):
    sweep = lab.start(lab.scan())
    lab.until(lambda: credited(lab))
    send(sweep.pid, number)
    status, printed = lab.finish(sweep)
    assert status == 130 and not lab.processes()
    assert "To continue, run the same command again:\n  train these" in printed
    assert lab.runs("interrupted")
    done = credited(lab)
    assert f"Interrupted after {done:,} steps" in printed
    assert lab.run(lab.scan()).steps_trained == TREE - done  # not a step was lost
    assert credited(lab) == TREE
    lab.check(lab.scan())


def test_a_second_signal_stops_a_worker_that_does_not_answer(lab):
    sweep = lab.start(lab.scan())
    lab.freeze_a_worker()
    lab.until(lambda: sweep.terminate() or sweep.poll() is not None)
    assert not lab.processes() and not lab.runs("failed")


def test_workers_checkpoint_and_exit_when_their_parent_is_killed(lab):
    endless = lab.spec(steps=10**9, eval_every=10**9)
    sweep = lab.start([endless])
    lab.until(lambda: credited(lab))
    sweep.kill()
    lab.until(lambda: not lab.processes())
    (run,) = lab.runs("interrupted").values()
    assert (lab.root / "runs" / run.run_id / f"step-{run.step:08}.safetensors").exists()


def test_overlapping_sweeps_train_each_run_once(lab):
    sweeps = [lab.start(lab.scan(onsets)) for onsets in [(None, 1000, 2000), (1000, 2000, 3000)]]
    trained = 0
    for status, printed in map(lab.finish, sweeps):
        assert status == 0 and "3/3 runs done" in printed
        trained += int(printed.partition("Trained ")[2].partition(" ")[0].replace(",", "") or 0)
    lab.check(lab.scan())
    # Neither knew of the other's forks, so a stretch of the trunk may have been passed over once.
    assert TREE <= trained == credited(lab) <= TREE + 1000


def test_a_lock_from_another_host_holds_until_its_lease_ends(lab):
    held, free = lab.spec(), lab.spec(seed=1)
    lock = lab.root / ".locks" / held.run_id
    lock.parent.mkdir(parents=True)
    lock.write_text(json.dumps({"host": "elsewhere", "pid": 1}))
    sweep = lab.start([held, free])
    assert list(lab.until(lambda: lab.runs("done"))) == [free.run_id]
    assert sweep.poll() is None
    os.utime(lock, (time.time() - LEASE,) * 2)
    assert lab.finish(sweep)[0] == 0
    lab.check([held, free])


def test_a_worker_that_wakes_after_its_lease_writes_nothing(lab):
    specs = lab.scan([None])
    sweep = lab.start(specs)
    worker, run_id = lab.freeze_a_worker()
    for lock in (lab.root / ".locks").iterdir():  # as another host sees them, a minute later
        if not lock.name.startswith("launch-"):
            lock.write_text(json.dumps({"host": "elsewhere"}))
            os.utime(lock, (time.time() - 2 * LEASE,) * 2)
    assert lab.run(specs).status == 0
    files = {path: path.read_bytes() for path in (lab.root / "runs" / run_id).iterdir()}
    worker.resume()
    status, printed = lab.finish(sweep)
    assert status == 0 and "another took over its run" in printed
    assert {path: path.read_bytes() for path in (lab.root / "runs" / run_id).iterdir()} == files


def test_an_interrupted_compilation_is_no_failure(lab, tmp_path):
    compiler = tmp_path / "slow-c++"
    script = f'case "$*" in *library.cpp*) touch "{tmp_path}/compiling"; exec sleep 100;; esac; exec c++ "$@"'
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    sweep = lab.start([lab.spec()], env=os.environ | {"CXX": str(compiler), "CWCC_CACHE": str(tmp_path)})
    lab.until((tmp_path / "compiling").exists)
    os.killpg(sweep.pid, signal.SIGINT)
    status, printed = lab.finish(sweep)
    assert status == 130 and "failed" not in printed and len(lab.runs("interrupted")) == 1


def test_a_deleted_output_dir_ends_the_sweep_with_the_cause(lab, tmp_path, capsys):
    with ThreadPoolExecutor(1) as thread:  # which also shows that a sweep needs no main thread
        sweep = thread.submit(lab.run, [lab.spec(steps=10**9)], Launcher(environment={"MARK": "set"}))
        lab.until(lambda: lab.runs("running"))
        marks = [worker.environ().get("MARK") for worker in lab.processes("cwcc.sweep.worker")]
        lab.root.rename(tmp_path / "bin")
        with pytest.raises(InputError, match=r"output_dir=.* was deleted"):
            sweep.result(120)
    assert marks == ["set"] and not lab.root.exists() and not lab.processes()
    assert "error" not in capsys.readouterr().err


def test_a_finished_sweep_shows_from_a_read_only_mount(lab):
    lab.run([lab.spec()])
    mount = f"mount --bind {lab.root} {lab.root} && mount -o remount,bind,ro {lab.root}"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "sh", "-c", mount]).returncode:
        pytest.skip("this system lets no user mount a file system")
    read_only = ["unshare", "-rm", "sh", "-c", f'{mount} && "$@"', "sh"]
    assert lab.finish(lab.start([lab.spec()], read_only)) == (0, "Nothing to train: 1/1 run done\n")


def test_writes_that_are_refused_half_way(lab):
    specs = [lab.spec(), lab.spec(20)]
    lab.run([lab.spec(seed=1)])  # the engine is compiled before files are limited
    sweep = lab.start(specs, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    status, printed = lab.finish(sweep)
    assert status == 1 and printed.count("File too large") == 2
    assert not list(lab.root.rglob("*.partial"))
    assert lab.run(specs).status == 0
    lab.check(specs)


def test_a_full_disk(lab, tmp_path):
    lab.root.mkdir()
    mount = f"mount -t tmpfs -o size=600k none {lab.root}"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", *mount.split()]).returncode:
        pytest.skip("this system lets no user mount a small file system")
    specs = [lab.spec(onset, seed=seed) for seed in range(6) for onset in (None, 10, 20)]
    script = f'{mount}; "$@"; status=$?; cp -r {lab.root} {tmp_path}/copy; exit $status'
    status, printed = lab.finish(lab.start(specs, ["unshare", "-rm", "sh", "-c", script, "sh"]))
    assert status == 1 and "No space left on device" in printed and "the disk is full" in printed
    lab.root = tmp_path / "copy"
    assert lab.run(specs).status == 0
    lab.check(specs)


def test_clean_takes_nothing_from_a_running_sweep(lab, capsys):
    lab.run([lab.spec(seed=1), lab.spec(20, seed=1)])
    (idle,) = lab.root.glob("trunks/*/*.safetensors")
    sweep = lab.start(lab.scan())
    lab.until(lambda: len(list(lab.root.glob("trunks/*/*.safetensors"))) > 1)
    os.killpg(sweep.pid, signal.SIGSTOP)
    lab.until(lambda: all(process.status() == "stopped" for process in lab.processes()))
    before = set(lab.root.rglob("*"))
    assert main(["clean", str(lab.root)]) == main(["status", str(lab.root)]) == 0
    assert before - set(lab.root.rglob("*")) == {idle}
    assert "1 sweep running now" in capsys.readouterr().out
    os.killpg(sweep.pid, signal.SIGCONT)
    status, printed = lab.finish(sweep)
    assert status == 0 and f"Trained {TREE:,} steps" in printed


def test_a_terminal_gets_a_live_line(lab):
    screen, terminal = pty.openpty()
    sweep = lab.start(lab.scan(), stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert sweep.wait() == 0
    assert f"/{TREE:,} steps".encode() in shown and b" left" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back


def test_a_native_worker_imports_nothing_heavy(lab):
    sweep = lab.start([lab.spec(steps=10**9)])
    lab.until(lambda: credited(lab))
    (worker,) = lab.processes("cwcc.sweep.worker")
    assert worker.environ()["OMP_NUM_THREADS"] == "1"
    if sys.platform == "linux":
        mapped = " ".join(region.path for region in worker.memory_maps())
        assert "/numpy/" in mapped
        assert not [name for name in ("/torch/", "/pandas/", "/scipy/", "/matplotlib/") if name in mapped]
    sweep.terminate()
    assert lab.finish(sweep)[0] == 130


def test_editing_a_preset_during_a_sweep_changes_nothing(lab, tmp_path):
    preset = tmp_path / "conf" / "experiment" / "mine.yaml"
    preset.parent.mkdir(parents=True)
    preset.write_text("seeds: 1\narms:\n  window:\n    schedule.start: [1000, 2000, 3000]\n")
    sweep = lab.command("--config-dir", tmp_path / "conf", "+experiment=mine", "hydra.launcher.n_jobs=1")
    worker, _ = lab.freeze_a_worker()
    preset.write_text("seeds: 2\narms:\n  window:\n    schedule.start: [7]\n    schedule.strength: 1\n")
    worker.terminate()  # so that even the worker starts after the edit
    worker.resume()
    assert lab.finish(sweep)[0] == 0
    assert len(lab.runs()) == 3 and credited(lab) == 5000 + 4000 + 3000
    lab.check(lab.scan((1000, 2000, 3000)))
