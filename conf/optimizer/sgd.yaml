kind: sgd
lr: 0.1
warmup: 0
momentum: 0.9
