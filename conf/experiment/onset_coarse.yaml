# E6: the early edge of the window, every 500 steps up to 6,000.
seeds: 3
arms:
  window:
    schedule: window
    schedule.start: range(0, 6001, 500)
    schedule.width: 5000
    schedule.strength: 4e-3
