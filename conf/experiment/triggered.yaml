# Decay that opens itself, against fixed windows and constant decay, across init scale, depth and optimizer.
seeds: 3
model.gamma: [0.5, 0.8, 1.1]
model.depth: [2, 4]
optimizer: [adamw, sgd]
schedule.width: 25%
schedule.strength: 4e-3
arms:
  none: {schedule: none}
  constant: {schedule: constant, schedule.budget: matched}
  early: {schedule: window, schedule.start: 2.5%}
  middle: {schedule: window, schedule.start: 25%}
  late: {schedule: window, schedule.start: 50%}
  triggered: {schedule: triggered}
  until_norm: {schedule: triggered, schedule.until: weight_norm_sq}
