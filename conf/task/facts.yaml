kind: facts
entities: 32
relations: 12
ratio: 5  # trained chains of two facts, for each single fact
seed: ${seed}

recipe:
  steps: 10000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: decoupled
  window_strength: {decoupled: 1.2}
  constant_strength: {decoupled: 0.3}
  causal: false  # the input attends to itself in both directions
