kind: adamw
lr: ${task.recipe.adamw_lr}
warmup: 0
lr_schedule: constant  # or cosine or linear, which fall to min_lr at lr_steps
lr_steps: null  # null: the run's steps
min_lr: 0
clip: null  # the largest norm of the whole gradient
weight_decay: 0  # decoupled, on decay.targets, at every step and beside the schedule
betas: [0.9, 0.98]
eps: 1e-8
