# E3: do early diagnostics predict the outcome under constant decay?
seeds: 8
steps: 15000
arms:
  constant:
    schedule: constant
    schedule.strength: [0, 3e-4, 1e-3, 3e-3, 1e-2]
