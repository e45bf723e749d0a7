# E4: modular addition, under constant decay and under a window of the same strength.
# The paper gives neither the rate nor the length; docs/readings.md says how we chose them.
seeds: 3
task: modular
steps: 30000
model.causal: false
optimizer.lr: 1e-3
decay.mode: coupled
schedule.strength: [0.01, 0.1, 0.3, 1, 3]
arms:
  constant:
    schedule: constant
  window:
    schedule: window
    schedule.start: 10%
    schedule.width: 50%
