import json
import math
import shlex

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import cwcc
from cwcc.cli import main
from cwcc.config.request import read_spec
from cwcc.paper.theory.predictions import recipe
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.weights import initial_weights

ACTIONS = "check", "simulate", "window"
SMALL = ["task.keys=4", "task.anchors=3", "model.dim=9"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


BAD_INPUT = {
    "model.gamma": [*(f"{action} model.gamma=0" for action in ACTIONS), "window model.gamma=1e-300"],
    "task.keys=65": [f"{action} task.keys=65" for action in ACTIONS],
    "--delta": ["check --delta 0.5", "check --delta 1e-9", "window --delta 0", "window --delta nan"],
    "--seeds": ["check --seeds 1", "check --seeds 100000"],
    "integration steps": ["check model.gamma=1e-3", "simulate schedule.strength=1e3"],
    "task=modular": ["window task=modular"],
    "'steps' has no effect": ["check steps=5"],
    "--csv": ["check --csv ."],
    "--gammas": ["simulate --gammas 0,1"],
    "--onsets": ["simulate --onsets 30000"],
    "--step": ["simulate --step 0"],
    "action": ["", "prove"],
}


@pytest.mark.parametrize("named", BAD_INPUT)
def test_bad_input_gets_one_line_and_writes_nothing(named, capsys, tmp_path):
    for words in BAD_INPUT[named]:
        assert main(["theory", *words.split()]) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, []) and named in err


def test_check_prints_the_table_that_it_writes(capsys):
    assert main(["theory", "check", SMALL[0], "--csv", "new/table.csv", *SMALL[1:], "--seeds", "2"]) == 0
    lines = capsys.readouterr().out.splitlines()
    for row in pd.read_csv("new/table.csv").itertuples():
        assert any(row.claim in line and row.quantity in line and row.verdict in line for line in lines)


@pytest.mark.parametrize(
    ("model", "schedule", "strength"),
    [
        ("paper", ["schedule=piecewise", "schedule.points=[[7,0.05],[9,0]]"], 0.05),
        pytest.param(
            "repaired",
            ["schedule.start=7", "schedule.width=2", "schedule.budget=1"],
            0.5,
            marks=pytest.mark.extended,
        ),
    ],
)
def test_simulate_writes_tables_and_figures(model, schedule, strength, tmp_path):
    flags = ["--model", model, "--seeds", "2", "--onsets", "0,50", "--gammas", "0.3,0.6"]
    assert main(["theory", "simulate", *SMALL, "steps=500", "output_dir=here", *schedule, *flags]) == 0
    (directory,) = (tmp_path / "here" / "theory").iterdir()
    assert json.loads((directory / "settings.json").read_text())["model"] == model
    curves = pd.read_csv(directory / "trajectories.csv").query("seed == 1").set_index("step")
    assert curves.loc[[5, 7, 9], "lambda"].tolist() == [0, strength, 0]
    assert curves.loc[9, "m"] < curves.loc[7, "m"]
    scan = pd.read_csv(directory / "window_scan.csv")
    assert scan["arm"].tolist() == ["none"] * 2 + ["constant"] * 2 + ["window"] * 4
    assert scan["budget"][2:].nunique() == 1
    assert pd.read_csv(directory / "gamma_scan.csv")["model.gamma"].tolist() == [0.3, 0.3, 0.6, 0.6]
    for name in ("trajectories", "scans"):
        assert (directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_printed_overrides_train_the_printed_window(capsys):
    assert main(["theory", "window", "optimizer=sgd", "schedule=constant", "optimizer.lr=0.05"]) == 0
    out = capsys.readouterr().out
    spec = read_spec(shlex.split(out.split("python -m cwcc.train")[1].splitlines()[0]))
    assert f"t₁ = step {spec.schedule.start:,}\n" in out
    assert f"t₂ = step {spec.schedule.start + spec.schedule.width:,}\n" in out
    assert (spec.optimizer.lr, spec.schedule.budget(spec.steps)) == (0.05, pytest.approx(20))
    assert "No measured window" in out


def test_a_recipe_past_the_last_step_gives_no_window(capsys):
    assert main(["theory", "window", "steps=1000"]) == 0
    assert "no window to apply" in capsys.readouterr().out


@pytest.mark.parametrize("seeds", [{"seed": 3}, {"seed": 5, "init_seed": 3}])
def test_the_recipe_reads_the_runs_own_embeddings(seeds):
    spec = RunSpec(**seeds, model=ModelSpec(dim=32, gamma=0.5))
    keys = initial_weights(spec.model, spec.task.build(), 3)["token.weight"][:16].astype(float)
    sigma = np.linalg.svd(keys / np.linalg.norm(keys, axis=1)[:, None], compute_uv=False)[-1] ** 2
    opens = math.log(10) / sigma / 3e-3
    assert recipe(spec, 0.1).loc[0, ["t₁", "t₂"]].tolist() == [round(opens), round(opens * 32 / 0.5**2)]


def test_the_recipe_refuses_weights_that_have_no_initial_scale(capsys):
    spec = RunSpec()
    save_file(initial_weights(spec.model, spec.task.build(), 0), "start.safetensors")
    assert main(["theory", "window", "model.init=start.safetensors"]) == 2
    assert "model.init is outside" in capsys.readouterr().err


@pytest.mark.extended
def test_window_finds_the_scan_of_its_own_config_only(capsys):
    config = ["steps=20", "model.dim=16", "output_dir=runs"]
    cwcc.run(*config, "schedule=none,window", "schedule.start=0,10")
    for other, said in (
        ([], "Measured:"),
        (["model.gamma=0.5"], "No measured"),
        (["optimizer=sgd"], "No measured"),
    ):
        capsys.readouterr()
        assert main(["theory", "window", *config, *other]) == 0
        assert said in capsys.readouterr().out
