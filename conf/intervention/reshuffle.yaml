# Draws the batches from another stream in a window, so that only their order changes.
kind: reshuffle
start: 25%  # a share of the run, or steps
width: 25%
strength: 1  # the stream's number
