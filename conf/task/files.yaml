kind: files
train: ???  # paths; docs/reference/tasks.md has the formats
test: ???

recipe:
  steps: 20000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: coupled
  causal: true
