kind: adamw
lr: ${task.recipe.adamw_lr}
warmup: 0
betas: [0.9, 0.98]
eps: 1e-8
