# E7: the early edge of the window, every 100 steps up to 1,000.
seeds: 3
arms:
  window:
    schedule: window
    schedule.start: range(0, 1001, 100)
    schedule.width: 5000
    schedule.strength: 4e-3
