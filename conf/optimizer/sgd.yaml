kind: sgd
lr: 0.1
warmup: 0
lr_schedule: constant  # or cosine or linear, which fall to min_lr at lr_steps
lr_steps: null  # null: the run's steps
min_lr: 0
clip: null  # the largest norm of the whole gradient
weight_decay: 0  # coupled, on decay.targets, at every step and beside the schedule
momentum: 0.9
