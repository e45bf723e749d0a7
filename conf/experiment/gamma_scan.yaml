# E5: the onsets of window_scan at three init scales.
seeds: 3
model.gamma: [0.5, 0.8, 1.1]
arms:
  window:
    schedule: window
    schedule.start: [0%, 12.5%, 25%, 37.5%, 50%, 62.5%, 75%]
    schedule.width: 25%
    schedule.strength: 4e-3
