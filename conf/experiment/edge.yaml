# What sets the window's opening? This is for `cwcc find-window +experiment=edge --resolution 25`, which tries
# onsets up to `steps` less the width. docs/findings/edge.md says why we gave the slow arm a wider window.
seeds: 16
steps: 7500
recovery: 5000
schedule: window
schedule.start: 2500
schedule.width: 5000
arms:
  default: {}
  small: {model.gamma: 0.5}
  large: {model.gamma: 1.1}
  slow: {optimizer.lr: 1e-3, schedule.width: 15000, steps: 20000}
