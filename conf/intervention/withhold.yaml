# Keeps some training examples out of the batches in a window.
kind: withhold
start: 25%  # a share of the run, or steps
width: 25%
examples: ???  # a regular expression for their inputs
