# Multiplies the learning rate in a window.
kind: lr
start: 25%  # a share of the run, or steps
width: 25%
strength: 3  # the factor
