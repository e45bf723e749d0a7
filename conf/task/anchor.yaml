kind: anchor
keys: 16
anchors: 8
train_share: 0.7
seed: ${seed}

# What the task brings to the other groups, which refer to these values. Any override wins over them.
recipe:
  steps: 20000
  dim: 64
  adamw_lr: 3e-3  # SGD keeps its own rate
  decay_mode: coupled
  causal: false  # the input attends to itself in both directions
