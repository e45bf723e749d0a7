# E11: an early, a middle and a late window under AdamW and under SGD with momentum.
seeds: 3
optimizer: [adamw, sgd]
schedule.width: 25%
schedule.strength: 4e-3
arms:
  none: {schedule: none}
  early: {schedule: window, schedule.start: 0%}
  middle: {schedule: window, schedule.start: 25%}
  late: {schedule: window, schedule.start: 75%}
  constant: {schedule: constant, schedule.budget: matched}
