"""A user's presets and config groups, through --config-dir."""

import codecs

import pytest

from cwcc.errors import InputError
from cwcc.spec import AdamW, ModelSpec
from cwcc.spec.schedules import Constant, NoDecay, Window

MINE = "--config-dir my +experiment=mine"
PRESET = """\
# Été
seeds: 2
steps: 2000
model:
  gamma: 0.5
arms:
  off:
    schedule: none
  fenêtre:
    schedule: window
    schedule.start: [0, 25%]
    schedule.width: 500
  constant: {schedule: constant, schedule.budget: matched}
"""
SAVED_AS = {
    "utf-8": PRESET.encode(),
    "byte-order mark and CRLF": PRESET.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": PRESET.replace("\n", "\r").encode(),
    "utf-16": codecs.BOM_UTF16_BE + PRESET.encode("utf-16-be"),
    "windows-1252": PRESET.encode("cp1252"),
    "tabs": PRESET.replace("  ", "\t").replace(": ", ":\t").encode(),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_preset_however_it_was_saved(write, ask, content):
    write("experiment/mine.yaml", content)
    members = ask(MINE).sweeps[0].members
    arms = [
        ("off", NoDecay()),
        ("fenêtre", Window(0, 500)),
        ("fenêtre", Window(500, 500)),
        ("constant", Constant()),
    ]
    assert [(m.arm, m.spec.schedule, m.spec.seed) for m in members] == [(*a, s) for a in arms for s in (0, 1)]
    assert {(m.spec.steps, m.spec.model.gamma) for m in members} == {(2000, 0.5)}


def test_an_ordinary_hydra_experiment_file(write, ask):
    write(
        "experiment/mine.yaml",
        """\
# @package _global_
defaults:
  - override /model: four_layer
  - override /hydra/launcher: joblib
optimizer:
  betas: [0.8, 0.9]
hydra:
  mode: MULTIRUN
  launcher: {n_jobs: 3}
  sweeper:
    params:
      seed: 4,5
      +schedule.start: range(0,200,100)
""",
    )
    request = ask(MINE)
    runs = [member.spec for member in request.sweeps[0].members]
    assert [(run.schedule.start, run.seed) for run in runs] == [(0, 4), (0, 5), (100, 4), (100, 5)]
    assert (runs[0].model.depth, runs[0].optimizer) == (4, AdamW(betas=(0.8, 0.9)))
    assert request.launcher.settings["n_jobs"] == 3
    assert ask(f"{MINE} hydra/launcher=basic").launcher.name == "basic"


def test_an_experiment_file_with_optional_defaults_and_tags(write, ask):
    write(
        "experiment/mine.yaml",
        "# @package _global_\ndefaults:\n  - optional local: default\n  - optional /decay: gentle\n"
        "  - override /logger: null\n  - _self_\ntags: [a, b]\nseed: 3\n",
    )
    (sweep,) = ask(MINE).sweeps
    assert (sweep.tags, [member.spec.seed for member in sweep.members]) == (("a", "b"), [3])
    write("experiment/local/default.yaml", "# @package _global_\nbatch_size: 7\n")
    write("decay/gentle.yaml", "mode: shrink\n")
    (spec,) = (member.spec for member in ask(MINE).sweeps[0].members)
    assert (spec.batch_size, spec.decay.mode) == (7, "shrink")


def test_what_follows_self_in_an_ordinary_file_wins_as_under_hydra(write, specs):
    write("experiment/base.yaml", "# @package _global_\nbatch_size: 7\n")
    for order, expected in (("[base, _self_]", 9), ("[_self_, base]", 7)):
        write("experiment/mine.yaml", f"# @package _global_\ndefaults: {order}\nbatch_size: 9\n")
        assert specs(MINE)[0].batch_size == expected


def test_files_named_like_numbers_or_saved_as_yml_are_found(write, specs):
    write("experiment/0.10.YAML", "model: 1.50\n")
    write("model/1.50.yml", "defaults: [two_layer, _self_]\ndepth: 3\n")
    for line in ("+experiment=0.10", "model=1.50", "model=1.50.yml", "model=glob(1*)"):
        assert specs(f"--config-dir my {line}")[0].model.depth == 3


def test_a_tab_inside_quotes_is_kept(write, ask):
    write("experiment/mine.yaml", "arms:\n\t'a\tb':\t{seed:\t1}  # it's\ta tab\n")
    assert [(member.arm, member.spec.seed) for member in ask(MINE).sweeps[0].members] == [("a\tb", 1)]


def test_a_preset_that_extends_another_wins_over_its_arms(write, arms):
    write("experiment/mine.yaml", "defaults: [window_scan]\nschedule.start: 7\nschedule.budget: 10\n")
    assert arms(MINE) == {
        "none": [NoDecay()],
        "constant": [Constant(5e-4)],
        "window": [Window(7, 5000, 2e-3)],
    }


def test_arms_pair_their_values_and_a_typed_group_picks_among_them(write, ask):
    write(
        "experiment/mine.yaml",
        "arms:\n  a: {optimizer: adamw, optimizer.lr: 0.01}\n  s: {optimizer: sgd, optimizer.lr: 0.5}\n",
    )
    for typed, expected in {"": [("a", 0.01), ("s", 0.5)], "optimizer=sgd": [("s", 0.5)]}.items():
        assert [(m.arm, m.spec.optimizer.lr) for m in ask(f"{MINE} {typed}").sweeps[0].members] == expected


def test_a_file_with_a_built_in_name_is_used_and_says_so(write, ask):
    path = write("experiment/window_scan.yaml", "seeds: 2\n")
    request = ask("--config-dir my +experiment=window_scan engine=torch")
    assert len(request.sweeps[0].members) == 2
    assert request.notices == [f"Using {path} in place of the built-in experiment/window_scan."]


def test_a_replaced_file_is_announced_when_another_extends_it(write, ask):
    write("experiment/window_scan.yaml", "seeds: 2\n")
    write("model/two_layer.yaml", "dim: 8\n")
    preset, model = ask("--config-dir my +experiment=depth engine=torch").notices
    assert "experiment/window_scan" in preset
    assert "model/two_layer" in model


def test_another_primary_config(write, specs):
    write("main.yaml", "defaults: [config, _self_]\nbatch_size: 7\n")
    assert specs("--config-dir my --config-name main")[0].batch_size == 7
    write("main.yaml", "defaults: [config, _self_]\nhydra: {sweeper: {params: {seed: '0,1'}}}\n")
    with pytest.raises(InputError, match="belongs in a preset"):
        specs("--config-dir my --config-name main")
    write("config.yaml", "port: 80\n")
    with pytest.raises(InputError, match=r"config\.yaml is read as the primary config"):
        specs("--config-dir my")


def test_a_group_option_of_ones_own(write, specs):
    write("model/six.yaml", "defaults: [two_layer, _self_]\r\ndepth: 6\r\n".encode("utf-16"))
    write("decay/shrink.yaml", "mode: shrink\n")
    (spec,) = specs("model=six task=scan +decay=shrink --config-dir my")
    assert (spec.model, spec.decay.mode) == (ModelSpec(depth=6, dim=32), "shrink")


def test_a_request_is_frozen_and_the_next_one_sees_an_edit(write, ask):
    write("experiment/mine.yaml", "model: mine\n")
    write("model/mine.yaml", "depth: 3\n")
    before = ask(MINE)
    write("model/mine.yaml", "depth: 5\n")
    assert [request.sweeps[0].members[0].spec.model.depth for request in (before, ask(MINE))] == [3, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "mine.yaml: is empty"),
        ("- seeds\n", "key: value"),
        ("steps: [1\nseeds: 2\n", "mine.yaml, line 2"),
        ("steps: 1\nsteps: 2\n", "line 2: steps is given twice"),
        ("schedule:\n", "schedule has no value"),
        ("arms:\n  a:\n\tsteps: 1\n", "line 3: indented with a tab"),
        ("arms:\n  a: {schedule.strat: 1}\n", "arm a: unknown key schedule.strat"),
        ("arms:\n  a: {schedule: none, schedule.start: 1}\n", "arm a: schedule.start reaches no run"),
        ("arms:\n  a: {schedule.strength: 1, schedule.budget: 1}\n", "arm a: give schedule.strength or"),
        ("arms:\n  a: {schedule.width: -1}\n", "mine, arm a: schedule.width must be at least 1"),
        ("arms:\n  a: {schedule: constant, schedule.budget: matched}\n", "needs an arm with a window"),
        ("steps: 10\nschedule.start: 50\n", "no run is left"),
        ("defaults: [mine]\n", "extends itself"),
    ],
)
def test_a_broken_preset_is_named(write, ask, content, cause):
    write("experiment/mine.yaml", content)
    with pytest.raises(InputError, match=cause):
        ask(MINE)


def test_a_misspelt_key_in_a_group_file(write, ask):
    write("model/mine.yaml", "dpeth: 6\n")
    with pytest.raises(InputError, match=r"model/mine\.yaml: unknown key model\.dpeth"):
        ask("--config-dir my model=mine")
