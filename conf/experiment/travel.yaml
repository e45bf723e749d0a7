# Other tasks and widths, each with no decay and with three windows a quarter of the run wide.
# experiments/studies/travel.py scans nine onsets of each arm.
seeds: 9
eval_every: 500
schedule: [none, window]
schedule.start: [0%, 25%, 75%]
schedule.width: 25%
arms:
  additive: {task: additive}
  chain: {task: chain}
  narrow: {model.dim: 32}
  wide: {model.dim: 96}
