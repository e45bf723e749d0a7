"""Bad input gets one line that names its field, status 2, and leaves nothing behind."""

import shlex
from pathlib import Path

import pytest

from cwcc.config.request import read_spec
from cwcc.errors import InputError
from cwcc.train import main

# A command, and after → what its message must hold. By default that is the command's last key.
CASES = f"""
schedule.strat=1 → did you mean schedule.start
+schedule.strat=1
+experiment=window_scan ++schedule.strat=1
~schedule.strat
lr=0.1 → optimizer.lr
schedule.end=100
intervention.start=10% → intervention=lr
optimizer.momentum=0.5 → optimizer=sgd
logger.project=x
looks=[4,8] → seed=auto
+experiment=window_scan reference=none
seed=0,1 seed_start=5
optimizer.lr_steps=100
optimizer.min_lr=0,1e-4
model.init=absent.safetensors
intervention=freeze intervention.strength=2
+experiment=basin schedule=none schedule.start=5
+experiment=phase_diagram schedule.start=100
+experiment=window_scan schedule=constant schedule.strength=0.1
schedule=none decay.mode=coupled,decoupled,shrink
intervention=lr decay.targets=qk
schedule=none optimizer.weight_decay=0.1 decay.mode=shrink
schedule.strength=0 schedule.start=0,100
schedule.start=90% schedule.width=20%,30%
optimizer.warmup=0,1
intervention=freeze schedule.strength=0.001,0.1
intervention=lr intervention.strength=1 intervention.start=0,10
intervention.strength=0 intervention=none,weight_noise
schedule.strength=0 schedule=none,constant
optimizer.lr_schedule=cosine optimizer.lr_steps=20 schedule.start=20,30
decay.targets=matrices,qk+ov+mlp+head
model.depth=3 model=two_layer,four_layer
batch_size=full batch_seed=1
schedule.strength=0 decay.mode=shrink
task=modular schedule=none optimizer.weight_decay=0.1 decay.mode=coupled
init_seed=0 batch_seed=0 task.seed=0 seed=auto
model.depth=1 metric=bridge
margin=5
intervention=none,lr intervention._target_=mine.shrink
+experiment=optimizers optimizer._target_=torch.optim.RMSprop
intervention=lr intervention.start=100%
schedule.start=20000
+experiment=window_scan schedule.start=100,30000
steps=200 schedule=piecewise → schedule.points
schedule=piecewise schedule.points=[1,2]
batch_size=all
+metrics.gap.every=100 → metrics.gap._target_
schedule.strength=-1
schedule.strength=nan
schedule.budget=inf
schedule.start=0.25 → 25%
schedule.start=5,000 → comma
schedule.width=0%
schedule.budget=10 schedule.strength=0.1
schedule=triggered optimizer.warmup=9 schedule.budget=1
optimizer.lr_schedule=cosine optimizer.lr_steps=100 schedule.budget=1
model.dim=65
model.depth=1,true
model=three_layer
+experiment=windw_scan → window_scan
+experiment=onset_coarse steps=0
seed=-1 → error: seed
steps=2.5
seed=${{nope}} → nope
seed=${{steps}} steps=${{seed}} → itself
seed=${{oc.env:CWCC_UNSET}} → CWCC_UNSET
seed=range(3,3)
seed=range(0,3,0)
seed=range(0,inf)
schedule.start=range(0%,50%,100)
seed=range(0,1000000000) → max_runs
model.gamma=range(1,2,1e-30) → max_runs
seed=range(1000) schedule.start=range(1000) → 1,000,000 runs
+experiment=window_scan max_runs=26
seed=glob(*)
model.gamma=interval(0,1)
seed=[0
window_scan → key=value
--dryrun
--config-dir nowhere
task=files → task.train
engine=native device=cuda → engine
seed=auto,1
seed=auto looks=[8,4]
seed=auto looks=[]
seed=auto looks=[1e9] → max_runs
seed=auto seed_start=-1
output_dir=a,b
output_dir=file/below
output_dir=/proc/cwcc
output_dir={"x" * 300}
name=a,b
seed=0,1 name=run${{seed}}
name=
metric=ood_accuracy
metric=ood_token_acc
margin=0
+task.tests.val=a.csv
recovery=-1
schedule=none recovery=5
optimizer.lr_schedule=cosine recovery=75%
logger=none,tensorboard
-sc install=tcsh
output_dir=y hydra.run.dir=x
hydra.sweep.subdir=x
hydra.job.chdir=true
hydra.verbose=true
hydra/job_logging=stdout
hydra.job.env_copy=[CWCC_UNSET]
+hydra.callbacks.mine._target_=absent.Callback → absent.Callback
hydra/sweeper=optuna
hydra/launcher=slurm
hydra.launcher.partition=x
+hydra.launcher.njobs=1
hydra.launcher.backend=threading
hydra.launcher.timeout=1
hydra.launcher.batch_size=2
hydra.launcher.prefer=threads
hydra.launcher.n_jobs=0
hydra.launcher.n_jobs=two
hydra.launcher.n_jobs=1,2
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines(), ids=lambda case: case[:60])
def test_one_line_names_the_field(capsys, case):
    line, _, named = case.partition(" → ")
    words = shlex.split(line)
    Path("file").touch()
    assert main(words) == 2
    printed = capsys.readouterr()
    (message,) = printed.err.splitlines()
    assert (named or words[-1].partition("=")[0].lstrip("+~")) in message
    assert (printed.out, list(Path().iterdir())) == ("", [Path("file")])


def test_a_command_that_takes_one_config_refuses_a_sweep():
    with pytest.raises(InputError, match="2 runs"):
        read_spec(["seed=0,1"])
