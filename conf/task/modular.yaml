kind: modular
modulus: 67
operation: add  # subtract, multiply, divide
train_share: 0.4
seed: ${seed}

recipe:
  steps: 20000
  dim: 128
  adamw_lr: 3e-3
  decay_mode: decoupled
  # The default schedule.strength under that mode. Under any other, it is that of conf/schedule.
  window_strength: {decoupled: 1.2}
  constant_strength: {decoupled: 0.3}
  causal: true
