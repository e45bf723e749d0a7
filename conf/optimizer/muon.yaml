# Muon for the hidden matrices, and AdamW's settings for the other parameters.
defaults:
  - adamw
  - _self_

kind: muon
momentum: 0.95
nesterov: true
