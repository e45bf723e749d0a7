kind: scan
split: add_prim_jump  # add_prim_turn_left, length

recipe:
  steps: 12000
  dim: 32
  adamw_lr: 1e-4
  decay_mode: coupled
  causal: true
