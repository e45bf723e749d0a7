kind: files
train: ???  # a path, or two parallel files as [inputs,outputs]; see docs/how-to/own-data.md
test: null  # likewise
test_share: null  # in place of test: the share of train's inputs to hold out at random
split_seed: null  # the seed of that split; 0 if not given
input: null  # a column's name, its number from 1, or a list of them
output: null
group: null  # the column of each test example's category; if not given, the third column of a file like COGS's
separator: null  # what parts the input from the output on a line, such as "="
tokens: null  # a regular expression for one token, or characters; if not given, white space parts tokens

recipe:
  steps: 20000
  dim: 64
  adamw_lr: 3e-3
  decay_mode: coupled
  causal: true
