# cwcc format 1
seed: 0
steps: 20
batch_size: 8
eval_every: 10
engine: native
device: cpu
task:
  kind: anchor
  keys: 2
  anchors: 2
  train_share: 0.7
  seed: 0
model:
  depth: 1
  dim: 4
  heads: 1
  gamma: 0.8
  causal: true
  attention_bias: false
  tied_head: false
  output_scale: 1.0
optimizer:
  kind: adamw
  lr: 0.003
  warmup: 0
  betas:
  - 0.9
  - 0.98
  eps: 1.0e-08
schedule:
  kind: none
decay:
  mode: coupled
  targets: matrices
