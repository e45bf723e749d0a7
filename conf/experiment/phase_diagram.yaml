# E1: init scale against constant decay. The paper does not list its grid, so these values are ours.
seeds: 3
steps: 15000
model.gamma: [0.3, 0.5, 0.7, 0.8, 0.9, 1.1]
arms:
  constant:
    schedule: constant
    schedule.strength: [0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2]
