# Limits the norm of each target in a window.
kind: norm_cap
start: 25%  # a share of the run, or steps
width: 25%
strength: 0.5  # the limit, as a multiple of the norm at the onset
targets: matrices  # as decay.targets
