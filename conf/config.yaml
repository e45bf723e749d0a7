defaults:
  - _self_
  - task: anchor
  - model: two_layer
  - optimizer: adamw
  - schedule: window
  - intervention: none
  - logger: none
  - override hydra/launcher: joblib
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0  # or auto, which adds seeds until each question is settled
init_seed: null  # of the initial weights; null follows seed
batch_seed: null  # of the order of batches; likewise
steps: ${task.recipe.steps}
batch_size: 128  # or full
eval_every: 100
engine: auto  # native where it supports the run, else torch
device: cpu
output_dir: outputs
max_runs: 200000  # a larger sweep is refused before it is expanded
name: null  # a label for the sweep; like tags, it is in no run's id
tags: []
metric: null  # the column that is judged; null is the task's own, and -name says that less is better
margin: null  # how near zero a difference must lie for "no different"; null is 0.15 for an accuracy
recovery: null  # if given, each run ends this many steps after its window closes

# For seed=auto only.
looks: [12, 24, 48]  # the counts of seeds at which the results are judged
reference: null  # the arm to compare with; null is the setting with no decay and no intervention
seed_start: 0

# What a task brings to the other groups, unless its own file says otherwise.
task:
  recipe: {steps: 20000, dim: 64, adamw_lr: 3e-3, decay_mode: coupled, causal: true}

decay:
  mode: ${task.recipe.decay_mode}  # coupled, decoupled, shrink or cautious
  targets: matrices

# For hydra.utils.instantiate(cfg.schedule), which weighs a budget by the learning rate.
schedule:
  rate:
    mode: ${oc.select:decay.mode,coupled}
    warmup: ${oc.select:optimizer.warmup,0}
    lr_schedule: ${oc.select:optimizer.lr_schedule,constant}
    min_lr: ${oc.select:optimizer.min_lr,0}
    lr: ${oc.select:optimizer.lr,3e-3}
    lr_steps: ${oc.select:optimizer.lr_steps,null}

# Runs are stored by id under output_dir. Setting hydra.run.dir or hydra.sweep.dir moves it.
hydra:
  output_subdir: null
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}
    subdir: .
  job:
    name: cwcc
    chdir: false
