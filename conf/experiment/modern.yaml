# Does timing matter under a warm-up, a cosine rate and decoupled decay? Equal budgets are equal doses.
# experiments/studies/modern.py chooses the low one on seeds 0 to 3. The high one is near that of `interventions`.
seeds: 24
eval_every: 500
optimizer.warmup: 5%
optimizer.lr_schedule: cosine
decay.mode: decoupled
arms:
  none: {schedule: none}
  constant: {schedule: constant, schedule.budget: [1200, 7200]}
  window:
    schedule: window
    schedule.start: [0%, 25%, 50%, 75%]
    schedule.width: 25%
    schedule.budget: [1200, 7200]
