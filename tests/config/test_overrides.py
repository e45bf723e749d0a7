"""The command line wins, with and without a preset, and Hydra's habits work."""

from dataclasses import replace
from pathlib import Path

import pytest

from cwcc.config.arguments import parse_arguments
from cwcc.config.layout import read_layout
from cwcc.config.request import read_spec
from cwcc.config.specs import read_value
from cwcc.spec import SGD, AdamW, ModelSpec, RunSpec
from cwcc.spec.schedules import Constant, NoDecay, Piecewise, Window

SCAN = "+experiment=window_scan"
ONSETS = range(0, 15_001, 2500)


def test_no_overrides_give_the_specs_defaults(ask):
    request = ask("engine=torch")
    ((member,),) = (sweep.members for sweep in request.sweeps)
    assert (request.sweeps[0].experiment, member.arm) == (None, None)
    assert member.spec == RunSpec(engine="torch", model=ModelSpec(causal=False))
    assert (request.output_dir, request.dry_run) == (Path.cwd() / "outputs", False)


@pytest.mark.parametrize(
    "line",
    ["{} -m seed=0,1", "-m {} seed=0,1", "{} seed=0,1 --multirun", "{} seed=0,1", "{} ++seed='range(2)'"],
)
def test_multirun_is_optional_and_goes_anywhere(specs, line):
    assert [spec.seed for spec in specs(line.format(SCAN))] == [0, 1] * 9


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_typed_onsets_replace_the_scanned_ones(arms, ask, prefix):
    line = f"{SCAN} {prefix}schedule.start=100,400"
    assert arms(line) == {
        "none": [NoDecay()],
        "constant": [Constant(1e-3)],
        "window": [Window(100), Window(400)],
    }
    assert len(ask(line).sweeps[0].members) == 12


def test_a_width_holds_whichever_of_strength_and_budget_the_preset_states(arms):
    scan = arms(f"{SCAN} schedule.width=2000")
    assert scan["window"] == [Window(onset, 2000, 4e-3) for onset in ONSETS]
    assert scan["constant"] == [Constant(4e-4)]
    assert arms("+experiment=budget schedule.width=1000")["middle_wide"] == [Window(7500, 1000, 2e-2)]


def test_a_budget_clears_the_strength_and_a_strength_the_budget(arms):
    scan = arms(f"{SCAN} schedule.budget=10")
    assert scan["window"] == [Window(onset, 5000, 2e-3) for onset in ONSETS]
    assert scan["constant"] == [Constant(5e-4)]
    assert arms("+experiment=budget schedule.strength=0.5")["late_narrow"] == [Window(18_000, 2000, 0.5)]


def test_the_baseline_runs_once_for_each_nominal_budget(arms, specs):
    found = arms(f"{SCAN} schedule.start=19000 schedule.width=1000,2000 schedule.strength=0.01,0.02")
    assert found["constant"] == [Constant(5e-4), Constant(1e-3), Constant(2e-3)]
    runs = specs(f"{SCAN} seed=0 steps=2000,4000 schedule.width=100")
    baselines = [(run.steps, run.schedule.strength) for run in runs if run.schedule.kind == "constant"]
    assert baselines == [(2000, 2e-4), (4000, 1e-4)]


def test_typed_groups_reach_every_arm(specs):
    paper = specs(SCAN)
    assert specs(f"{SCAN} model=four_layer") == [
        replace(run, model=ModelSpec(depth=4, causal=False)) for run in paper
    ]
    assert specs(f"{SCAN} optimizer=sgd") == [replace(run, optimizer=SGD()) for run in paper]
    assert specs("+experiment=depth model=two_layer") == paper
    assert [run.optimizer for run in specs("+experiment=optimizers optimizer=sgd")] == [SGD()] * 15


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("+experiment=scan_jump schedule=constant", {"constant": [Constant(5e-3)]}),
        (f"{SCAN} schedule=constant schedule.strength=0.1", {"constant": [Constant(0.1)]}),
        ("+experiment=budget schedule=constant", {"constant": [Constant(1e-3)]}),
        ("+experiment=basin schedule=window,none", {"window": [Window()], "none": [NoDecay()]}),
    ],
)
def test_a_typed_schedule_picks_arms_and_never_mislabels_one(arms, line, expected):
    assert arms(line) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("schedule.start=100,400", [Window(100), Window(400)]),
        ("schedule.width=2000", [Window(5000, 2000, 4e-3)]),
        ("schedule.budget=10", [Window(5000, 5000, 2e-3)]),
        ("~schedule.strength schedule.budget=10", [Window(5000, 5000, 2e-3)]),
        ("schedule=constant schedule.budget=10", [Constant(5e-4)]),
        ("steps=2000 schedule.start=12.5% schedule.width=25%", [Window(250, 500)]),
        ("schedule=window,constant schedule.start=1,2", [Window(1), Window(2), Constant()]),
        ("schedule.start=100,100,1e2,0.5%", [Window(100)]),
        ("schedule.start=sort(range(25,0,-10))", [Window(5), Window(15), Window(25)]),
        ("schedule.start=range(0%,50%,10%)", [Window(onset) for onset in range(0, 10_000, 2000)]),
        ("schedule.start=choice(7,8)", [Window(7), Window(8)]),
        ("schedule.start=1 schedule.start=2", [Window(2)]),
        ("schedule=glob(*n*,exclude=window)", [Constant(), NoDecay()]),
        ("schedule.kind=none", [NoDecay()]),
        ("~schedule", [NoDecay()]),
        ("schedule={start:1,width:2}", [Window(1, 2)]),
        ("schedule.start=10,20 schedule.width=${schedule.start}", [Window(10, 10), Window(20, 20)]),
        ("+n=1,2 schedule.start=${n}00", [Window(100), Window(200)]),
        ("schedule.start=9 schedule.width=${.start}", [Window(9, 9)]),
        ("schedule=piecewise schedule.points=[[10%,0.1],[4e3,0]]", [Piecewise(((2000, 0.1), (4000, 0)))]),
        ("+experiment=basin seed=0 ~model.gamma ~schedule.width steps=40000", [Window(10_000, 5000)]),
    ],
)
def test_schedules(specs, line, expected):
    assert [spec.schedule for spec in specs(line)] == expected


@pytest.mark.parametrize("text", ["2e4", "20_000", "20000.0", "${oc.env:STEPS}"])
def test_spellings_of_a_number_give_one_run(monkeypatch, text):
    monkeypatch.setenv("STEPS", "20000")
    assert read_spec([f"steps={text}"]).run_id == read_spec([]).run_id


def test_a_task_brings_its_recipe_and_overrides_win():
    scan = read_spec(["task=scan", "model=four_layer"])
    assert (scan.steps, scan.model, scan.optimizer) == (12_000, ModelSpec(4, 32), AdamW(lr=1e-4))
    assert read_spec(["task=scan", "optimizer=sgd"]).optimizer == SGD(lr=0.1)
    modular = read_spec(["model.dim=16", "decay.mode=shrink", "steps=7", "task=modular"])
    assert (modular.model.dim, modular.decay.mode, modular.steps) == (16, "shrink", 7)


def test_the_task_seed_follows_the_seed_unless_given(specs):
    assert [spec.task.seed for spec in specs("seed=3,4")] == [3, 4]
    assert [spec.task.seed for spec in specs("seed=3,4 task.seed=9")] == [9, 9]


def test_the_open_readings_are_keys():
    line = "model.causal=false model.attention_bias=true model.tied_head=true model.output_scale=0.5"
    spec = read_spec(line.split())
    assert spec.model == ModelSpec(causal=False, attention_bias=True, tied_head=True, output_scale=0.5)


@pytest.mark.parametrize("task", ["anchor", "chain", "additive", "modular", "scan"])
def test_only_anchor_and_chain_drop_the_mask_and_an_override_brings_it_back(task):
    assert read_spec([f"task={task}"]).model.causal == (task not in ("anchor", "chain"))
    assert read_spec([f"task={task}", "model.causal=true"]).model.causal


def test_the_engine_notice_is_shown_once(ask, monkeypatch):
    monkeypatch.setattr("cwcc.engines.native.build.obstacle", lambda _: "no compiler was found")
    (notice,) = ask("model.gamma=0.5,1 seed=0,1").notices
    assert "torch" in notice


def test_several_presets_give_a_sweep_each_and_an_override_need_reach_only_one(ask):
    request = ask("+experiment=onset_fine,condensation schedule.start=5 seed=0")
    assert [(s.experiment, len(s.members)) for s in request.sweeps] == [
        ("onset_fine", 1),
        ("condensation", 5),
    ]


def test_late_windows_are_dropped_or_cut_with_a_warning(ask):
    request = ask("+experiment=onset_coarse steps=1000 seed=0 engine=torch")
    schedules = [member.spec.schedule for member in request.sweeps[0].members]
    assert schedules == [Window(0), Window(500)]
    assert [schedule.budget(1000) for schedule in schedules] == [4, 2]
    dropped, cut = request.notices
    assert "dropped onset 1000 to 6000" in dropped
    assert "cut short" in cut


def test_a_short_run_goes_ahead_and_says_that_the_default_window_never_opens(ask):
    request = ask("steps=2000 engine=torch")
    assert request.sweeps[0].members[0].spec.steps == 2000
    assert "there is none" in request.notices[0]


def test_arms_that_an_override_makes_equal_run_once(ask):
    request = ask("+experiment=budget schedule.start=100 seed=0 engine=torch")
    assert [member.arm for member in request.sweeps[0].members] == ["early_narrow", "early_wide"]
    assert len(request.notices) == 4


@pytest.mark.parametrize("name", ["résultats (1)", "1.10", "007", "a=b"])
def test_an_output_directory_needs_no_quoting(ask, name):
    assert ask(f"'output_dir={name}'").output_dir == Path.cwd() / name


def test_an_output_directory_takes_a_tilde_and_hydras_resolvers(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert ask("output_dir=~/x").output_dir == tmp_path / "x"
    assert ask("output_dir=${hydra:job.name}_${task.kind}").output_dir == tmp_path / "cwcc_anchor"


def test_the_recorded_command_trains_what_the_dry_run_showed(ask):
    request = ask("--dry-run 'seed=range(2)'")
    assert request.dry_run
    assert request.sweeps[0].command == "python -m cwcc.train 'seed=range(2)'"


def test_data_files_are_read_once_and_named_by_content(ask, tmp_path):
    (tmp_path / "train.txt").write_text("IN: a OUT: A\nIN: b a OUT: B A\n")
    (tmp_path / "test.txt").write_text("IN: a b OUT: A B\n")
    line = "task=files task.train=train.txt task.test=test.txt seed=0,1"
    request = ask(line)
    first, second = (member.spec for member in request.sweeps[0].members)
    assert first.task is second.task
    assert sum("train.txt" in notice for notice in request.notices) == 1
    (tmp_path / "test.txt").write_text("IN: b OUT: B\n")
    assert ask(line).sweeps[0].members[0].spec.run_id != first.run_id


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("task.separator==", "="),
        ("task.separator='='", "="),
        ("task.separator=,", ","),
        ("task.separator= -> ", " -> "),
        ("task.separator=1.0", "1.0"),
        ("task.separator=null", None),
        (r"task.tokens=<[^>]+>|\d{1,3}", r"<[^>]+>|\d{1,3}"),
        ("task.tokens=[a-z]", "[a-z]"),
        ("task.tokens='[^']*'|.", "'[^']*'|."),
        ("task.input=1.10", "1.10"),
        ("task.input=[x,true, première colonne,'a,b']", ["x", "true", "première colonne", "a,b"]),
        ("task.train=[é.src,1.10]", [Path("é.src"), Path("1.10")]),
        ("task.train=data (1, copy).csv", Path("data (1, copy).csv")),
    ],
)
def test_text_about_a_file_arrives_as_typed(override, value):
    key = override.partition("=")[0]
    ((grid,),) = read_layout(parse_arguments(["task=files", override])).grids.values()
    assert [read_value(key, each) for each in grid.axes[key]] == [value]


def test_a_name_and_tags_label_the_sweep_and_change_no_id(ask):
    (plain,), (labelled,) = ask("").sweeps, ask("name=1.10 tags=[été,007]").sweeps
    assert (plain.name, plain.tags, labelled.name, labelled.tags) == (None, (), "1.10", ("été", "007"))
    assert labelled.members == plain.members
    assert ask("name=a\N{NO-BREAK SPACE}b").sweeps[0].name == "a\N{NO-BREAK SPACE}b"
    (sweep,) = ask("name=${task.kind}_try tags=a,b").sweeps
    assert (sweep.name, sweep.tags) == ("anchor_try", ("a", "b"))


def test_a_logger_is_carried_beside_the_runs(ask):
    request = ask("logger=wandb logger.project=2024")
    assert request.logger == {"kind": "wandb", "project": "2024", "entity": None}
    assert request.sweeps[0].members == ask("").sweeps[0].members


def test_the_papers_name_for_a_preset_runs_it(ask):
    sweeps = ask("+experiment=E2a,e2b,window_scan seed=0").sweeps
    assert [sweep.experiment for sweep in sweeps] == ["window_scan", "budget"]
