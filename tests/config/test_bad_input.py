"""Bad input gets one line and status 2, and leaves nothing behind."""

import shlex
from pathlib import Path

import pytest

from cwcc.config.request import read_spec
from cwcc.errors import InputError
from cwcc.train import main

CASES = {
    "schedule.strat=1": "did you mean schedule.start?",
    "+schedule.strat=1": "unknown key schedule.strat",
    "+experiment=window_scan ++schedule.strat=1": "unknown key schedule.strat",
    "~schedule.strat": "unknown key schedule.strat",
    "lr=0.1": "did you mean optimizer.lr?",
    "weight_decay=0.1": "schedule.strength, and a constant background by optimizer.weight_decay",
    "optimizer.lr_steps=100": "add optimizer.lr_schedule=cosine",
    "intervention.start=10%": "it belongs to intervention=lr",
    "intervention=freeze intervention.strength=2": "intervention.strength reaches no run",
    "intervention=lr intervention.start=100%": "the intervention would start at step 20000",
    "intervention=lr intervention.onset=5": "did you mean intervention.start?",
    "batch_size=all": "batch_size must be",
    "+metrics.gap.every=100": "metrics.gap needs +metrics.gap._target_",
    "schedule.strength=-1": "schedule.strength must be 0 or more",
    "schedule.strength=nan": "schedule.strength must be a finite number",
    "schedule.budget=inf": "schedule.budget must be a finite number",
    "schedule.start=20000": "after the last of steps=20000",
    "+experiment=window_scan schedule.start=100,30000": "step 30000",
    "schedule=piecewise schedule.points=[[30000,1]]": "schedule.points",
    "schedule=piecewise schedule.points=[1,2]": "[step, strength] pairs",
    "schedule.start=0.25": "for a share write 25%",
    "schedule.start=5,000": "a comma separates values",
    "schedule.width=0%": "schedule.width",
    "schedule.budget=10 schedule.strength=0.1": "not both",
    "model.dim=65": "model.heads=2 does not divide model.dim=65",
    "model.depth=1,true": "model.depth must be a whole number",
    "model=three_layer": "unknown model 'three_layer'",
    "+experiment=windw_scan": "did you mean window_scan?",
    "+experiment=onset_coarse steps=0": "steps must be at least 1",
    "+experiment=basin schedule=none schedule.start=5": "schedule.start reaches no run",
    "+experiment=phase_diagram schedule.start=100": "schedule.start reaches no run",
    "optimizer.momentum=0.5": "optimizer=sgd",
    "seed=-1": "error: seed must be at least 0",
    "steps=2.5": "steps must be a whole number",
    "~steps": "a run needs steps",
    "seed=${nope}": "${nope}",
    "seed=${steps} steps=${seed}": "refers to itself",
    "seed=${oc.env:CWCC_NO_SUCH_VARIABLE}": "CWCC_NO_SUCH_VARIABLE",
    "seed=range(3,3)": "gives no values",
    "seed=range(0,3,0)": "must not be 0",
    "seed=range(0,inf)": "finite",
    "seed=range(0,1000000000)": "1,000,000,000 runs, past max_runs=200000",
    "model.gamma=range(1,2,1e-30)": "past max_runs",
    "seed=range(1000) schedule.start=range(1000)": "1,000,000 runs",
    "+experiment=window_scan max_runs=26": "27 runs",
    "seed=glob(*)": "config group",
    "model.gamma=interval(0,1)": "use range",
    "seed=[0": "cannot read 'seed=[0'",
    "window_scan": "key=value",
    "--dryrun": "--dryrun",
    "--config-dir nowhere": "no such directory",
    "task=files": "needs task.train",
    "engine=native device=cuda": "engine=native",
    "looks=[4,8]": "looks goes with seed=auto",
    "+experiment=window_scan reference=none": "reference goes with seed=auto",
    "seed=0,1 seed_start=5": "seed_start goes with seed=auto",
    "seed=auto,1": "cannot be mixed",
    "seed=auto looks=[8,4]": "rising",
    "seed=auto looks=[]": "rising",
    "seed=auto looks=[1e9]": "past max_runs",
    "seed=auto seed_start=-1": "seed_start must be at least 0",
    "output_dir=a,b": "the same for every run",
    "output_dir=file/below": "file is not a directory",
    f"output_dir={'x' * 300}": "cannot be written",
    "hydra.run.dir=x output_dir=y": "give output_dir or hydra.run.dir, not both",
    "hydra.sweep.subdir=x": "stored under its id",
    "hydra.job.chdir=true": "hydra.job.chdir=true is not supported",
    "hydra.verbose=true": "hydra.verbose is not supported",
    "hydra/job_logging=stdout": "hydra/job_logging is not supported",
    "hydra.job.env_copy=[CWCC_NO_SUCH_VARIABLE]": "env_copy names 'CWCC_NO_SUCH_VARIABLE', which is not set",
    "+hydra.callbacks.mine._target_=absent.Callback": "absent.Callback",
    "schedule.onset=100": "did you mean schedule.start?",
    "schedule.end=100": "schedule.width steps from schedule.start",
    "schedule.start=range(0%,50%,100)": "three shares",
    "schedule.start=sort(range(1,5,0))": "must not be 0",
    "name=a,b": "name must be the same for every run",
    "name=run${seed} seed=0,1": "name must be the same for every run",
    "name=": "name must be a word",
    "logger=none,tensorboard": "logger must be the same for every run",
    "logger.project=x": "logger=wandb",
    "-sc install=tcsh": "install=bash",
    "hydra/sweeper=optuna": "plans its own sweeps",
    "hydra/launcher=slurm": "unknown hydra/launcher",
    "hydra.launcher.partition=x": "hydra.launcher.partition is not a setting",
    "+hydra.launcher.njobs=1": "hydra.launcher.njobs is not a setting",
    "hydra.launcher.n_jobs=0": "must not be 0",
    "hydra.launcher.n_jobs=two": "n_jobs=two",
    "hydra.launcher.n_jobs=1,2": "cannot be swept",
}


@pytest.mark.parametrize(("line", "cause"), CASES.items(), ids=[line[:50] for line in CASES])
def test_one_line_names_the_cause(capsys, monkeypatch, line, cause):
    monkeypatch.setattr("cwcc.sweep.launch.open_launch", lambda *_: pytest.fail("training began"))
    Path("file").touch()
    assert main(shlex.split(line)) == 2
    printed = capsys.readouterr()
    (message,) = printed.err.splitlines()
    assert cause in message
    assert printed.out == ""
    assert [path.name for path in Path.cwd().iterdir()] == ["file"]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a directory that not even root can write")
def test_a_directory_that_refuses_writes(ask):
    with pytest.raises(InputError, match="output_dir=/proc/cwcc cannot be written"):
        ask("output_dir=/proc/cwcc")


def test_the_limit_is_adjustable(specs):
    assert len(specs("+experiment=window_scan max_runs=27")) == 27


def test_a_command_that_takes_one_config_refuses_a_sweep():
    with pytest.raises(InputError, match="describe 2 runs"):
        read_spec(["seed=0,1"])
