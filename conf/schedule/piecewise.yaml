kind: piecewise
points: [[5000, 4e-3], [10000, 0]]  # [step, strength] pairs
interpolate: step  # or linear
