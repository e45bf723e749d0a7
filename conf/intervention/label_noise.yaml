# Gives some examples of each batch a random answer in a window.
kind: label_noise
start: 25%  # a share of the run, or steps
width: 25%
strength: 0.1  # the share of examples
