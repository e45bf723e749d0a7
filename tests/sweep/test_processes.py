"""Real sweeps with real workers, killed and signalled. The results must not show it."""

import json
import os
import pty
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from cwcc.cli import main
from cwcc.errors import InputError
from cwcc.store.locks import LEASE

TREE = 5000 + 3000 + 2000  # the steps of `lab.scan()`, with its trunk trained once


@pytest.fixture
def endless(lab):
    return lab.spec(steps=10**9, eval_every=10**9, seed=9)


def test_kills_of_every_process_and_then_ctrl_c_lose_nothing(lab, inline):
    sweep = lab.start(lab.scan())
    lab.until(lab.credited)
    for process in lab.processes():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    lab.until_all_end()
    assert not lab.runs("failed")
    sweep = lab.start(lab.scan())
    worker, _ = lab.freeze_a_worker()
    os.killpg(sweep.pid, signal.SIGINT)
    time.sleep(0.2)
    worker.resume()
    lab.finish(sweep, 130, "again:\n  train these")
    assert not lab.processes()
    assert lab.run(lab.scan()).steps_trained < TREE == lab.credited()
    lab.check(lab.scan())
    assert not lab.files(".launches/**/*")


@pytest.mark.extended
def test_a_killed_worker_fails_one_run_and_a_killed_job_none(lab, inline):
    sweep = lab.start(lab.scan())
    worker, run_id = lab.freeze_a_worker()
    worker.kill()
    lab.until(lambda: lab.runs("failed"))
    worker, _ = lab.freeze_a_worker()
    worker.parent().kill()
    worker.resume()
    printed = lab.finish(sweep, 1, "its worker was killed")
    assert "warning" not in printed
    assert "was killed" in (lab.root / "runs" / run_id / "log.txt").read_text()
    assert list(lab.runs("failed")) == [run_id] and len(lab.runs("done")) == 2
    assert lab.run(lab.scan()).status == 0
    lab.check(lab.scan())


def test_joblibs_workers_are_light_report_each_run_at_once_and_lose_no_step_to_a_signal(lab, endless):
    sweep = lab.start([endless, lab.spec()], stdout=subprocess.PIPE)
    assert sweep.stdout.readline().strip() == lab.spec().run_id
    worker, _ = lab.freeze_a_worker()
    assert {("OMP_NUM_THREADS", "1"), ("MARK", "set")} <= worker.environ().items()
    if psutil.LINUX:
        packages = {part for region in worker.memory_maps() for part in region.path.split("/")}
        assert packages & {"numpy", "torch", "pandas", "scipy", "matplotlib"} == {"numpy"}
    worker.resume()
    sweep.terminate()
    printed = lab.finish(sweep, 130, "LokyBackend with 2 concurrent workers")  # from hydra.launcher.verbose
    assert f"after {lab.credited():,} steps" in printed and not lab.processes()


@pytest.mark.extended
def test_a_second_signal_stops_a_worker_that_does_not_answer(lab, endless):
    sweep = lab.start([endless])
    lab.freeze_a_worker()
    lab.until(lambda: sweep.terminate() or sweep.poll() is not None)
    lab.until_all_end()
    assert not lab.runs("failed")


@pytest.mark.extended
def test_ctrl_z_suspends_the_workers_and_clean_spares_them(lab, inline, capsys):
    lab.run([lab.spec(seed=1), lab.spec(20, seed=1)])
    (idle,) = lab.files("trunks/*/*.safetensors")
    sweep = lab.start(lab.scan([1000, 2000], steps=10**9))
    lab.until(lambda: len(lab.runs("running")) == 2)
    sweep.send_signal(signal.SIGTSTP)
    lab.until(lambda: all(process.status() == "stopped" for process in lab.processes()))
    before = lab.files().keys()
    assert main(["clean", str(lab.root)]) == main(["status", str(lab.root)]) == 0
    assert before - lab.files().keys() == {idle} and "1 sweep running now" in capsys.readouterr().out
    sweep.send_signal(signal.SIGCONT)
    steps = lab.credited()
    lab.until(lambda: lab.credited() > steps)
    sweep.terminate()
    lab.finish(sweep, 130)


@pytest.mark.extended
def test_a_worker_checkpoints_and_ends_when_its_command_is_killed(lab, endless):
    sweep = lab.start([endless])
    lab.until(lab.credited)
    sweep.kill()
    lab.until_all_end()
    assert lab.runs("interrupted")[endless.run_id].launch is None  # it let go of the run itself


@pytest.mark.extended
def test_overlapping_sweeps_train_each_run_once(lab):
    sweeps = [lab.start(lab.scan(onsets)) for onsets in [(None, 2000), (2000, 3000)]]
    trained = 0
    for sweep in sweeps:
        printed = lab.finish(sweep, 0, "2/2 runs done")
        assert "warning" not in printed
        trained += int(printed.partition("Trained ")[2].partition(" ")[0].replace(",", "") or 0)
    lab.check(lab.scan())
    # Neither knew of the other's forks, so a stretch of the trunk may have been passed over once.
    assert TREE <= trained == lab.credited() <= TREE + 1000


@pytest.mark.extended
def test_another_hosts_lock_holds_until_its_lease_ends_and_then_its_worker_writes_nothing(lab, inline):
    specs = lab.scan([None])
    sweep = lab.start(specs)
    worker, _ = lab.freeze_a_worker()
    locks = lab.files(".locks/[!l]*")
    for lock in locks:
        lock.write_text(json.dumps({"host": "elsewhere"}))
    with ThreadPoolExecutor(1) as thread:  # which also shows that a sweep needs no main thread
        second = thread.submit(lab.run, [*specs, lab.spec(seed=1)])
        assert list(lab.until(lambda: lab.runs("done"))) == [lab.spec(seed=1).run_id]
        for lock in locks:
            os.utime(lock, (time.time() - LEASE,) * 2)
        assert second.result().status == 0
    files = lab.files("runs/*/*")
    worker.resume()
    lab.finish(sweep, 0, "another took over its run")
    assert lab.files("runs/*/*") == files


@pytest.mark.extended
def test_an_interrupted_compilation_is_no_failure(lab, tmp_path):
    compiler = tmp_path / "slow-c++"
    script = f'case "$*" in *library.cpp*) touch "{tmp_path}/compiling"; exec sleep 100;; esac; exec c++ "$@"'
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    sweep = lab.start([lab.spec()], env={"CXX": str(compiler), "CWCC_CACHE": str(tmp_path)})
    lab.until((tmp_path / "compiling").exists)
    os.killpg(sweep.pid, signal.SIGINT)
    lab.finish(sweep, 130)
    assert len(lab.runs("interrupted")) == 1


@pytest.mark.extended
def test_a_deleted_output_dir_ends_the_sweep_with_the_cause(lab, endless, tmp_path, capsys):
    with ThreadPoolExecutor(1) as thread:
        sweep = thread.submit(lab.run, [endless])
        lab.until(lambda: lab.runs("running"))
        lab.root.rename(tmp_path / "bin")
        with pytest.raises(InputError, match=r"output_dir=.* was deleted"):
            sweep.result(120)
    assert not lab.root.exists() and "error" not in capsys.readouterr().err


def mounted(mount, afterwards="true"):
    """The start of a command line that runs a program under a private `mount`."""
    if subprocess.run(f"unshare -rm sh -c '{mount}'", shell=True).returncode:
        pytest.skip("this system lets no user mount a file system")
    return ["unshare", "-rm", "sh", "-c", f'{mount}; "$@"; status=$?; {afterwards}; exit $status', "sh"]


@pytest.mark.extended
def test_a_finished_sweep_shows_from_a_read_only_mount(lab, inline):
    lab.run([lab.spec()])
    read_only = mounted(f"mount --bind {lab.root} {lab.root} && mount -o remount,bind,ro {lab.root}")
    assert lab.finish(lab.start([lab.spec()], read_only), 0) == "Nothing to train: 1/1 run done\n"


@pytest.mark.extended
def test_writes_that_are_refused_half_way(lab, inline):
    lab.run([lab.spec(seed=1)])  # the engine is compiled before files are limited
    sweep = lab.start(
        [lab.spec()], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    lab.finish(sweep, 1, "File too large")
    assert not lab.files("**/*.partial")


@pytest.mark.extended
def test_a_full_disk(lab, inline, tmp_path):
    lab.root.mkdir()
    small = mounted(f"mount -t tmpfs -o size=600k none {lab.root}", f"cp -r {lab.root} {tmp_path}/copy")
    specs = [lab.spec(onset, seed=seed) for seed in range(6) for onset in (None, 10, 20)]
    lab.finish(lab.start(specs, small), 1, "No space left on device", "the disk is full")
    lab.root = tmp_path / "copy"
    assert lab.run(specs).status == 0
    lab.check(specs)


@pytest.mark.extended
def test_a_terminal_gets_a_live_bar_with_the_metric_of_the_runs_in_hand(lab, endless):
    screen, terminal = pty.openpty()
    sweep = lab.start([endless], stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
        while chunk := output.read(4096):
            if b"ood_acc 0" not in shown and b"ood_acc 0" in shown + chunk:
                sweep.terminate()
            shown += chunk
    assert sweep.wait() == 130 and b"/1,000,000,000 steps" in shown and b" left" in shown


@pytest.mark.extended
def test_editing_a_preset_during_a_sweep_on_the_basic_launcher_changes_nothing(lab, tmp_path):
    preset = tmp_path / "experiment" / "mine.yaml"
    preset.parent.mkdir()
    preset.write_text("seeds: 1\narms:\n  window:\n    schedule.start: [1000, 2000, 3000]\n")
    sweep = lab.command(f"--config-dir {tmp_path} +experiment=mine hydra/launcher=basic steps=5000")
    worker, _ = lab.freeze_a_worker()
    preset.write_text("seeds: 2\narms:\n  window:\n    schedule.start: [7]\n")
    worker.terminate()  # so that even the worker starts after the edit
    worker.resume()
    lab.finish(sweep, 0)
    assert lab.credited() == 5000 + 4000 + 3000
    lab.check(lab.scan((1000, 2000, 3000)))
