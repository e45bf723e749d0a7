kind: chain
keys: 16
anchors: 8
length: 3  # anchors in a chain
train_share: 0.7
seed: ${seed}

recipe:
  steps: 20000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: coupled
  causal: false  # the input attends to itself in both directions
