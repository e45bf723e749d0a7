# E4: modular addition, under constant decay and under a window of the same strength.
seeds: 3
task: modular
schedule.strength: [0.01, 0.1, 0.3, 1, 3]
arms:
  constant:
    schedule: constant
  window:
    schedule: window
    schedule.start: 10%
    schedule.width: 50%
