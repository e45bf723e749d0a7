"""The command line wins, with and without a preset."""

import re
from pathlib import Path

import numpy as np
import pytest

from cwcc.config.arguments import parse_arguments
from cwcc.config.layout import read_layout
from cwcc.config.request import Auto, read_request, read_spec
from cwcc.config.specs import read_value
from cwcc.spec import SGD, AdamW, ModelSpec, Muon, RunSpec
from cwcc.spec.interventions import Freeze, Intervention, ScaleRate
from cwcc.spec.schedules import Constant, NoDecay, Piecewise, Triggered, Window

SCAN = "+experiment=window_scan seed=0"
ONE = f"{SCAN} schedule.start=7"
BUDGET = "+experiment=budget seed=0 schedule.start=7 schedule.width=1000"
NONE = NoDecay()

# By a field of the spec: commands, each with that field's value in every run.
RUNS = {
    "seed": {
        "-m seed=0,1": [0, 1],
        "++seed='range(2)' --multirun schedule=none,window": [0, 1, 0, 1],
    },
    "steps": {
        "steps=2e4,20_000,20000.0,${oc.env:STEPS}": [20_000],
        "task=scan": [12_000],
        "steps=7 task=scan": [7],
        # With recovery, each run ends after its window, and its reference there too.
        "steps=100 schedule=none,window schedule.start=0,100% recovery=10%": [35, 135, 35, 135],
        "steps=100 schedule=window intervention=none,lr intervention.start=0,50 recovery=0": [50, 75, 50, 75],
        "steps=100 recovery=5,20": [55, 70],
    },
    "batch_size": {
        "batch_size=full,7": ["full", 7],
        "seed=3,4 'batch_size=${oc.select:task.seed,9}'": [3, 4],
        "+a=steps,eval_every batch_size=${${a}}": [20_000, 100],
    },
    "schedule": {
        "schedule.start=100,100,1e2,0.5%,400": [Window(100), Window(400)],
        "schedule.width=2000": [Window(5000, 2000)],
        "~schedule.strength schedule.budget=10": [Window(strength=2e-3)],
        "schedule=constant schedule.budget=10": [Constant(5e-4)],
        "steps=2000 schedule.start=12.5%": [Window(250, 500)],
        "schedule=window,constant schedule.start=1,2": [Window(1), Window(2), Constant()],
        "schedule.start=sort(choice(8,7))": [Window(7), Window(8)],
        "schedule.start=1 schedule.start=2": [Window(2)],
        "schedule=glob(*n*,exclude=window)": [Constant(), NONE],
        "schedule.kind=none": [NONE],
        "~schedule": [NONE],
        "schedule={start:1,width:2}": [Window(1, 2)],
        "+n=1,2 schedule.start=${n}0 schedule.width=${.start}": [Window(10, 10), Window(20, 20)],
        "schedule=piecewise schedule.points=[[10%,0.1],[4e3,0]]": [Piecewise(((2000, 0.1), (4000, 0)))],
        f"{SCAN} +schedule.start=100,400": [NONE, Constant(), Window(100), Window(400)],
        f"{ONE} schedule.width=2000": [NONE, Constant(4e-4), Window(7, 2000)],
        f"{ONE} schedule.budget=10": [NONE, Constant(5e-4), Window(7, 5000, 2e-3)],
        BUDGET: [Window(7, 1000, 0.02)],
        f"{BUDGET} schedule.strength=0.5": [Window(7, 1000, 0.5)],
        "+experiment=grokking seed=0 schedule=window ~schedule.width ~schedule.strength": [
            Window(3000, 7500)
        ],
        "+experiment=triggered seed=0 model.gamma=1 model.depth=2 optimizer=sgd schedule=constant,triggered "
        "schedule.until=none schedule.budget=10": [Constant(5e-4), Triggered(strength=2e-3)],
        # A key that changes some runs may share a baseline.
        "schedule=none,window decay.mode=coupled,shrink": [NONE, NONE, Window(), Window()],
        "schedule=none optimizer.weight_decay=0.1 decay.targets=qk,mlp": [NONE, NONE],
        # An intervention comes alone, unless a schedule is mentioned.
        "intervention=none,freeze": [NONE, NONE],
        "intervention=freeze schedule=constant": [Constant()],
        "intervention=freeze schedule.start=7": [Window(7)],
        "+experiment=basin seed=0 model.gamma=1 intervention=freeze": [Window()],
    },
    "intervention": {
        "intervention=none,freeze": [Intervention(), Freeze()],
        "intervention=lr intervention={start:10%,width:50,strength:2}": [ScaleRate(2000, 50, 2)],
    },
    "model": {
        f"{ONE} model=four_layer": [ModelSpec(4, causal=False)] * 3,
        "+experiment=depth seed=0 model=two_layer model.causal=true": [ModelSpec()] * 9,
        "task=chain,additive,scan": [ModelSpec(causal=False), ModelSpec(), ModelSpec(dim=32)],
        "task=modular model.dim=16 model.attention_bias=true model.tied_head=true model.output_scale=0.5": [
            ModelSpec(dim=16, attention_bias=True, tied_head=True, output_scale=0.5)
        ],
    },
    "optimizer": {
        "+experiment=optimizers seed=0 optimizer=sgd": [SGD()] * 5,
        "task=scan optimizer=adamw,sgd": [AdamW(1e-4), SGD(0.1)],
        "optimizer.lr_schedule=linear optimizer.lr_steps=200%": [
            AdamW(lr_schedule="linear", lr_steps=40_000)
        ],
        "optimizer=sgd,muon optimizer.warmup=1% optimizer.lr_schedule=cosine optimizer.clip=1": [
            kind(warmup=200, lr_schedule="cosine", lr_steps=20_000, clip=1) for kind in (SGD, Muon)
        ],
    },
}


@pytest.mark.parametrize(("field", "line"), [(field, line) for field in RUNS for line in RUNS[field]])
def test_the_runs_of_a_command(specs, monkeypatch, field, line):
    monkeypatch.setenv("STEPS", "20000")
    assert [getattr(spec, field) for spec in specs(line)] == RUNS[field][line]


def test_no_overrides_give_the_specs_defaults(ask):
    request = ask("--dry-run engine=torch")
    (sweep,) = request.sweeps
    (member,) = sweep.members
    assert member.spec == RunSpec(engine="torch", model=ModelSpec(causal=False))
    assert (sweep.experiment, member.arm, request.auto, request.dry_run) == (None, None, None, True)
    assert sweep.command == "python -m cwcc.train engine=torch"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("scan_jump schedule=constant", {("constant", Constant(5e-3))}),
        ("budget schedule=constant", {("constant", Constant())}),
        ("basin schedule=window,none", {("window", Window()), ("none", NONE)}),
    ],
)
def test_a_typed_schedule_picks_arms_and_never_mislabels_one(ask, line, expected):
    members = ask(f"seed=0 +experiment={line}").sweeps[0].members
    assert {(member.arm, member.spec.schedule) for member in members} == expected


@pytest.mark.parametrize(
    ("line", "strengths"),
    [
        ("schedule.start=18500 schedule.width=1000,2000 schedule.strength=0.01,0.02", [5e-4, 1e-3, 2e-3]),
        ("steps=2000,4000 schedule.width=100", [2e-4, 1e-4]),
    ],
)
def test_the_baseline_runs_once_for_each_nominal_budget(specs, line, strengths):
    assert [
        run.schedule.strength for run in specs(f"{SCAN} {line}") if run.schedule.kind == "constant"
    ] == strengths


@pytest.mark.parametrize("mode", ["decoupled", "shrink"])
def test_equal_budgets_are_equal_doses_under_a_falling_rate(specs, mode):
    runs = specs(f"{SCAN} steps=400 optimizer.lr_schedule=cosine decay.mode={mode} schedule.budget=2")
    rates = (1 + np.cos(np.pi * np.arange(400) / 400)) / 2 if mode == "decoupled" else np.ones(400)
    assert [run.schedule.values(0, 400) @ rates for run in runs] == pytest.approx([0] + [2] * 8)


def test_with_recovery_a_matched_baseline_spends_its_budget_at_each_length(specs):
    runs = specs(f"{SCAN} steps=100 schedule.start=0,50 recovery=25 schedule=constant,window")
    assert [(run.steps, run.schedule.budget(run.steps)) for run in runs] == [(50, 0.1), (100, 0.1)] * 2


def test_the_other_seeds_follow_the_seed_unless_given(specs):
    runs = specs("seed=3,4 task.seed=9") + specs("seed=3 init_seed=5,6")
    seeds = [(run.task.seed, run.to_dict()["init_seed"], run.to_dict()["batch_seed"]) for run in runs]
    assert seeds == [(9, 3, 3), (9, 4, 4), (3, 5, 3), (3, 6, 3)]


def test_seed_auto_holds_every_seed_up_to_the_last_look(ask, specs):
    request = ask(f"{ONE} seed=auto looks=2,4 seed_start=30 reference=schedule.start=7")
    assert request.auto == Auto((2, 4), "schedule.start=7", 30)
    assert [member.spec for member in request.sweeps[0].members] == specs(f"{ONE} seed=30,31,32,33")


def test_a_commands_own_defaults_yield_to_the_users():
    assert read_request(["looks=2"], defaults={"seed": "auto"}).auto.looks == (2,)
    assert read_request(["seed=0"], defaults={"seed": "auto"}).auto is None


def test_several_presets_give_a_sweep_each_and_an_override_need_reach_only_one(ask):
    sweeps = ask("+experiment=E7,e3,onset_fine schedule.start=5 seed=0 max_runs=6").sweeps
    assert [(s.experiment, len(s.members)) for s in sweeps] == [("onset_fine", 1), ("condensation", 5)]


@pytest.mark.parametrize(
    ("line", "runs", "notices"),
    [
        ("+experiment=onset_coarse steps=1000", 2, ["schedule's window is cut short", "dropped"]),
        ("intervention=reshuffle intervention.width=100%", 1, ["intervention's window is cut short"]),
        ("+experiment=budget schedule.start=100", 2, ["repeats"] * 4),
        # 1 − exp(−3e-3 × 4e-3 × 5000) is 5.8%.
        ("decay.mode=decoupled schedule.strength=1e-3,4e-3,1", 3, ["in 2 of 3 runs.*6%"]),
        ("model.gamma=0.5,1 engine=auto", 2, ["torch"]),
    ],
)
def test_each_notice_is_shown_once(ask, monkeypatch, line, runs, notices):
    monkeypatch.setattr("cwcc.engines.native.build.obstacle", lambda _: "no compiler was found")
    request = ask(f"seed=0 engine=torch {line}")
    assert len(request.sweeps[0].members) == runs
    assert all(re.search(*pair) for pair in zip(notices, request.notices, strict=True))


def test_data_files_are_read_once_and_named_by_content(specs):
    Path("a.txt").write_text("IN: a OUT: A\nIN: b a OUT: B A\n")
    line = "task=files task.train=a.txt task.test=a.txt seed=0,1"
    first, second = specs(line)
    assert first.task is second.task
    Path("a.txt").write_text("IN: b OUT: B\n")
    assert specs(line)[0].run_id != first.run_id


@pytest.mark.parametrize("task", ["files task.test=1.10", "text task.context=4"])
def test_a_further_test_set_can_be_the_metric(ask, task):
    Path("1.10").write_text("IN: a OUT: A\n" * 9)
    (sweep,) = ask(f"task={task} task.train=1.10 +task.tests.val=1.10 metric=val_loss").sweeps
    assert list(sweep.members[0].spec.task.build().tests) == ["val"]


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("separator==", "="),
        ("separator='='", "="),
        ("separator=,", ","),
        ("separator= -> ", " -> "),
        ("separator=1.0", "1.0"),
        ("separator=null", None),
        (r"tokens=<[^>]+>|\d{1,3}", r"<[^>]+>|\d{1,3}"),
        ("tokens=[a-z]", "[a-z]"),
        ("tokens='[^']*'|.", "'[^']*'|."),
        ("input=1.10", "1.10"),
        ("input=[x,true, première colonne,'a,b']", ["x", "true", "première colonne", "a,b"]),
        ("train=[é.src,1.10]", [Path("é.src"), Path("1.10")]),
        ("train=data (1, copy).csv", Path("data (1, copy).csv")),
    ],
)
def test_text_about_a_file_arrives_as_typed(override, value):
    (grid,) = read_layout(parse_arguments(["task=files", f"task.{override}"])).all_grids
    assert [read_value(key, each) for key in grid.axes for each in grid.axes[key]] == [value]


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("", (None, (), "ood_acc", None)),
        ("name=1.10 tags=[été,007] metric=ood_loss margin=0.1", ("1.10", ("été", "007"), "ood_loss", 0.1)),
        ("name=${task.kind}\xa0try tags=a,b metric=-bridge", ("anchor\xa0try", ("a", "b"), "-bridge", None)),
    ],
)
def test_labels_and_a_logger_change_no_id(ask, line, labels):
    request = ask(f"{line} logger=wandb logger.project=2024")
    (sweep,) = request.sweeps
    assert (sweep.name, sweep.tags, sweep.metric, sweep.margin) == labels
    assert (request.logger["project"], sweep.members[0].spec) == ("2024", read_spec([]))
