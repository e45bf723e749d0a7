"""A user's presets and config groups, through --config-dir."""

import pytest

from cwcc.config.catalog import Catalog
from cwcc.config.request import Auto
from cwcc.spec import ModelSpec
from cwcc.spec.schedules import Constant, NoDecay, Window

GLOBAL = "# @package _global_\n"
PRESET = """\
# Été
steps: 2000
model:
  gamma: 0.5
arms:
  off:  # it's the baseline
    schedule: none
  'la\tfenêtre':
    schedule.start: [0, 25%]
  constant: {schedule: constant, schedule.budget: matched}
"""
SAVED = [
    PRESET.encode(),
    PRESET.replace("\n", "\r\n").encode("utf-8-sig"),
    PRESET.replace("\n", "\r").encode("utf-16"),
    PRESET.encode("cp1252"),
    PRESET.replace("  ", "\t").replace(": ", ":\t"),
    PRESET.replace("  ", "\xa0"),
]


@pytest.mark.parametrize("content", SAVED, ids=range(len(SAVED)))
def test_a_preset_however_it_was_saved(mine, ask, content):
    members = ask(mine(content)).sweeps[0].members
    assert [member.arm for member in members] == ["off", "la\tfenêtre", "la\tfenêtre", "constant"]
    assert [m.spec.schedule for m in members] == [NoDecay(), Window(0, 500), Window(500, 500), Constant()]
    assert members[0].spec.model.gamma == 0.5


PAIRED = "arms: {a: {optimizer: adamw, batch_size: 1}, s: {optimizer: sgd, batch_size: 2}}"


@pytest.mark.parametrize(
    ("content", "typed", "field", "expected"),
    [
        (GLOBAL + "defaults: [base, _self_]\nbatch_size: 9", "", "batch_size", [9]),
        (GLOBAL + "defaults: [_self_, base]\nbatch_size: 9", "", "batch_size", [7]),
        (
            GLOBAL + "defaults: [optional local: default, override /logger: null]",
            "",
            "seed",
            [0],
        ),
        (PAIRED, "", "batch_size", [1, 2]),
        (PAIRED, "optimizer=sgd", "batch_size", [2]),
        ("seeds: auto\nlooks: [3, 6]", "seed=4", "seed", [4]),
        (
            "defaults: [window_scan]\nseeds: 1\nschedule.start: 7\nschedule.budget: 10",
            "",
            "schedule",
            [NoDecay(), Constant(5e-4), Window(7, 5000, 2e-3)],
        ),
        ("arms: {a: {}, b: {intervention: freeze}}", "", "schedule", [NoDecay(), NoDecay()]),
        (
            "arms: {a: {schedule.width: 9}, b: {intervention: lr}}",
            "",
            "schedule",
            [Window(width=9), NoDecay()],
        ),
    ],
)
def test_the_runs_of_a_preset(write, mine, specs, content, typed, field, expected):
    write("experiment/base.yaml", GLOBAL + "batch_size: 7")
    assert [getattr(spec, field) for spec in specs(mine(content) + typed)] == expected


def test_a_preset_may_add_seeds(ask, mine):
    assert ask(mine("seeds: auto\nlooks: [3, 6]")).auto == Auto((3, 6), None, 0)


def test_an_ordinary_hydra_experiment_file(mine, ask):
    line = mine(
        GLOBAL
        + """
defaults: [override /model: four_layer, override /hydra/launcher: joblib]
optimizer: {betas: [0.8, 0.9]}
tags: [a, b]
hydra:
  mode: MULTIRUN
  launcher: {n_jobs: 3}
  sweeper:
    params:
      seed: 4,5
      +schedule.start: range(0,200,100)
"""
    )
    request = ask(line)
    runs = [member.spec for member in request.sweeps[0].members]
    assert [(run.schedule.start, run.seed) for run in runs] == [(0, 4), (0, 5), (100, 4), (100, 5)]
    assert (runs[0].model.depth, runs[0].optimizer.betas, request.sweeps[0].tags) == (
        4,
        (0.8, 0.9),
        ("a", "b"),
    )
    assert request.launcher.settings["n_jobs"] == 3
    assert ask(line + "hydra/launcher=basic").launcher.name == "basic"


def test_group_files_are_found_however_they_are_named_or_saved(write, specs):
    write("experiment/0.10.yaml", "model: 1.50")
    write("model/1.50.yaml", "defaults: [two_layer, _self_]\r\ndepth: 3".encode("utf-16"))
    write("decay/gentle.yaml", "mode: shrink")
    for line in ("+experiment=0.10", "model=1.50.yaml", "model=glob(1*)"):
        (spec,) = specs(f"{line} task=scan +decay=gentle --config-dir my")
        assert (spec.model, spec.decay.mode) == (ModelSpec(depth=3, dim=32), "shrink")


def test_a_file_with_a_built_in_name_replaces_it(write, specs):
    write("experiment/window_scan.yaml", "seeds: 2")
    assert len(specs("--config-dir my +experiment=depth")) == 2


def test_each_request_reads_the_files_afresh(write, specs, monkeypatch):
    monkeypatch.setattr("cwcc.config.layout.Catalog", Catalog)
    for size in (7, 9):
        write("main.yaml", f"defaults: [config, _self_]\nbatch_size: {size}")
        assert specs("--config-dir my --config-name main")[0].batch_size == size


@pytest.mark.parametrize(
    ("name", "content", "typed", "cause"),
    [
        ("model/mine", "dpeth: 6", "model=mine", "unknown key model.dpeth"),
        ("config", "port: 80", "", "primary config"),
        (
            "main",
            "defaults: [config, _self_]\nhydra: {sweeper: {params: {seed: '0,1'}}}",
            "-cn main",
            "preset",
        ),
    ],
)
def test_a_broken_config_file_is_named(write, name, content, typed, cause, refused):
    write(f"{name}.yaml", content)
    refused(f"--config-dir my {typed}", cause)


BROKEN = {
    "": "empty",
    "- seeds": "key: value",
    "steps: [1\nseeds: 2": "line 2",
    "steps: 1\nsteps: 2": "line 2.*steps",
    "model.dim: 8\nmodel: {dim: 4}": "model.dim",
    "schedule:": "schedule",
    "arms:\n  a:\n\tsteps: 1": "line 3.*tab",
    "arms: {a: {schedule.strat: 1}}": "arm a.*schedule.strat",
    "arms: {a: {schedule: none, schedule.start: 1}}": "arm a: schedule.start",
    "arms: {a: {schedule.strength: 1, schedule.budget: 1}}": "schedule.budget",
    "arms: {a: {schedule.width: -1}}": "arm a: schedule.width",
    "arms: {a: {schedule: constant, schedule.budget: matched}}": "window",
    "steps: 10\nschedule.start: 50": "dropped",
    "seeds: 3\nlooks: [3, 6]": "looks",
    "defaults: [mine]": "itself",
}


@pytest.mark.parametrize("content", BROKEN)
def test_a_broken_preset_is_named(mine, content, refused):
    refused(mine(content), f"mine.*{BROKEN[content]}")
