"""`cwcc.run`: its arguments, and real sweeps from a script and from a notebook."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cwcc
from cwcc.analysis import load_runs
from cwcc.config.mappings import words_of
from cwcc.config.request import read_request
from cwcc.errors import InputError

ROOT = Path(__file__).parents[1]
TINY = {"steps": 8, "model": {"dim": 16}, "hydra.launcher.n_jobs": 1}


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_a_dict_gives_the_runs_that_the_same_preset_gives():
    Path("experiment").mkdir()
    Path("experiment/same.yaml").write_text(
        "seeds: 2\nmodel: {gamma: [0.5, 1.1]}\noptimizer.betas: [0.8, 0.9]\nschedule: [window, none]\n"
        "schedule.start: range(0,200,100)\nschedule.width: [10%]\nname: a, b\ntags: ['1.10', x y]\n"
        "output_dir: é (1)\n",
        encoding="utf-8",
    )
    settings = {
        "seeds": 2,
        "model": {"gamma": np.array([0.5, 1.1])},
        "optimizer.betas": (0.8, 0.9),
        "schedule": ["window", "none"],
        "schedule.start": range(0, 200, 100),
        "schedule.width": ["10%"],
        "name": "a, b",
        "tags": ["1.10", "x y"],
        "output_dir": Path("é (1)"),
    }

    def described(*arguments):
        request = read_request(list(words_of(arguments)))
        (sweep,) = request.sweeps
        return [member.spec for member in sweep.members], sweep.name, sweep.tags, request.output_dir

    assert described(settings) == described("--config-dir .", "+experiment=same")
    assert len(described(settings)[0]) == 12


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ({"schedule.strat": 1}, "did you mean schedule.start"),
        ({"seed": []}, "seed has no value"),
        ({"seed": {0, 1}}, "not a set"),
        ({"seed": range(10**9)}, "past max_runs"),
        (["seed=0"], "strings and dicts"),
        ("name=a steps=5", "a string of its own"),
        ("--help", "python -m cwcc.train"),
    ],
)
def test_bad_input_raises_before_any_work(argument, cause):
    with pytest.raises(InputError, match=cause):
        cwcc.run(argument, "--dry-run")
    assert not any(Path.cwd().iterdir())


def test_it_returns_this_sweeps_frame_and_trains_nothing_twice(capsys):
    cwcc.run(TINY, "schedule=none", {"seed": 7})
    runs = cwcc.run(TINY, "schedule=none", {"seed": [0, 1], "name": "pair"})
    assert sorted(runs["seed"]) == [0, 1]
    assert set(runs["status"]) == {"done"}
    assert len(load_runs("outputs")) == 3
    capsys.readouterr()
    assert cwcc.run(TINY, "schedule=none", "seed=0,1", "name=pair").equals(runs)
    assert "Nothing to train" in capsys.readouterr().err


@pytest.mark.extended
def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(f"import cwcc\nprint(len(cwcc.run({TINY}, 'schedule=none', 'seed=0,1')))\n")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr


@pytest.mark.extended
def test_a_notebook_shows_a_bar_and_an_interrupt_keeps_a_checkpoint():
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    # Jupyter's stop button sends SIGINT to the kernel.
    cell = f"""
import os, pathlib, signal, threading, time
import cwcc

def press_stop():
    while not list(pathlib.Path("outputs").glob("runs/*/config.yaml")):
        time.sleep(0.05)
    time.sleep(1)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=press_stop, daemon=True).start()
try:
    cwcc.run({TINY}, "schedule=none", "steps=10000000")
except KeyboardInterrupt:
    print("stopped")
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbclient.NotebookClient(notebook, timeout=300).execute()
    shown = "".join(str(output.get("text", output.get("data"))) for output in notebook.cells[0].outputs)
    assert "stopped" in shown
    assert "/10,000,000 steps" in shown
    (run,) = load_runs("outputs").itertuples()
    assert run.status == "interrupted"
    assert run.step > 0
