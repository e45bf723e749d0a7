# E8: the share of seeds that reason, by init scale.
# The paper picks a best onset for each scale and does not say which, so this onset is ours.
seeds: 12
model.gamma: [0.5, 0.7, 0.9, 1.1]
arms:
  window:
    schedule: window
    schedule.start: 25%
    schedule.width: 25%
    schedule.strength: 4e-3
