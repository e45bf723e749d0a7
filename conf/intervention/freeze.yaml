# Holds the targets and their optimizer state still in a window.
kind: freeze
start: 25%  # a share of the run, or steps
width: 25%
targets: matrices  # as decay.targets
