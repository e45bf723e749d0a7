kind: text
train: ???  # a plain text file; see docs/how-to/own-data.md
test: null  # another; if not given, the last tenth of train is held out
context: 64  # the tokens that the model reads at once
tokens: characters  # or a regular expression for one token; with null, white space parts tokens

recipe:
  steps: 2000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: decoupled
  window_strength: {decoupled: 0.4}
  constant_strength: {decoupled: 0.1}
  causal: true
