"""--help, --cfg and --info, and the entry point as a real process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cwcc.config.keys import owners
from cwcc.train import main

ROOT = Path(__file__).parents[2]


def python(*words):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)


@pytest.fixture
def shown(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def test_help_lists_presets_flags_and_keys(shown):
    page = shown("--help")
    assert all(word in page for word in ("window_scan", "four_layer", "--dry-run", "eval_every: 100"))
    assert "hydra/launcher=" in shown("--hydra-help")


def test_cfg_shows_the_overrides(shown):
    config = yaml.safe_load(shown("task=scan --cfg job seed=4 schedule.budget=3"))
    assert (config["seed"], config["steps"], config["model"]["dim"]) == (4, 12_000, 32)
    assert (config["schedule"]["budget"], config["schedule"]["strength"]) == (3, None)
    assert shown("seed=4 --cfg job --resolve -p task.seed") == "4\n"
    assert (
        yaml.safe_load(shown("--cfg hydra --resolve hydra.launcher.n_jobs=3"))["hydra"]["launcher"]["n_jobs"]
        == 3
    )


def test_cfg_of_a_sweep_is_itself_a_preset_with_the_same_runs(shown, write, ask):
    line = "+experiment=window_scan -m seed=1,2 schedule.width=100,200"
    write("experiment/copy.yaml", shown(f"{line} --cfg job"))
    assert ask("--config-dir my +experiment=copy").sweeps[0].members == ask(line).sweeps[0].members


def test_info_takes_a_preset_and_leaves_no_files():
    done = python("-m", "cwcc.train", "--info", "+experiment=depth", "seed=0,1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "model/four_layer" in done.stdout
    assert not any(Path.cwd().iterdir())


def test_reading_a_request_imports_no_torch_and_leaves_no_files():
    script = (
        "import sys, cwcc.train; from cwcc.config.request import read_request;"
        "read_request(['+experiment=window_scan']); print({'torch', 'pandas'} & set(sys.modules))"
    )
    assert python("-c", script).stdout == "set()\n"
    assert not any(Path.cwd().iterdir())


def test_the_reference_names_every_key_and_preset():
    page = (ROOT / "docs" / "reference" / "config.md").read_text(encoding="utf-8")
    names = [key for key in owners() if not key.endswith(".kind")]
    names += [path.stem for path in (ROOT / "conf" / "experiment").glob("*.yaml")]
    assert [name for name in names if f"`{name}`" not in page] == []
