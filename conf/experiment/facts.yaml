# Is there a window on two-hop facts? Constant decay lasts 10,000 steps. Each window has the same budget, and
# then 5,000 steps to recover. experiments/studies/facts.py chooses that budget on seeds 0 to 3.
seeds: 24
task: facts
steps: 10000
eval_every: 500
arms:
  none: {schedule: none, recovery: 50%}
  constant: {schedule: constant, schedule.budget: 9000}
  window:
    schedule: window
    schedule.start: [0, 1%, 5%, 25%, 50%, 100%]
    schedule.width: 25%
    schedule.budget: 9000
    recovery: 50%
