# Adds Gaussian noise to the targets after each update in a window.
kind: weight_noise
start: 25%  # a share of the run, or steps
width: 25%
strength: 0.01  # the noise's deviation, relative to the matrix's initial one
targets: matrices  # as decay.targets
