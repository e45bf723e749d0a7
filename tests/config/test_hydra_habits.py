"""Habits from other Hydra projects. Where it can be, the answer comes from stock Hydra on the same files."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.errors import InstantiationException
from omegaconf import OmegaConf

from cwcc import cli
from cwcc.config.completion import complete
from cwcc.config.keys import owners
from cwcc.config.labels import COLUMNS
from cwcc.config.request import read_spec
from cwcc.train import main

ROOT = Path(__file__).parents[2]
STOCK = """
import hydra
hydra.main("pkg://cwcc.conf", "config", version_base="1.3")(lambda config: None)()
"""
CALLBACK = """
import json, os
from pathlib import Path
from hydra.experimental.callback import Callback

class Recorder(Callback):
    def __init__(self, path):
        self.path = path

    def note(self, *call):
        with open(self.path, "a") as file:
            print(json.dumps(call), file=file)

    def on_run_start(self, config, **kwargs):
        self.note("run start", config.seed, config.model.dim, sorted(kwargs))

    def on_run_end(self, config, **kwargs):
        self.note("run end", kwargs["job_return"].status.name, sorted(kwargs))

    def on_multirun_start(self, config, **kwargs):
        self.note("multirun start", config.model.dim, list(config.hydra.overrides.task), sorted(kwargs))

    def on_multirun_end(self, config, **kwargs):
        self.note("multirun end", sorted(kwargs))

    def on_job_start(self, config, **kwargs):
        folder = Path(config.hydra.runtime.output_dir)
        self.note("job start", config.seed, config.task.seed, folder.is_dir(), sorted(kwargs))

    def on_job_end(self, config, job_return, **kwargs):
        self.note("job end", job_return.cfg.seed, job_return.status.name)
"""
TINY = "steps=4 model.dim=16 schedule=none hydra/launcher=basic"


def process(*words, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stock(line, **variables):
    Path("stock.py").write_text(STOCK)
    return process(sys.executable, "stock.py", *line.split(), **variables)


def composed(line):
    with hydra.initialize_config_module("cwcc.conf", version_base="1.3"):
        return hydra.compose("config", line.split(), return_hydra_config=True)


@pytest.mark.parametrize(
    "line",
    [
        "steps=1000 schedule.start=10% schedule.budget=5",
        "task=scan schedule=constant schedule.budget=60",
        "schedule=piecewise schedule.points=[[50%,1],[75%,0]]",
        "schedule=none",
        "steps=400 schedule.budget=5 optimizer.warmup=30% optimizer.lr_schedule=cosine optimizer.min_lr=1e-3",
    ],
)
def test_instantiate_gives_the_schedule_that_training_would_use(line):
    assert hydra.utils.instantiate(composed(line).schedule) == read_spec(line.split()).schedule


def test_a_share_cannot_be_instantiated_without_the_length():
    with pytest.raises(InstantiationException, match="needs the run's length"):
        hydra.utils.instantiate(composed("~steps schedule.start=10%").schedule)


def test_hydras_resolver_sees_the_commands_config(ask):
    line = "task=modular seed=3 model.gamma=1.1"
    for path in ("runtime.choices.task", "job.override_dirname"):
        expected = OmegaConf.select(composed(line).hydra, path)
        assert ask(f"{line} output_dir=out/${{hydra:{path}}}").output_dir == Path.cwd() / "out" / expected


def test_each_run_of_a_sweep_sees_its_own_choice(specs, write):
    write("free.py", "def given(label):\n    return [('a', label)], [('b', label)]")
    task = "task._target_=free.given task.label=${hydra:runtime.choices.optimizer}"
    runs = specs(f"--config-dir my optimizer=adamw,sgd {task}")
    assert [run.task.node["label"] for run in runs] == ["adamw", "sgd"]


def test_env_set_and_env_copy_reach_the_workers_and_not_the_caller(ask, monkeypatch):
    monkeypatch.setenv("CWCC_COPIED", "yes")
    line = "task=scan +hydra.job.env_set.CWCC_SET=${steps} hydra.job.env_copy=[CWCC_COPIED]"
    request = ask(f"{line} batch_size=${{oc.env:CWCC_SET}}")
    assert request.launcher.environment == dict(composed(line).hydra.job.env_set)
    assert request.launcher.environment == {"CWCC_SET": "12000", "CWCC_COPIED": "yes"}
    assert request.sweeps[0].members[0].spec.batch_size == 12_000
    assert "CWCC_SET" not in os.environ
    assert not HydraConfig.initialized()


DIRECTORIES = {
    "": "outputs",
    "output_dir=007": "007",
    "output_dir=a=b": "a=b",
    "output_dir=~/x": "home/x",
    "output_dir=${hydra:job.name}_${task.kind}": "cwcc_anchor",
    "hydra.sweep.dir=only": "only",
    "'hydra.run.dir=résultats (1)' seed=0,1": "résultats (1)",
    "hydra.run.dir=one hydra.sweep.dir=many seed=0,1": "many",
    "hydra.run.dir=${output_dir}/1.10 output_dir=top": "top/1.10",
    "--config-dir my +experiment=mine": "anchor/007",
    "--config-dir my +experiment=mine output_dir=typed": "typed",
}


@pytest.mark.parametrize("line", DIRECTORIES)
def test_the_output_directory(ask, mine, monkeypatch, line):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    mine("hydra.run.dir: ${task.kind}/007")
    assert ask(f"{line} engine=torch").output_dir == Path.cwd() / DIRECTORIES[line]


@pytest.mark.extended
@pytest.mark.parametrize("mode", ["", "-m"])
def test_the_output_directory_is_the_one_that_stock_hydra_makes(ask, mode):
    line = (
        f"{mode} task=modular hydra.run.dir=made/one_${{task.kind}} hydra.sweep.dir=made/${{hydra.job.name}}"
    )
    stock(f"{line} hydra/launcher=basic")
    assert [ask(line).output_dir] == list(Path("made").absolute().iterdir())


@pytest.mark.extended
@pytest.mark.parametrize("seeds", ["seed=3", "-m seed=3,4"])
def test_callbacks_hear_what_they_hear_under_stock_hydra(seeds, monkeypatch):
    Path("recorder.py").write_text(CALLBACK)
    monkeypatch.syspath_prepend(Path.cwd())
    line = f"{seeds} {TINY} +hydra.callbacks.a._target_=recorder.Recorder hydra.output_subdir=.hydra"
    stock(f"{line} +hydra.callbacks.a.path=theirs hydra.run.dir=stock hydra.sweep.dir=stock")
    assert main([*line.split(), "+hydra.callbacks.a.path=ours"]) == 0
    theirs, ours = (list(map(json.loads, Path(name).read_text().splitlines())) for name in ("theirs", "ours"))
    assert len(ours) in (4, 6)
    assert (ours[0], sorted(ours[1:-1]), ours[-1]) == (theirs[0], sorted(theirs[1:-1]), theirs[-1])
    saved = [{path.name for path in Path(name, ".hydra").iterdir()} for name in ("outputs", "stock")]
    assert saved[0] == saved[1]


@pytest.mark.extended
def test_a_callback_keeps_its_count_of_open_jobs(monkeypatch, capsys):
    Path("counter.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Count(Callback):\n"
        "    open = 0\n"
        "    def on_job_start(self, **_): self.open += 1\n"
        "    def on_job_end(self, **_): self.open -= 1\n"
        "    def on_multirun_end(self, **_): print('open jobs:', self.open)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    assert main(f"seed=0,1,2 {TINY} +hydra.callbacks.a._target_=counter.Count".split()) == 0
    assert "open jobs: 0" in capsys.readouterr().out


def test_hydras_own_callbacks_get_each_runs_own_job(caplog):
    added = "+hydra.callbacks.{0}._target_=hydra.experimental.callbacks.{0}Callback"
    line = f"train seed=0,1 {TINY} {added.format('PickleJobInfo')} {added.format('LogJobReturn')}"
    assert cli.main(line.split()) == 0
    assert caplog.text.count("Succeeded") == 2
    seeds = []
    for folder in Path("outputs").rglob(".hydra"):
        config, result = (
            pickle.loads((folder / f"{name}.pickle").read_bytes()) for name in ("config", "job_return")
        )
        assert result.hydra_cfg.hydra.job.id == config.hydra.job.id == folder.parent.name
        assert f"seed={config.seed}" in result.overrides
        assert config.hydra.job.override_dirname == f"model.dim=16,schedule=none,seed={config.seed},steps=4"
        assert set(COLUMNS) == result.return_value.keys() - {
            "step",
            "lambda",
            "condensation_1",
            "condensation_2",
        }
        seeds.append(config.seed)
    assert sorted(seeds) == [0, 1]


@pytest.mark.extended
@pytest.mark.parametrize("line", ["model.g", "schedule=", "+experiment=onset", "optimizer=sgd optimizer.mo"])
def test_completion_offers_what_stock_hydra_offers(line):
    assert complete(line) == stock("-sc query=bash", COMP_LINE=f"python stock.py {line}").split() != []


def test_completion_goes_on_after_a_preset_a_sweep_or_a_mistake():
    assert complete("+experiment=window_scan seed=0,1 --dry-run schedule.sta") == ["schedule.start="]
    assert complete("no_such_key=1 model=two_layer,f") == ["model=two_layer,four_layer"]
    assert {"model.dim=", "model=", "steps="} <= set(complete("seed=1 "))


@pytest.mark.extended
def test_the_installed_script_completes_in_bash():
    script = f"""
    eval "$({sys.executable} -m cwcc.train -sc install=bash)"
    COMP_LINE="python -m cwcc.train model=fo"; COMP_POINT=${{#COMP_LINE}}; COMP_WORDBREAKS=" ="
    COMP_WORDS=({sys.executable} -m cwcc.train model = fo)
    "$(complete -p python | grep -o '_cwcc[a-z_]*')"; echo "${{COMPREPLY[@]}}"
    """
    assert process("bash", "-c", script) == "four_layer\n"


@pytest.fixture
def shown(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def test_help_lists_presets_flags_and_keys(shown):
    page = shown("--help")
    assert all(word in page for word in ("window_scan", "four_layer", "--dry-run", "eval_every: 100"))


def test_cfg_shows_the_overrides(shown):
    config = yaml.safe_load(shown("task=scan --cfg job schedule.budget=3"))
    assert (config["steps"], config["schedule"]["budget"], config["schedule"]["strength"]) == (
        12_000,
        3,
        None,
    )
    assert shown("seed=4 --cfg job --resolve -p task.seed") == "4\n"
    assert "n_jobs: 3" in shown("--cfg hydra --resolve -p hydra.launcher hydra.launcher.n_jobs=3")


def test_cfg_of_a_sweep_is_itself_a_preset_with_the_same_runs(shown, mine, ask):
    line = "+experiment=window_scan -m seed=1,2 schedule.width=100,200"
    assert ask(mine(shown(f"{line} --cfg job"))).sweeps[0].members == ask(line).sweeps[0].members


@pytest.mark.extended
def test_info_and_a_request_import_no_torch_and_leave_no_files():
    script = """
import sys, cwcc.train, cwcc.config.request
cwcc.config.request.read_request(["+experiment=depth"])
cwcc.train.main(["+experiment=depth", "seed=0,1", "--info"])
assert not {"torch", "pandas"} & set(sys.modules)"""
    assert "model/four_layer" in process(sys.executable, "-c", script)
    assert not any(Path().iterdir())


def test_the_reference_names_every_key_and_preset():
    page = (ROOT / "docs/reference/config.md").read_text(encoding="utf-8")
    names = [*owners(), *(path.stem for path in ROOT.glob("conf/experiment/*.yaml"))]
    assert [name for name in names if f"`{name}`" not in page and not name.endswith(".kind")] == []
