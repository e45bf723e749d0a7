kind: additive
length: 9  # the key, two anchors, and noise
train_examples: 50000
test_examples: 2000
seed: ${seed}

recipe:
  steps: 20000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: coupled
  causal: true
